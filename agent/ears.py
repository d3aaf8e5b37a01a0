"""Ears turn one utterance into frames of features, causally and the same way however it is chunked."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from acorns.agent.endpoints import WINDOW, frames_of, levels_db
from acorns.protocols.speech import Floats


class Analysis(ABC):
    """The analysis of one utterance, in blocks of frames. Frame t is centred on sample (t + 1/2) * hop."""

    hop: int
    block: int  # frames a step
    window: int  # samples under one frame
    size: int  # values a frame
    warm_up = 0  # frames that must be there before the first step

    def __init__(self) -> None:
        self._audio = np.zeros((self.window - self.hop) // 2, np.float32)
        self._levels = np.zeros(0, np.float32)  # of the frames that went in and have not come out
        self._heard = self._given = self._steps = 0

    @abstractmethod
    def step(self, audio: Floats, levels: Floats) -> Floats:
        """Take the audio of one block, and return the frames that are now final.

        `levels` are those of the block's frames, or of the first `warm_up` frames on the first step.
        """

    def push(self, samples: Floats, last: bool = False) -> tuple[Floats, Floats]:
        """The levels and the values of the frames that these samples complete; with `last`, of all that remain."""
        self._audio = np.concatenate([self._audio, samples])
        self._heard += len(samples)
        owed = self._heard // self.hop - self._given
        rows, made = [np.zeros((0, self.size), np.float32)], 0
        while made < owed:
            count = self.block if self._steps else max(self.block, self.warm_up)
            missing = (count - 1) * self.hop + self.window - len(self._audio)
            if missing > 0 and not last:
                break
            if missing > 0:
                self._audio = np.concatenate([self._audio, np.zeros(missing, np.float32)])
            middles = self._audio[(self.window - WINDOW) // 2 :][: (count - 1) * self.hop + WINDOW]
            levels = levels_db(frames_of(middles, WINDOW, self.hop))
            rows.append(self.step(self._audio[: (self.block - 1) * self.hop + self.window], levels))
            self._levels = np.concatenate([self._levels, levels[: self.block]])
            self._audio = self._audio[self.block * self.hop :]
            self._steps += 1
            made += len(rows[-1])
        made = min(made, owed)
        self._given += made
        levels, self._levels = self._levels[:made], self._levels[made:]
        return levels, np.concatenate(rows)[:made]


@dataclass(frozen=True)
class Ears:
    """Shared by all streams: `open` starts the analysis of an utterance."""

    open: Callable[[], Analysis]

    def encode(self, audio: Floats) -> Floats:
        """The features of a whole utterance. Column 0 is the level in dB."""
        return np.column_stack(self.open().push(audio, last=True))


class Projected(Analysis):
    """Another analysis, projected onto the directions that tell sounds apart, at a fixed length."""

    def __init__(self, inner: Analysis, mean: Floats, projection: Floats) -> None:
        self.hop, self.block, self.window, self.warm_up = inner.hop, inner.block, inner.window, inner.warm_up
        self.size = projection.shape[1]
        self._inner, self._mean, self._projection = inner, mean, projection
        super().__init__()

    def step(self, audio: Floats, levels: Floats) -> Floats:
        return at_unit_power((self._inner.step(audio, levels) - self._mean) @ self._projection)


def at_unit_power(frames: Floats) -> Floats:
    """Each row scaled so that its mean square is 1."""
    power = np.einsum("ij,ij->i", frames, frames)[:, None] / frames.shape[1]
    return np.asarray(frames / np.sqrt(power + 1e-9), np.float32)
