"""Episodes as the tied learner sees them, and the sayings of words in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.timbre import TIMBRE
from acorns.agent.matrices.concept import smoothed, unit
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.frames import Span
from acorns.protocols.speech import Floats

LONGEST_GAP = 18  # frames of quiet inside a word, as in a long "s" or a doubled stop
SPEECH_RANGE_DB = 22


@dataclass(frozen=True, eq=False)
class Taught:
    """An episode as the learner sees it."""

    id: int
    features: Floats  # as the ears gave them
    tags: frozenset[str]
    only_denies: frozenset[str] | None = None  # it is known to lack these tags; None: all that it does not have

    @cached_property
    def frames(self) -> Floats:
        return unit(self.features[:, 1:-TIMBRE])

    @cached_property
    def speech(self) -> Span:
        """The frames that stand out from the noise, without faint or brief sounds well before or after them."""
        levels = self.features[:, 0]
        peak, noise = levels.max(), np.quantile(levels, 0.2)
        loud = np.flatnonzero(levels >= min(peak - 10, max(peak - SPEECH_RANGE_DB, noise + 4)))
        bursts = np.split(loud, 1 + np.flatnonzero(np.diff(loud) > LONGEST_GAP))
        bursts = [burst for burst in bursts if len(burst) >= 4 and levels[burst].max() > peak - 14] or bursts
        return max(0, int(bursts[0][0]) - 1), min(len(levels), int(bursts[-1][-1]) + 2)

    @cached_property
    def windows(self) -> Floats:
        """Syllable-long windows around every second frame of the speech."""
        wide, at = np.pad(smoothed(self.frames), ((3, 3), (0, 0))), np.arange(*self.speech, 2)
        return unit(np.hstack([wide[at], wide[at + 3], wide[at + 6]]))

    def denies(self, tag: str) -> bool:
        return tag not in self.tags and (self.only_denies is None or tag in self.only_denies)


class Replayed(NamedTuple):
    """An episode as it might have sounded."""

    features: Floats
    speed: float = 1.0
    guise: str = ""  # the hard condition that it stands for, if any


@dataclass
class Sense:
    """One way of saying a tag, and where its episodes say it."""

    tag: str
    spans: dict[Taught, Span]
    inside: bool
    companions: set[str] = field(default_factory=set)


def average(stretches: Sequence[Floats]) -> Floats:
    """The template that several sayings of a word have in common."""
    length = int(np.median([len(stretch) for stretch in stretches]))
    template = min(stretches, key=lambda stretch: abs(len(stretch) - length))
    if len(stretches) >= 6:
        template = unit(np.sum([s[np.linspace(0, len(s) - 1, length).round().astype(int)] for s in stretches], axis=0))
    for _ in range(2):
        template = unit(np.sum([s[align(template, s, len(s) - 4, len(s))[1]] for s in stretches], axis=0))
    return template


def agreement(sayings: Floats) -> Floats:
    """How alike each of several sayings is to the others, at each frame: they are lined up as saying, frame, value."""
    return np.asarray((sayings * unit(sayings.sum(axis=0) - sayings)).sum(axis=2))


def lined_up(sayings: Sequence[tuple[Floats, Span]]) -> list[NDArray[np.int64]]:
    """For each saying, given as an utterance and a span of it: its frame for each frame of their template."""
    template = average([frames[start:end] for frames, (start, end) in sayings])
    return [align(template, frames, end - 3, end + 1)[1] for frames, (_, end) in sayings]
