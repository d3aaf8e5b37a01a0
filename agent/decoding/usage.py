"""How the lessons' commands sound: what else is said in them beside their words, and how they end."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from acorns.agent.matrices.concept import Concept
from acorns.agent.numeric.alignment import STALL
from acorns.protocols.speech import Floats

WINDOW = 6  # frames that are compared at a time: about a syllable
TAIL = 3  # frames: a match that stops this near the end of an episode is an ending
MOST_EPISODES, MOST_TRIED = 80, 12  # that are compared with; and of those, held against the rest


class Usage:
    """`sounds` gives the speech of an episode. Nothing is worked out until a command is heard."""

    def __init__(self, concepts: Sequence[Concept], sounds: Callable[[int], Floats]) -> None:
        self._concepts, self._sounds = concepts, sounds

    @cached_property
    def _lessons(self) -> tuple[Floats, NDArray[np.int64]]:
        """The latest episodes of each value in turn, end to end; and their bounds."""
        values = (concept for concept in self._concepts if concept.slot and not concept.decoy)
        ages = sorted((age, -saying.episode) for c in values for age, saying in enumerate(reversed(c.sayings)))
        sounds = [self._sounds(-n) for n in list(dict.fromkeys(n for _, n in ages))[:MOST_EPISODES]]
        return np.concatenate(sounds), np.cumsum([0, *map(len, sounds)])

    def _matches(self, sounds: Floats) -> Floats:
        """For each window of this speech, its mean likeness to what ends at each frame of the lessons."""
        table = sounds @ self._lessons[0].T
        width = min(WINDOW, len(sounds))
        totals = table[: len(table) - width + 1]
        for step in range(1, width):
            moved = totals - STALL
            np.maximum(moved[:, 2:], moved[:, :-2], out=moved[:, 2:])
            np.maximum(moved[:, 1:], totals[:, :-1], out=moved[:, 1:])
            totals = moved + table[step:][: len(moved)]
        return totals / width

    @cached_property
    def _usual(self) -> tuple[float, float]:
        """How familiar an episode is from the others: at its least, and in its better parts."""
        (sounds, bounds), least, better = self._lessons, [], []
        for first, last in pairwise(bounds[: MOST_TRIED + 1]):
            matches = self._matches(sounds[first:last])
            matches[:, first:last] = 0
            least.append((familiar := matches.max(axis=1)).min())
            better.append(np.quantile(familiar, 0.75))
        return float(np.mean(least)), float(np.mean(better))

    def measures(self, sounds: Floats, in_words: NDArray[np.bool_]) -> Floats:
        """For each frame of speech: how familiar its window is, how familiar the words were, and what is usual."""
        familiar = self._matches(sounds).max(axis=1)
        familiar = familiar[(np.arange(len(sounds)) - WINDOW // 2).clip(0, len(familiar) - 1)]
        rest = [np.quantile(familiar[in_words], 0.75), *self._usual]
        return np.column_stack([familiar, np.tile(rest, (len(sounds), 1))]).astype(np.float32)

    def finality(self, sounds: Floats) -> float:
        """How much liker the end of this speech is to the end of an episode than to any other part of one."""
        bounds, matches = self._lessons[1], self._matches(sounds[-WINDOW:])[0]
        left = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(bounds[-1])
        return float(matches[left <= TAIL].max() - matches[left > WINDOW].max(initial=0))
