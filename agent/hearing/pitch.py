"""Pitch variance as attention (D2.2 2.2.5): a caregiver's voice moves most on the word that matters."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from acorns.agent.numeric.linked import linked_kernel
from acorns.protocols.speech import RATE, Floats

SPAN = 15  # frames on each side over which the variance is taken
SHORTEST, LONGEST = RATE // 500, RATE // 75  # periods, in samples
APERIODIC = 0.25  # a frame that differs more than this from itself a period later has no pitch


@linked_kernel
def _first_dips(frames: Floats, pitch: Floats) -> None:
    width = frames.shape[1] - LONGEST
    for frame in range(len(frames)):
        samples, total, before = frames[frame], 0.0, 1.0
        for lag in range(1, LONGEST + 1):
            difference, later = np.float32(1e-9), samples[lag:]
            for at in range(width):
                difference += (samples[at] - later[at]) ** 2
            total += float(difference)
            relative = float(difference) * lag / total
            if lag > SHORTEST and before < APERIODIC and before <= relative:
                pitch[frame] = 12 * np.log2(RATE / 100 / (lag - 1))
                break
            before = relative


def semitones(frames: Floats, unvoiced: float = np.nan) -> Floats:
    """Each frame's pitch above 100 Hz, from its first dip in the normalised difference function."""
    pitch = np.full(len(frames), unvoiced, np.float32)
    _first_dips(np.ascontiguousarray(frames), pitch)
    return pitch


def attention(pitch: Floats) -> Floats:
    """A weight for each frame: 1/2 where the voice is level or absent, up to 2 where it swings by 3 semitones."""
    around = sliding_window_view(np.pad(pitch, SPAN, constant_values=np.nan), 2 * SPAN + 1)
    voiced = np.maximum(1, np.isfinite(around).sum(axis=1))
    mean = np.nansum(around, axis=1) / voiced
    deviation = np.sqrt(np.nansum(np.square(around - mean[:, None]), axis=1) / voiced)
    return np.asarray(0.5 + np.minimum(deviation, 3) / 2, np.float32)
