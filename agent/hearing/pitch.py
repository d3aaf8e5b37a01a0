"""Pitch variance as attention (D2.2 2.2.5): a caregiver's voice moves most on the word that matters."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from acorns.protocols.speech import RATE, Floats

SPAN = 15  # frames on each side over which the variance is taken
SHORTEST, LONGEST = RATE // 500, RATE // 75  # periods, in samples
APERIODIC = 0.25  # a frame that differs more than this from itself a period later has no pitch


def semitones(frames: Floats) -> Floats:
    """Each frame's pitch above 100 Hz, or NaN, from its first dip in the normalised difference function."""
    size, width = frames.shape[1], frames.shape[1] - LONGEST
    products = np.fft.irfft(np.fft.rfft(frames) * np.fft.rfft(frames[:, :width], size).conj())[:, 1 : LONGEST + 1]
    energy = np.square(frames, dtype=np.float64).cumsum(axis=1)
    difference = energy[:, width - 1, None] + energy[:, width:] - energy[:, :LONGEST] - 2 * products + 1e-9
    relative = (difference * np.arange(1, LONGEST + 1) / difference.cumsum(axis=1))[:, SHORTEST - 1 :]
    dips = (relative[:, :-1] < APERIODIC) & (relative[:, :-1] <= relative[:, 1:])
    pitch = 12 * np.log2(RATE / 100 / (SHORTEST + dips.argmax(axis=1)))
    return np.where(dips.any(axis=1), pitch, np.nan).astype(np.float32)


def attention(pitch: Floats) -> Floats:
    """A weight for each frame: 1/2 where the voice is level or absent, up to 2 where it swings by 3 semitones."""
    around = sliding_window_view(np.pad(pitch, SPAN, constant_values=np.nan), 2 * SPAN + 1)
    voiced = np.maximum(1, np.isfinite(around).sum(axis=1))
    mean = np.nansum(around, axis=1) / voiced
    deviation = np.sqrt(np.nansum(np.square(around - mean[:, None]), axis=1) / voiced)
    return np.asarray(0.5 + np.minimum(deviation, 3) / 2, np.float32)
