"""The frames of one utterance with the search over them, and where each lies in the stream."""

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.evidence import Passage
from acorns.agent.decoding.search import Search
from acorns.agent.parts.frames import Frames, unit
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import RATE, Codebook, Floats


def explained_by(codebook: Codebook, sounds: Floats, labels: NDArray[np.uint8]) -> Floats:
    """Each frame's likeness to its centroid: how well the background explains it."""
    return np.asarray(np.vecdot(sounds, unit(codebook.centroids[0, labels[:, 0]])))


class Track:
    """It may begin with frames of the utterance before, and is then spared the pause between the two."""

    def __init__(self, preset: Preset, search: Search, first_sample: int) -> None:
        self.search, self._layout, self._hop = search, preset.frontend.layout, preset.frame_samples
        self._rows = np.zeros((0, self._layout.columns + 1), np.float32)  # frames, and `explained`
        self._carried: list[int] = []  # the sample of each frame that was taken over
        self.next_sample = first_sample

    @property
    def carried(self) -> int:
        return len(self._carried)

    def carry(self, before: Track, first: int, last: int) -> None:
        self._search_on(before._rows[first:last])
        self._carried = [before._sample(frame) for frame in range(first, last)]

    def push(self, frames: Frames, explained: Floats) -> Floats:
        """Each concept's best gain so far, at each of the last frames that were searched."""
        rows = np.column_stack([frames.rows, explained])
        if self._carried and self.search.now == self.carried:
            rows = rows[np.cumsum(frames.speech > 0.5) > 0]
        self.next_sample += len(frames) * self._hop
        return self._search_on(rows)

    def _search_on(self, rows: Floats) -> Floats:
        first, frames = self.search.now, self._layout.read(rows[:, :-1])
        if (end := first + len(rows)) > len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros((end + 64, self._rows.shape[1]), np.float32)])
        self._rows[first:end] = rows
        return self.search.push(frames.sounds, frames.speech, rows[:, -1])

    def passage(self, ended: bool) -> Passage:
        rows = self._rows[: self.search.now]
        return Passage(self._layout.read(rows[:, :-1]), rows[:, -1], ended)

    def _sample(self, frame: int) -> int:
        if frame < self.carried:
            return self._carried[frame]
        return self.next_sample - (self.search.now - frame) * self._hop

    def seconds(self, start: int, end: int) -> list[float]:
        return [self._sample(start) / RATE, (self._sample(end - 1) + self._hop) / RATE]
