"""A word's plain spectra. The ear plays down voices and rooms, and with them details that tell words apart."""

import numpy as np

from acorns.agent.parts.frames import Frames
from acorns.protocols.speech import Floats

DEPTH_DB = 40  # under a word's peak: levels count no further down
EMPHASIS = 0.7  # a frame weighs e to this power more for each 10 dB, as the loud ones outlast noise


def spectra_of(frames: Frames) -> Floats:
    """For each frame of a word: its timbre, and its level under the peak in tens of dB."""
    return np.column_stack([frames.timbre, np.maximum(frames.levels_db - frames.levels_db.max(), -DEPTH_DB) / 10])


def cosine(first: Floats, second: Floats) -> float:
    return float(np.vdot(first, second) / np.sqrt(np.vdot(first, first) * np.vdot(second, second) + 1e-9))


def resemblance(taught: Floats, heard: Floats, voice: Floats | None = None) -> float:
    """Of two words' spectra, lined up: about the timbre of a voice, or else each about its own mean."""
    weights = np.exp(EMPHASIS * taught[:, -1:])
    shares = weights[:, 0] ** 2 / np.vdot(weights, weights)
    return cosine(
        *((one - (shares @ one if voice is None else voice)) * weights for one in (taught[:, :-1], heard[:, :-1]))
    )
