"""What a voice and its microphone sound like, whatever is said; and how far one is from those that taught."""

import math
from functools import cache

import numpy as np

from acorns.agent.hearing.bands import BANDS, band_powers, cosines
from acorns.agent.parts.frames import TIMBRE
from acorns.protocols.speech import Floats

LOUD_DB = 25  # frames further under a word's peak do not show the voice
SPREAD, SPREAD_WEIGHT = 0.45, 20  # how far one voice's words differ, until this many sayings show otherwise
IMAGINED = 4  # sayings at the distance that this spread expects
NEAREST, STRANGEST = -1.0, 2.0  # a distance beyond these says no more of a voice


@cache
def _transform() -> Floats:
    """Cepstra without the energy, each scaled to a deviation of about 1 in speech."""
    return np.asarray(cosines(TIMBRE + 1)[:, 1:] * np.arange(1, TIMBRE + 1) ** 0.65 / 8, np.float32)


def timbre_frames(audio: Floats, hop: int) -> Floats:
    powers = band_powers(audio, hop)
    return np.asarray(np.log(powers + powers.sum(axis=1, keepdims=True) * (1e-4 / BANDS)) @ _transform())


def timbre_of(timbre: Floats, levels_db: Floats) -> Floats:
    """The mean timbre of a word's frames."""
    return np.asarray(timbre[levels_db > levels_db.max() - LOUD_DB].mean(axis=0), np.float32)


class Teachers:
    """The timbres of all that was taught, as one Gaussian."""

    def __init__(self, timbres: Floats) -> None:
        count = max(1, len(timbres))
        self._mean = timbres.sum(axis=0) / np.float32(count)
        scatter = (timbres - self._mean).T @ (timbres - self._mean) + SPREAD_WEIGHT * SPREAD**2 * np.eye(TIMBRE)
        self._inverse = np.linalg.inv(scatter)
        # Each saying's own distance, as if it had been left out. Some voices vary far more than others.
        own = np.vecdot((timbres - self._mean) @ self._inverse, timbres - self._mean) * count / max(1, count - 1)
        expected = TIMBRE / (count + SPREAD_WEIGHT - 1) * (1 + 1 / count)
        left_out = np.log(own / (1 - own) * count / (count - 1) + 1e-9) if count > 2 else np.zeros(0)
        self._usual = (float(left_out.sum()) + IMAGINED * math.log(expected)) / (len(left_out) + IMAGINED)

    def strangeness(self, timbre: Floats) -> float:
        """The logarithm of a squared Mahalanobis distance, less the teachers' own: about 0 for them, 1 for others."""
        difference = timbre - self._mean
        distance = math.log(difference @ self._inverse @ difference + 1e-9) - self._usual
        return min(STRANGEST, max(NEAREST, distance))
