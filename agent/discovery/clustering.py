"""Clusters the fragments that alignments found (D2.2 2.2, 2.2.2), a few minutes of speech at a time.

The fragment that most alignments agree on founds a class. The class's centroid is the mean of its members along their
alignments, and spans just the frames on which they agree. Centroids then compete for the speech.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.discovery.stretches import LONGEST_SECONDS, SHORTEST_SECONDS, Occurrence, Stretch, batches, frames_in
from acorns.agent.discovery.tape import WALL, Matches, Tape
from acorns.protocols.speech import Floats

type Span = tuple[int, int]  # the first frame on a tape, and the one past the last


class Pair(NamedTuple):
    """Two fragments that an alignment joins."""

    first: Span
    second: Span
    likeness: float  # their mean cosine


type Aligner = Callable[[Tape, int, NDArray[np.bool_]], Iterable[Pair]]
"""Given a tape, the first stretch that is new, and the frames that are explained: pairs of alike fragments."""

BATCH_SECONDS = 150.0
MAX_CLASSES = 400  # that are listened for; the rarest give way, and keep what they have found
MAX_WEIGHT = 60  # members that a centroid stands for, so that it can follow a change of voice
ALIKE = 0.42  # the least mean cosine between sayings of one word
NEAR = 0.8  # a member is at least this share as close as the class's typical one
GAP = 0.83  # a class is founded on members that are at least this share as close to the others as those are
AGREED = 0.75  # a frame belongs to the word if the members agree on it this share as well as on its middle
ROUNDS = 4
SEEDS_PER_SECOND = 2.0


@dataclass
class Class:
    centroid: Floats  # not rescaled: its product with a frame is that frame's mean cosine with the members
    cohesion: float  # the members' mean cosine with each other
    weight: int
    found: list[tuple[float, Occurrence]] = field(default_factory=list)

    @property
    def least(self) -> float:
        return max(ALIKE, NEAR * self.cohesion)

    @property
    def occurrences(self) -> list[Occurrence]:
        return [occurrence for _, occurrence in sorted(self.found, reverse=True)]

    def absorb(self, tape: Tape, matches: Matches) -> None:
        share = len(matches) / (self.weight + len(matches))
        self.centroid += share * (tape.frames[matches.paths].mean(axis=0) - self.centroid)
        self.weight = min(self.weight + len(matches), MAX_WEIGHT)
        for score, path in zip(matches.scores.tolist(), matches.paths, strict=True):
            self.found.append((score, tape.occurrence(path[0], path[-1] + 1)))


def cluster(stretches: Iterable[Stretch], aligner: Aligner, hop: int) -> list[Class]:
    """Time is linear in the speech. Memory holds two batches of it, the centroids, and the occurrences."""
    classes: list[Class] = []
    retired: list[Class] = []
    past: list[Stretch] = []
    for batch in batches(stretches, frames_in(BATCH_SECONDS, hop)):
        tape = Tape(past + batch)
        matches = [tape.search(known.centroid, known.least) for known in classes]
        explained = covered(tape, matches)
        for new, members in found_classes(tape, aligner(tape, len(past), explained), explained):
            classes.append(new)
            matches.append(members)
        # The past batch has now met every class that could be founded on it.
        _assign(tape, classes, matches, tape.starts[len(past)])
        if len(classes) > MAX_CLASSES:
            ranked = sorted(reversed(classes), key=lambda known: -max(known.weight, len(known.found)))
            classes = ranked[:MAX_CLASSES]
            retired += [Class(np.zeros(0, np.float32), 0, 0, old.found) for old in ranked[MAX_CLASSES:] if old.found]
        past = batch
    if past:
        tape = Tape(past)
        _assign(tape, classes, [tape.search(known.centroid, known.least) for known in classes], len(tape.frames))
    return classes + retired


def covered(tape: Tape, matches: Iterable[Matches]) -> NDArray[np.bool_]:
    frames = np.zeros(len(tape.frames), np.bool_)
    for found in matches:
        for first, last in found.paths[:, [0, -1]]:
            frames[first : last + 1] = True
    return frames


def found_classes(tape: Tape, pairs: Iterable[Pair], explained: NDArray[np.bool_]) -> Iterator[tuple[Class, Matches]]:
    """The classes that these alignments support outside what is `explained`, each with its places on the tape."""
    closed, tried = explained.copy(), np.zeros_like(explained)
    tries = 20 + SEEDS_PER_SECOND * len(tape.frames) / frames_in(1, tape.stretches[0].hop)
    for first, end in _by_support(pairs):
        if (closed[first:end] | tried[first:end]).mean() > 0.25:
            continue
        tried[first:end] = True
        if new := _grow(tape, first, end, closed):
            matches = tape.search(new.centroid, new.least)
            closed |= covered(tape, [matches])
            yield new, matches
        if (tries := tries - 1) <= 0:
            return


def _by_support(pairs: Iterable[Pair]) -> list[Span]:
    """The fragments, long ones first that many good alignments begin and end with."""
    fragments = [(*span, pair.likeness) for pair in pairs for span in (pair.first, pair.second)]
    table = np.array(fragments).reshape(-1, 3)
    spans, which = np.unique(table[:, :2].astype(np.int64), axis=0, return_inverse=True)
    votes = np.bincount(which.ravel(), np.maximum(table[:, 2] - ALIKE, 0) ** 2, len(spans))
    support = np.zeros(len(spans))
    for index, (first, end) in enumerate(spans):
        near = slice(*np.searchsorted(spans[:, 0], [first - 3, first + 4]))
        support[index] = votes[near] @ np.maximum(0, 1 - np.abs(spans[near] - (first, end)).sum(axis=1) / 6)
    order = np.argsort(-support * (spans[:, 1] - spans[:, 0]), kind="stable")
    return [(first, end) for first, end in spans[order].tolist()]


def _grow(tape: Tape, first: int, end: int, closed: NDArray[np.bool_]) -> Class | None:
    """Finds a fragment's fellows and averages them, in turns. None if it has none, or proves to be no word."""
    hop = tape.stretches[0].hop
    grown = Class(tape.frames[first:end], 0.0, 1)
    for _ in range(ROUNDS):
        matches = tape.search(grown.centroid, grown.least)
        matches = matches.where(closed[matches.paths].mean(axis=1) < 0.4)
        if len(matches) < 2:
            return None
        paths = matches.paths[:MAX_WEIGHT]
        before, grown = grown, _centroid(tape, paths[_core(tape.frames[paths])])
        if len(grown.centroid) < frames_in(SHORTEST_SECONDS, hop) or grown.cohesion < ALIKE:
            return None
        if (before.weight, len(before.centroid)) == (grown.weight, len(grown.centroid)):
            break
    return None if _steady(grown.centroid, hop) or len(grown.centroid) > 2 * frames_in(LONGEST_SECONDS, hop) else grown


