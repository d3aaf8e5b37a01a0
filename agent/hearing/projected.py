"""The front-end of `newborn`: cepstra, projected by statistics of background talk. It knows a pause by its level."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acorns.agent.hearing.voice import Voiced, VoiceFrontend
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.frontend import Ears
from acorns.protocols.speech import Floats

UNDER_PEAK_DB, OVER_FLOOR_DB = 32, 7  # where speech turns into a pause
FALL_DB, RISE_DB = 0.12, 0.1  # a frame: how fast the peak and the floor are forgotten
HOLD_DB = 7  # a frame: how fast a sound fades, so that the closure of a stop is no pause


class _Reader:
    """One utterance's state."""

    def __init__(self, mean: Floats, projection: Floats) -> None:
        self._mean, self._projection = mean, projection
        self._peak, self._floor, self._held = -np.inf, np.inf, -np.inf

    def __call__(self, frames: Frames) -> tuple[Floats, Floats]:
        above = []
        for level in frames.levels_db.tolist():
            self._peak, self._floor = max(level, self._peak - FALL_DB), min(level, self._floor + RISE_DB)
            self._held = max(level, self._held - HOLD_DB)
            above.append(self._held - max(self._peak - UNDER_PEAK_DB, self._floor + OVER_FLOOR_DB))
        sounds = (self._projection @ (frames.sounds - self._mean).T).T  # for a few frames, faster this way round
        return np.asarray(0.5 + 0.5 * np.tanh(np.array(above) / 3), np.float32), sounds


@dataclass(frozen=True)
class ProjectedFrontend(VoiceFrontend):
    analysis: Callable[[], Ears]  # loads what is projected
    frame_samples: int = 384

    @cached_property
    def key(self) -> str:
        return f"{self.name}-6-{hashlib.sha256(self.statistics['projection'].tobytes()).hexdigest()[:8]}"

    def ears(self) -> Ears:
        return self.ears_with(self.statistics["mean"], self.statistics["projection"])

    def ears_with(self, mean: Floats, projection: Floats) -> Ears:
        inner, rows = self.analysis(), np.ascontiguousarray(projection.T, np.float32)
        return Ears(lambda: Voiced(inner.open(), self.layout, _Reader(mean, rows)))
