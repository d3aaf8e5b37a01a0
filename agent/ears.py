"""Ears turn one utterance into frames of features, causally and the same way however it is chunked."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from acorns.agent.endpoints import WINDOW, frames_of, levels_db
from acorns.agent.timbre import TIMBRE, timbre_frames
from acorns.protocols.speech import Floats

SOONEST = 5  # half blocks: no word is over before then
JUMP_DB = 15  # a sound this much louder than the last second shows that it held only noise
SOFT_ONSET = 8  # frames of a word that may come before it is loud


def _ends_in_pause(levels: Floats, frames: int) -> bool:
    """Whether the last frames lie far under the peak or, in a noisy room, as low as any."""
    peak = levels.max()
    return bool(levels[-frames:].max() < min(peak - 10, max(peak - 24, levels.min() + 6)))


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
    timbre = 0  # of those, the last ones, which tell who speaks rather than what is said
    opening = 0  # frames; a multiple of the block
    pause = 0  # quiet frames that make a pause; 0 if none does

    def __init__(self) -> None:
        self._audio = np.zeros((self.window - self.hop) // 2, np.float32)
        self._levels = np.zeros(0, np.float32)  # of the frames that went in
        self._heard = self._given = 0
        self._opened = 0  # the frame at which the opening starts

    @abstractmethod
    def step(self, audio: Floats, levels: Floats) -> Floats:
        """Take the audio and the levels of the next frames, and return the frames that are now final."""

    def _middles(self, audio: Floats, count: int) -> Floats:
        """The audio under the WINDOW samples in the middle of each of the first frames."""
        return audio[(self.window - WINDOW) // 2 :][: (count - 1) * self.hop + WINDOW]

    def _levels_of(self, count: int) -> Floats:
        return levels_db(frames_of(self._middles(self._audio, count), WINDOW, self.hop))

    def _next_step(self) -> Floats | None:
        """The levels of the next step's frames, if they are all here."""
        here = (len(self._audio) - self.window) // self.hop + 1
        left = self._opened + self.opening - len(self._levels)
        if left > 0 and self.pause:
            return self._opening_step(max(0, min(here, left)))
        if here < (count := max(self.block, left)):
            return None
        levels = self._levels_of(count)
        if self.pause and levels.max() > self._levels[-self.opening :].max() + JUMP_DB:
            self._opened = len(self._levels)
            return self._next_step()
        return levels

    def _opening_step(self, here: int) -> Floats | None:
        half, taken = self.block // 2, len(self._levels) - self._opened
        levels = np.concatenate([self._levels[self._opened :], self._levels_of(here)])
        for end in range(taken + half if taken else SOONEST * half, len(levels) + 1, half):
            if _ends_in_pause(levels[:end], self.pause):
                return levels[taken:end]
        if len(levels) < self.opening:
            return None
        if not (noise := _noise_before(levels) // half * half):
            return levels[taken:]
        self._opened += noise
        return levels[taken:noise] if noise > taken else self._next_step()

    def push(self, samples: Floats, last: bool = False) -> list[Floats]:
        """The frames of each step that these samples complete; with `last`, all that remain. Column 0 is the level."""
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
                steps.append(np.concatenate([self._levels[self._given :][: len(values), None], values], axis=1))
            self._given += len(values)
        return steps


@dataclass(frozen=True)
class Ears:
    """Shared by all streams: `open` starts the analysis of an utterance."""

    open: Callable[[], Analysis]

    def encode(self, audio: Floats) -> Floats:
        """The features of a whole utterance. Column 0 is the level in dB."""
        analysis = self.open()
        return np.concatenate([np.zeros((0, 1 + analysis.size), np.float32), *analysis.push(audio, last=True)])


class Projected(Analysis):
    """Another analysis, projected onto the directions that tell sounds apart, at a fixed length; then the timbre."""

    def __init__(self, inner: Analysis, mean: Floats, projection: Floats) -> None:
        self.hop, self.block, self.window = inner.hop, inner.block, inner.window
        self.opening, self.pause = inner.opening, inner.pause
        self.size, self.timbre = projection.shape[1] + TIMBRE, TIMBRE
        self._inner, self._mean, self._projection = inner, mean, projection
        self._timbres = np.zeros((0, TIMBRE), np.float32)  # of the frames that the other has not given yet
        super().__init__()

    def step(self, audio: Floats, levels: Floats) -> Floats:
        sounds = at_unit_power((self._inner.step(audio, levels) - self._mean) @ self._projection)
        timbres = np.concatenate([self._timbres, timbre_frames(self._middles(audio, len(levels)), self.hop)])
        self._timbres = timbres[len(sounds) :]
        return np.concatenate([sounds, timbres[: len(sounds)]], axis=1)


def at_unit_power(frames: Floats) -> Floats:
    """Each row scaled so that its mean square is 1."""
    power = np.einsum("ij,ij->i", frames, frames)[:, None] / frames.shape[1]
    return np.asarray(frames / np.sqrt(power + 1e-9), np.float32)