def _steady(centroid: Floats, hop: int) -> bool:
    """Whether it is one sound throughout, or for long between its onset and its end: a hum or a beep."""

    def sameness(frames: Floats) -> float:
        return float(np.square(frames.mean(axis=0)).sum() / np.square(frames).sum(axis=1).mean())

    middle = centroid[len(centroid) // 4 : -(len(centroid) // 4)]
    return sameness(centroid) > 0.8 or (len(middle) >= frames_in(SHORTEST_SECONDS, hop) and sameness(middle) > 0.68)


def _core(members: Floats) -> list[int]:
    """The first member and those nearest to it, up to where the next is clearly less like them than they are."""
    flat = members.reshape(len(members), -1)
    likeness = flat @ flat.T / members.shape[1]
    np.fill_diagonal(likeness, -np.inf)
    core, pull, within = [0], likeness[0].copy(), 0.0
    while len(core) < len(members):
        nearest, count = int(pull.argmax()), len(core)
        if count > 1 and pull[nearest] / count < GAP * within / (count * (count - 1) / 2):
            break
        core.append(nearest)
        within += pull[nearest]
        pull += likeness[nearest]
    return core


def _centroid(tape: Tape, paths: NDArray[np.int64]) -> Class:
    """The members' mean, widened or narrowed to the frames on which they agree."""
    reach, count = np.arange(1, WALL + 1), len(paths)
    mean = tape.frames[np.hstack([paths[:, :1] - reach[::-1], paths, paths[:, -1:] + reach])].mean(axis=0)
    agreement = (count * np.square(mean).sum(axis=1) - 1) / (count - 1)
    gain = np.concatenate([[0], np.cumsum(agreement - AGREED * np.quantile(agreement[WALL:-WALL], 0.75))])
    end = int(np.argmax(gain - np.minimum.accumulate(gain)))
    first = int(np.argmin(gain[: end + 1]))
    return Class(mean[first:end].astype(np.float32), float(agreement[first:end].sum() / max(1, end - first)), count)


def _assign(tape: Tape, classes: Sequence[Class], matches: Sequence[Matches], until: int) -> None:
    """Gives the speech before a frame to the classes, so that their matches gain most and hardly overlap."""
    bids = sorted(
        (path[-1], path[0] + 2, (score - 0.75 * ALIKE) * (path[-1] + 1 - path[0]), owner, index)
        for owner, found in enumerate(matches)
        for index, (score, path) in enumerate(zip(found.scores.tolist(), found.paths.tolist(), strict=True))
        if path[-1] < until
    )
    before = np.searchsorted([bid[0] for bid in bids], [bid[1] for bid in bids]).tolist()
    best = [0.0]
    for bid, earlier in zip(bids, before, strict=True):
        best.append(max(best[-1], best[earlier] + bid[2]))
    won, at = [np.zeros(len(found), np.bool_) for found in matches], len(bids)
    while at:
        if best[at] == best[at - 1]:
            at -= 1
        else:
            won[bids[at - 1][3]][bids[at - 1][4]] = True
            at = before[at - 1]
    for known, found, wanted in zip(classes, matches, won, strict=True):
        if wanted.any():
            known.absorb(tape, found.where(wanted))
