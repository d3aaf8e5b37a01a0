"""Who is speaking, whatever is said: a small x-vector network (Snyder and others, 2018). `training/` makes it."""

from functools import cache
from pathlib import Path

import numpy as np

from acorns.agent.hearing.endpoints import HOP, WINDOW, frames_of
from acorns.agent.parts.frames import unit
from acorns.protocols.speech import RATE, Floats

WEIGHTS = Path(__file__).with_name("priors") / "voiceprint.npz"
BANDS = 64
FLOOR = 1e-6  # of the loudest frame's power: what is fainter in a band tells of the room, not of the voice
LOUD = 1e-3  # and frames that are fainter as a whole are left out of the statistics
LAYERS = ((5, 1, 2), (3, 1, 1), (3, 2, 1), (3, 3, 1), (1, 1, 1))  # taps, their spacing, and the stride


@cache
def _filters() -> Floats:
    mels = np.linspace(np.log1p(50 / 700), np.log1p(7600 / 700), BANDS + 2)
    edges, frequency = 700 * np.expm1(mels), np.fft.rfftfreq(WINDOW, 1 / RATE)
    bank = np.stack([np.interp(frequency, edges[n : n + 3], [0, 1, 0]) for n in range(BANDS)], axis=1)
    return np.asarray(bank * (1 + frequency[:, None] / 500), np.float32)


def mel_powers(audio: Floats) -> Floats:
    """A row every 10 ms, in bands so narrow that the pitch shows."""
    frames = frames_of(np.pad(audio, WINDOW // 2), WINDOW, HOP) * np.hanning(WINDOW).astype(np.float32)
    return np.asarray(np.square(np.abs(np.fft.rfft(frames))) @ _filters() + 1e-12, np.float32)


@cache
def _shipped() -> dict[str, Floats]:
    with np.load(WEIGHTS) as saved:
        return {name: array.astype(np.float32) for name, array in saved.items()}


def voiceprint(audio: Floats) -> Floats:
    """A vector of length 1. Those of one voice lie close together."""
    weights, powers = _shipped(), mel_powers(audio)
    powers /= powers.sum(axis=1).max()
    values = np.log(powers + np.float32(FLOOR)) / 4 + 2
    for n, (taps, spacing, stride) in enumerate(LAYERS):
        padded = np.pad(values, ((taps // 2 * spacing,) * 2, (0, 0)))
        seen = np.hstack([padded[tap * spacing :][: len(values) : stride] for tap in range(taps)])
        found = np.maximum(seen @ weights[f"w{n}"] + weights[f"b{n}"], 0)
        values = values + found if 0 < n < len(LAYERS) - 1 else found
    share = (powers.sum(axis=1)[::2] > LOUD) + np.float32(1e-4)
    share /= share.sum()
    mean = share @ values
    deviation = np.sqrt(share @ np.square(values - mean) + 1e-4)
    return unit(np.concatenate([mean, deviation]) @ weights["w"] + weights["b"])
