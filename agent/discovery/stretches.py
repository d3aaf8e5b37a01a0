"""What every method of discovery takes and gives: stretches of unbroken speech in, groups of occurrences out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from acorns.agent.hearing.endpoints import HOLD_DB, RANGE_DB
from acorns.agent.hearing.frontend import Frontend
from acorns.agent.parts.frames import Frames, unit
from acorns.agent.parts.frontend import Ears
from acorns.protocols.speech import RATE, Features, Floats, Utterance

SHORTEST_SECONDS = 0.19  # anything briefer is a sound, not a word
LONGEST_SECONDS = 2.0
PAUSE_SECONDS = 0.17  # longer than the closure of a stop


@dataclass(frozen=True, order=True)
class Occurrence:
    source: int  # which recording
    start: int  # in samples
    end: int


@dataclass(frozen=True)
class Group:
    """The places where one thing was said."""

    occurrences: list[Occurrence]  # the most typical first


@dataclass(frozen=True)
class Stretch:
    """Speech with no pause in it."""

    source: int
    sample: int
    hop: int  # samples a frame
    frames: Floats  # of unit length, so that inner products are cosines

    def occurrence(self, first: int, end: int) -> Occurrence:
        return Occurrence(self.source, self.sample + int(first) * self.hop, self.sample + int(end) * self.hop)


def frames_in(seconds: float, hop: int) -> int:
    return round(seconds * RATE / hop)


def stretches_of(frames: Frames, source: int, sample: int, hop: int) -> list[Stretch]:
    """An utterance without its pauses, which would otherwise be the commonest thing in it."""
    levels = frames.levels_db
    if not len(levels):
        return []
    floor = min(np.quantile(levels, 0.05) + HOLD_DB, levels.max() - 2 * HOLD_DB)
    loud = np.flatnonzero(levels > max(floor, levels.max() - RANGE_DB))
    cuts = [0, *(np.flatnonzero(np.diff(loud) > frames_in(PAUSE_SECONDS, hop)) + 1), len(loud)]
    spans = [(int(loud[first]), int(loud[end - 1]) + 1) for first, end in pairwise(cuts)]
    return [
        Stretch(source, sample + first * hop, hop, unit(frames.sounds[first:end]))
        for first, end in spans
        if end - first >= frames_in(SHORTEST_SECONDS, hop)
    ]


def listen(ears: Ears, blocks: Iterable[Floats], source: int = 0) -> Iterator[Stretch]:
    """The speech in one recording. Sounds with no voice in them are passed over."""
    frontend, analysis = Frontend(ears), ears.open()

    def messages() -> Iterator[Utterance | Features]:
        for block in blocks:
            yield from frontend.push(block)
        yield from frontend.finish()

    heard: list[Frames] = []
    for message in messages():
        if isinstance(message, Features):
            heard.append(analysis.layout.read(message.values))
            continue
        if message.voiced and heard:
            yield from stretches_of(analysis.layout.join(heard), source, message.id, analysis.hop)
        heard = []


def batches(stretches: Iterable[Stretch], frames: int) -> Iterator[list[Stretch]]:
    """The stretches in order, about this many frames at a time."""
    batch: list[Stretch] = []
    size = 0
    for stretch in stretches:
        batch.append(stretch)
        size += len(stretch.frames)
        if size >= frames:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def largest_first(groups: Iterable[Sequence[Occurrence]], min_count: int) -> list[Group]:
    kept = [Group(list(occurrences)) for occurrences in groups if len(occurrences) >= min_count]
    return sorted(kept, key=lambda group: (-len(group.occurrences), min(group.occurrences)))
