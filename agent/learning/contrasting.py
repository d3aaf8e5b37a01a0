"""Normalises a matrix across concepts (after D2.2 eq. 2.8): what its rivals and talk have too counts for less."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from acorns.agent.learning.counting import MOST_COUNTED, Sounds
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.prior import Talk
from acorns.agent.learning.takes import ALIKE
from acorns.agent.matrices.concept import Concept, Saying
from acorns.agent.matrices.contrast import SPECTRA, Contrast, pattern_of
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.frames import unit
from acorns.protocols.speech import Floats

RIVALS, FEWEST, MOST_FOILS = 16, 3, 240  # words that one is told from; sayings of each; and sayings in all
FROM_TALK, BESIDE_SENTENCES = 48, 16  # foils. A word that was taught in sentences has the rest of those as well
LONG = 28  # lags: half of a word this long is plainly not the whole
RIDGE = 0.3  # for a foil. A word's own sayings together weigh as much as WEIGHT foils
WEIGHT = 10
SHARED = 0.1  # the square of a value that all patterns have, which gives the offset
# A match with this share of its own sayings' likeness is the word itself, if it has less than that share of another
# word's length: as "milk" is in "soy milk".
CLOSE, WITHIN = 0.8, 0.7


class Contraster:
    """A ridge regression for each word: 1 for its own sayings, and 0 for its best matches in others' and in talk."""

    def __init__(self, concepts: Sequence[Concept], examples: Mapping[int, Taught], talk: Talk) -> None:
        self._concepts, self._examples, self._talk, self._sounds = concepts, examples, talk, Sounds(examples)
        self._frames = cache(lambda episode: examples[episode].said(0, len(examples[episode].spoken)))

    @cached_property
    def _gists(self) -> Floats:
        return unit(np.array([concept.matrix.sum(axis=0) for concept in self._concepts]))

    @cached_property
    def _slots(self) -> NDArray[np.str_]:
        return np.array([concept.slot for concept in self._concepts])

    @cached_property
    def _said(self) -> dict[int, list[Saying]]:
        said = defaultdict[int, list[Saying]](list)
        for saying in (saying for concept in self._concepts if not concept.decoy for saying in concept.sayings):
            said[saying.episode].append(saying)
        return said

    def _foils(self, word: Concept) -> Iterator[Saying]:
        """The likest other words, and first the values of its slot; with their whole episodes, if those lack it."""
        near = self._gists @ unit(word.matrix.sum(axis=0)) + bool(word.slot) * (self._slots == word.slot)
        others = (self._concepts[n] for n in np.argsort(-near, kind="stable")[: 2 * RIVALS])
        rivals = [c for c in others if c.decoy != word.decoy or c.tags != word.tags][:RIVALS]
        for age in range(1, 1 + max(FEWEST, min(MOST_COUNTED, len(word.sayings)))):
            for rival in (rival for rival in rivals if age <= len(rival.sayings)):
                episode, start, end = rival.sayings[-age]
                rivalling = rival.decoy or word.decoy or (word.slot and rival.slot == word.slot)
                if rivalling or not self._examples[episode].tags.isdisjoint(word.tags):
                    yield Saying(episode, max(0, start - 1), end + 1)
                else:
                    yield Saying(episode, 0, len(self._sounds[episode]))

    def _lined_up(self, word: Concept, saying: Saying) -> tuple[float, NDArray[np.int64]]:
        """Its likeness, and the frame of the episode at each lag."""
        along, path = align(word.matrix, self._sounds[saying.episode][saying.start : saying.end])
        return float(along.sum()) / len(along), saying.start + path

    def _is_inside(self, episode: int, path: NDArray[np.int64]) -> bool:
        return any(a <= path[len(path) // 2] < b and len(path) < WITHIN * (b - a) for _, a, b in self._said[episode])

    def _patterns(self, word: Concept, own: Sequence[Saying], foils: Sequence[Saying]) -> Iterator[Floats]:
        lined = [self._lined_up(word, saying) for saying in (*own, *foils)]
        close = CLOSE * np.mean([likeness for likeness, _ in lined[: len(own)]])
        for number, ((episode, _, _), (likeness, path)) in enumerate(zip((*own, *foils), lined, strict=True)):
            if number < len(own) or likeness < close or not self._is_inside(episode, path):
                yield pattern_of(self._frames(episode)[path])

    def _halves(self, word: Concept) -> Iterator[Floats]:
        """Of a long word that was taught alone: each half of its latest sayings, said twice."""
        for episode, start, end in word.sayings[-FEWEST:] if len(word.matrix) >= LONG and not word.in_sentences else ():
            for half in np.array_split(np.arange(start, end), 2):
                twice = self._frames(episode)[np.tile(half, 2)]
                yield pattern_of(twice[align(word.matrix, twice.sounds)[1]])

    def contrast(self, word: Concept) -> Contrast:
        own, foils = word.sayings[-MOST_COUNTED:], list(dict.fromkeys(self._foils(word)))[:MOST_FOILS]
        talk = self._talk.matches(word.matrix, BESIDE_SENTENCES if word.in_sentences else FROM_TALK)
        likeness, lags = np.vecdot(talk, word.matrix).mean(axis=1), len(word.matrix)
        strange = np.pad(talk[likeness < ALIKE], ((0, 0), (0, 0), (0, SPECTRA)))  # in the rest, the word was said
        lined = [*self._patterns(word, own, foils), *self._halves(word), *strange]
        patterns, is_own = np.array(lined).reshape(len(lined), -1), np.arange(len(lined)) < len(own)
        ridge = np.diag(RIDGE * np.where(is_own, len(own) / WEIGHT, 1))
        inverse = np.linalg.inv(patterns @ patterns.T / lags + SHARED + ridge)
        shares = inverse @ is_own
        weights = (shares.astype(np.float32) @ patterns / lags).astype(np.float16)
        usual = float(1 - (shares / inverse.diagonal())[is_own].mean()) if len(own) > 1 else 0.0
        offset, episodes = SHARED * float(shares.sum()), frozenset(foil.episode for foil in foils)
        return Contrast(weights.reshape(lags, -1), offset, usual, float(likeness[:4].mean()), episodes)
