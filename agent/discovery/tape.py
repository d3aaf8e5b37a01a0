"""Stretches of speech laid end to end, so that one product compares a template with all of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acorns.agent.discovery.stretches import Occurrence, Stretch
from acorns.agent.numeric.alignment import backtrack, quality_table
from acorns.agent.numeric.jit import kernel
from acorns.agent.parts.frames import unit
from acorns.protocols.speech import Floats

WALL = 3  # blank frames around each stretch: no step of an alignment is longer


@dataclass(frozen=True)
class Matches:
    """The places that are like a template, best first."""

    scores: Floats  # the mean cosine along each path
    paths: NDArray[np.int64]  # match by template row: a frame of the tape

    def __len__(self) -> int:
        return len(self.scores)

    def where(self, wanted: NDArray[np.bool_] | slice) -> Matches:
        return Matches(self.scores[wanted], self.paths[wanted])


@kernel
def _apart(ends: NDArray[np.int64], steps: NDArray[np.int8]) -> NDArray[np.int64]:
    """The paths that end in these columns, without those that run into an earlier one."""
    rows, columns = steps.shape
    taken, paths, count = np.zeros(columns, np.bool_), np.empty((len(ends), rows), np.int64), 0
    for end in ends:
        if not taken[end]:
            path = backtrack(steps, end, paths[count])
            if 2 * (end + 1 - path[0]) >= rows and not taken[path[0] + 1 : end + 1].any():
                taken[path[0] : end + 1] = True
                count += 1
    return paths[:count]


class Tape:
    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self.stretches = stretches
        lengths = np.array([len(stretch.frames) for stretch in stretches])
        self.ends = np.cumsum(lengths + WALL)
        self.starts = self.ends - lengths
        self.frames = np.zeros((self.ends[-1] + WALL, stretches[0].frames.shape[1]), np.float32)
        self.walls = np.ones(len(self.frames), np.bool_)
        for stretch, start, end in zip(stretches, self.starts, self.ends, strict=True):
            self.frames[start:end], self.walls[start:end] = stretch.frames, False
        # What all frames share is the voice and the room. A few seconds tell too little of those.
        shared = self.frames.sum(axis=0) / np.float32(lengths.sum() + 200)
        self.frames[~self.walls] = unit(self.frames[~self.walls] - shared)
        self._columns = np.ascontiguousarray(self.frames.T)
        self._wall_at = np.flatnonzero(self.walls)

    def occurrence(self, first: int, end: int) -> Occurrence:
        index = int(np.searchsorted(self.ends, first, "right"))
        return self.stretches[index].occurrence(first - self.starts[index], end - self.starts[index])

    def search(self, template: Floats, least: float) -> Matches:
        """Every place whose mean cosine with the template, along the best path, exceeds `least`."""
        similarity = template @ self._columns
        similarity[:, self._wall_at] = -1e3
        quality, steps = quality_table(similarity)
        scores = quality[-1] / np.float32(len(template))
        ends = np.flatnonzero(scores > least)
        paths = _apart(ends[np.argsort(-scores[ends], kind="stable")], steps)
        return Matches(scores[paths[:, -1]], paths)
