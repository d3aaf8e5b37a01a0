"""Mel-frequency cepstra with energy, deltas and running mean and variance normalisation."""

from functools import cache

import numpy as np

from acorns.agent.hearing.bands import band_powers, cosines
from acorns.agent.hearing.ears import Analysis
from acorns.agent.hearing.endpoints import HOP, WINDOW
from acorns.protocols.speech import Floats

CEPSTRA = 13
WAVES, WAVE_RATE = 2048, 0.15


@cache
def _waves() -> Floats:
    """Fixed random directions. Their sines approximate a Gaussian kernel, so a linear learner can follow curves."""
    return (np.random.RandomState(0).standard_normal((9 * CEPSTRA, WAVES // 2)) * WAVE_RATE).astype(np.float32)


class StaticMfcc(Analysis):
    """13 static coefficients every 10 ms, the first being the energy, as the reports used them."""

    hop, block, window, size = HOP, 10, WINDOW, CEPSTRA

    def step(self, audio: Floats, levels: Floats) -> Floats:
        return np.asarray(np.log(band_powers(audio) + 1e-8) @ cosines(CEPSTRA))


class Mfcc(Analysis):
    """Normalised cepstra with their first and second differences, every 24 ms, with the frames around them."""

    hop, block, window, opening, pause = 384, 8, WINDOW + 192, 40, 7
    CONTEXT = 6  # half frames on each side
    size = 3 * 3 * CEPSTRA + WAVES
    PRIOR_FRAMES, MEMORY_FRAMES = 25, 400
    FLOOR_DB = 42.0  # bands this far under the recent peak are masked, so that quiet and noisy rooms look alike
    # Where the normalisation starts in each utterance: typical of background talk.
    MEAN = np.array([21, -1, -1.5, 2, -1, -1, -1, -0.5, 0, 0, 0, 0, 0], np.float32)
    SPREAD = np.array([12, 7, 3.5, 3.3, 2.5, 2.2, 2, 1.8, 1.6, 1.4, 1.2, 1.1, 1], np.float32)

    def __init__(self) -> None:
        super().__init__()
        self._peak_db = -200.0
        self._weight = float(self.PRIOR_FRAMES)
        self._mean, self._variance = self.MEAN, self.SPREAD**2
        self._held: Floats | None = None

    def step(self, audio: Floats, levels: Floats) -> Floats:
        self._peak_db = max(self._peak_db - 0.12 * len(levels), float(levels.max()))
        powers = band_powers(audio, self.hop // 2) * 10 ** (-self._peak_db / 10) / 100
        cepstra = (np.log(powers + 10 ** (-self.FLOOR_DB / 10)) + 5) @ cosines(CEPSTRA)
        speech = cepstra[np.repeat(levels > self._peak_db - 25, 2)]
        if len(speech):
            self._weight = min(self._weight + len(speech), self.MEMORY_FRAMES)
            self._mean = self._mean + (speech - self._mean).sum(axis=0) / self._weight
            self._variance = self._variance + ((speech - self._mean) ** 2 - self._variance).sum(axis=0) / self._weight
        normal = (cepstra - self._mean) / np.sqrt(self._variance)
        before = np.repeat(normal[:1], self.CONTEXT, axis=0) if self._held is None else self._held
        frames = np.concatenate([before, normal])
        self._held = frames[-2 * self.CONTEXT :]
        at = np.arange(self.CONTEXT, len(frames) - self.CONTEXT, 2)[:, None] + np.array([-4, 0, 4])
        static = (frames[at] + frames[at + 1]) / 2
        delta = (2 * (frames[at + 2] - frames[at - 2]) + frames[at + 1] - frames[at - 1]) / 5
        second = (frames[at + 2] + frames[at - 2] - 2 * frames[at]) / 2
        values = (
            np.concatenate([0.8 * static, 1.1 * delta, 0.4 * second], axis=2)
            .reshape(len(at), 9 * CEPSTRA)
            .astype(np.float32)
        )
        phases = values @ _waves()
        return np.hstack([values, np.sin(phases), np.cos(phases)])
