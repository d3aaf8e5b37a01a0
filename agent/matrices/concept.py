"""A concept: one way of saying a tag, as a Concept Matrix over the lags from the word's start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.parts.frames import TIMBRE
from acorns.protocols.speech import Floats, slot_of

TUNE = 6  # points of a pitch contour


class Saying(NamedTuple):
    """A stretch of an episode, counted in its frames of speech."""

    episode: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Concept:
    """`log P(x | lag, c) = k u(lag, c)·x` for a frame or a centroid `x`, so that it holds for their neighbours too."""

    tags: tuple[str, ...]  # several if they always came together
    matrix: Floats  # `u`: a unit row for each lag
    tune: Floats  # its pitch contour; NaN if it has none
    timbres: Floats  # of its latest sayings, a row each
    sayings: tuple[Saying, ...]
    agreement: float  # the mean likeness of two of its sayings; 0 if there is one
    inside: bool  # it was taught inside sentences
    decoy: bool = False  # a sound that was marked as not being these tags: it competes with them, and is not reported

    @property
    def slot(self) -> str:
        return slot_of(self.tags[0])

    @property
    def in_sentences(self) -> bool:
        return self.inside or bool(self.slot)


def tags_of(concepts: Sequence[Concept]) -> list[str]:
    return sorted({tag for concept in concepts if not concept.decoy for tag in concept.tags})


def tune_of(pitch: Floats) -> Floats:
    """The contour of a word's pitch about its mean, in semitones."""
    at = np.flatnonzero(pitch)
    if len(at) < 4:
        return np.full(TUNE, np.nan, np.float32)
    leaps = np.diff(pitch[at], prepend=pitch[at[0]])
    # No voice moves so fast, but its estimate may leap an octave.
    leaps -= 12 * np.round(leaps / 12) * (np.abs(leaps) > 4 + 2 * np.diff(at, prepend=at[0]).clip(max=4))
    contour = (
        np.interp(np.linspace(at[0], at[-1], 2 * TUNE + 2)[1:-1], at, np.cumsum(leaps)).reshape(TUNE, 2).sum(axis=1) / 2
    )
    return np.asarray(contour - contour.sum() / TUNE, np.float32)


def to_arrays(concepts: Sequence[Concept], width: int) -> dict[str, NDArray[Any]]:
    return {
        "tags": np.array([" ".join(c.tags) for c in concepts], str),
        "matrices": np.concatenate([np.zeros((0, width)), *(c.matrix for c in concepts)]).astype(np.float16),
        "tunes": np.array([c.tune for c in concepts], np.float32),
        "timbres": np.concatenate([np.zeros((0, TIMBRE), np.float32), *(c.timbres for c in concepts)]),
        "sayings": np.array([saying for c in concepts for saying in c.sayings], np.int64),
        "sizes": np.array(
            [(len(c.matrix), len(c.timbres), len(c.sayings), c.inside, c.decoy) for c in concepts], np.int64
        ),
        "agreements": np.array([c.agreement for c in concepts]),
    }


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Iterator[Concept]:
    matrices, sayings = arrays["matrices"].astype(np.float32), map(Saying._make, arrays["sayings"].tolist())
    timbres = arrays["timbres"]
    described = arrays["tags"].tolist(), arrays["tunes"], arrays["agreements"].tolist(), arrays["sizes"].tolist()
    for tags, tune, agreement, sizes in zip(*described, strict=True):
        rows, voices, count, inside, decoy = sizes
        own, said = tuple(tags.split(" ")), tuple(islice(sayings, count))
        yield Concept(own, matrices[:rows], tune, timbres[:voices], said, agreement, bool(inside), bool(decoy))
        matrices, timbres = matrices[rows:], timbres[voices:]
