"""Mel bands, and the cosine transform that makes cepstra of them."""

from functools import cache

import numpy as np

from acorns.agent.hearing.endpoints import HOP, WINDOW, frames_of
from acorns.protocols.speech import RATE, Floats

BANDS = 32
_TAPER = np.pad(np.hamming(400), (WINDOW - 400) // 2).astype(np.float32)


@cache
def _filters() -> Floats:
    """With pre-emphasis folded in."""
    lowest, highest = 2595 * np.log10(1 + np.array([80, 7600]) / 700)
    mels = np.linspace(lowest, highest, BANDS + 2)
    edges, frequency = 700 * (10 ** (mels / 2595) - 1), np.fft.rfftfreq(WINDOW, 1 / RATE)
    bank = np.stack([np.interp(frequency, edges[n : n + 3], [0, 1, 0]) for n in range(BANDS)], axis=1)
    emphasis = np.abs(1 - 0.97 * np.exp(-2j * np.pi * frequency / RATE))[:, None] ** 2
    return np.asarray(bank * emphasis, np.float32)


@cache
def cosines(count: int) -> Floats:
    """Band by coefficient."""
    angles = np.pi / BANDS * (np.arange(BANDS)[:, None] + 0.5) * np.arange(count)
    return np.asarray(np.cos(angles) * np.sqrt(2 / BANDS), np.float32)


def power_spectra(frames: Floats) -> Floats:
    """Of the middle 25 ms of each WINDOW-long frame."""
    return np.asarray(np.square(np.abs(np.fft.rfft(frames * _TAPER))))


def band_powers(audio: Floats, hop: int = HOP) -> Floats:
    """The power in each mel band of each frame."""
    return np.asarray(power_spectra(frames_of(audio, WINDOW, hop)) @ _filters() + 1e-12, np.float32)
