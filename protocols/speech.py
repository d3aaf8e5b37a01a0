"""The messages of the hearing path, from the frontend to the recognizer's verdict on an utterance."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

RATE = 16000
MAX_UTTERANCE_SECONDS = 30
NOTHING = "-"
"""The tag that means "none of my words"."""

Floats = NDArray[np.float32]
Origin = Literal["live", "replay", "lesson"]


def slot_of(tag: str) -> str:
    """The slot of `slot=value`, or "" for a plain tag."""
    return tag.rpartition("=")[0]


@dataclass(frozen=True, slots=True)
class Utterance:
    """Someone began or stopped speaking. `started` comes before any recognition; `broken` means a gap cut it off."""

    id: int  # the index of its first sample
    state: Literal["started", "ended", "broken"]
    end_sample: int  # just past the last sample heard so far
    voiced: bool = False  # at the end: it held speech, not only a click, a cough or a hum
    amid_talk: bool = False  # at the start: a sentence ended just before it


@dataclass(frozen=True, slots=True)
class Features:
    """The next frames of an utterance, a row each. The front-end's `Layout` reads them as `Frames`."""

    utterance: int
    frame: int
    values: Floats


@dataclass(frozen=True, slots=True)
class Codebook:
    """The snapshot that the following labels refer to."""

    centroids: Floats  # stream, label, value
    counts: Floats  # stream, label: frames merged into each cluster; 0 for a label not in use


@dataclass(frozen=True, slots=True)
class Labels:
    """The next frames of an utterance: a row each, a label for each stream."""

    utterance: int
    frame: int
    values: NDArray[np.uint8]
    levels_db: Floats
    features: Floats | None = None  # the frames themselves, for a learner that takes the labels as their background


@dataclass(frozen=True, slots=True)
class Activations:
    """The next rows of the Association Response Table: a row a frame, a column a tag."""

    utterance: int
    start: float
    frame_seconds: float
    tags: list[str]
    values: Floats


@dataclass(frozen=True, slots=True)
class Word:
    """A word hypothesis. Each `added` ends in exactly one `revoked` or `committed` with the same utterance and id."""

    utterance: int
    id: int
    tag: str
    start: float
    end: float
    confidence: float
    state: Literal["added", "revoked", "committed"]
    origin: Origin = "live"
    start_unix: float = 0.0
    end_unix: float = 0.0
    command: int = 0  # which of its utterance's commands it belongs to; final once it is committed


@dataclass(frozen=True, slots=True)
class Heard:
    """The recognizer's verdict on an utterance that ended, after its last word."""

    utterance: int
    end_sample: int
    voiced: bool
    words: list[Word] = field(default_factory=list)  # committed, in order of time
    candidates: list[Word] = field(default_factory=list)  # plausible but not committed, likeliest first
    scores: dict[str, float] = field(default_factory=dict)  # every known tag's best evidence, as log odds
    unexplained: list[list[float]] = field(default_factory=list)  # the start and end of speech that no word explains
    doubtful: bool = False  # that speech may change what the words mean
    complete: bool = True  # False if it is unlike any whole utterance that was taught, so that more may follow
