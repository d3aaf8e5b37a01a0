"""Ears turn one utterance into frames of features, causally and the same way however it is chunked."""

from abc import ABC, abstractmethod

import numpy as np

from acorns.agent.hearing.endpoints import WINDOW, frames_of, levels_db
from acorns.agent.parts.frames import Frames, Layout
from acorns.protocols.speech import Floats

SOONEST = 20  # frames: no word is over before then
JUMP_DB = 15  # a sound this much louder than the last second shows that it held only noise
SOFT_ONSET = 8  # frames of a word that may come before it is loud


def _first_pause(levels: list[float], frames: int, soonest: int) -> int | None:
    """Just past the first `frames` in a row that lie far under the peak so far or, in a noisy room, as low as any."""
    for end in range(soonest, len(levels) + 1):
        peak = max(levels[:end])
        if max(levels[max(0, end - frames) : end]) < min(peak - 10, max(peak - 24, min(levels[:end]) + 6)):
            return end
    return None


def _noise_before(levels: Floats) -> int:
    """The frames that come well before the loud ones."""
    return max(0, int((levels > levels.max() - JUMP_DB).argmax()) - SOFT_ONSET)


class Analysis(ABC):
    """The analysis of one utterance, in steps of several frames. Frame t is centred on sample (t + 1/2) * hop.

    At first, in the opening, a step waits for a pause, so that a word said on its own is analysed as a whole.
    If it turns out that a noise began the utterance, or has held it open, the opening starts again at the word.
    """

    hop: int
    block: int  # frames a step
    window: int  # samples under one frame
    size: int  # values a frame
    opening = 0  # frames; a multiple of the block
    pause = 0  # quiet frames that make a pause; 0 if none does

    def __init__(self) -> None:
        self._audio = np.zeros((self.window - self.hop) // 2, np.float32)
        self._levels = np.zeros(0, np.float32)  # of the frames that went in
        self._heard = self._given = 0
        self._opened = 0  # the frame at which the opening starts

    @property
    def layout(self) -> Layout:
        return Layout(self.size)

    @abstractmethod
    def step(self, audio: Floats, levels: Floats) -> Floats:
        """Take the audio and the levels of the next frames, and return the frames that are now final."""

    def _levels_of(self, count: int) -> Floats:
        """Of the WINDOW samples in the middle of each of the next frames."""
        return levels_db(frames_of(self._audio[(self.window - WINDOW) // 2 :], WINDOW, self.hop)[:count])

    def _next_step(self) -> Floats | None:
        """The levels of the next step's frames, if they are all here."""
        here = (len(self._audio) - self.window) // self.hop + 1
        left = self._opened + self.opening - len(self._levels)
        if left > 0 and self.pause:
            return self._opening_step(max(0, min(here, left)))
        count = max(self.block - len(self._levels) % self.block, left)  # ends where capture expects a step to
        if here < count:
            return None
        levels = self._levels_of(count)
        if self.pause and levels.max() > self._levels[-self.opening :].max() + JUMP_DB:
            self._opened = len(self._levels)
            return self._next_step()
        return levels

    def _opening_step(self, here: int) -> Floats | None:
        half, taken = self.block // 2, len(self._levels) - self._opened
        levels = np.concatenate([self._levels[self._opened :], self._levels_of(here)])
        if end := _first_pause(levels.tolist(), self.pause, taken + half if taken else SOONEST):
            return levels[taken:end]
        if len(levels) < self.opening:
            return None
        if not (noise := _noise_before(levels) // half * half):
            return levels[taken:]
        self._opened += noise
        return levels[taken:noise] if noise > taken else self._next_step()

    def push(self, samples: Floats, last: bool = False) -> list[Frames]:
        """The frames of each step that these samples complete; with `last`, all that remain."""
        self._audio = np.concatenate([self._audio, samples])
        self._heard += len(samples)
        steps = []
        while (owed := self._heard // self.hop - self._given) > 0:
            if (levels := self._next_step()) is None:
                if not last:
                    break
                self._audio = np.concatenate([self._audio, np.zeros(self.block * self.hop, np.float32)])
                continue
            values = self.step(self._audio[: (len(levels) - 1) * self.hop + self.window], levels)[:owed]
            self._audio = self._audio[len(levels) * self.hop :]
            self._levels = np.concatenate([self._levels, levels])
            if len(values):
                steps.append(self.layout.frames(self._levels[self._given :][: len(values)], values))
            self._given += len(values)
        return steps
