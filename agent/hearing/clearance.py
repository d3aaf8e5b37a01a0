"""How far speech lies above the sound around it."""

from typing import NamedTuple

import numpy as np

from acorns.agent.parts.frames import Frames


class Clearance(NamedTuple):
    """In dB of full scale."""

    speech_db: float
    noise_db: float

    @property
    def db(self) -> float:
        return self.speech_db - self.noise_db


def clearance_of(frames: Frames) -> Clearance:
    """Of an utterance: its loudest speech, and the usual level of the rest, be that a hum or a television."""
    levels, spoken = frames.levels_db, frames.speech >= frames.speech.max().clip(max=0.5)
    return Clearance(float(levels[spoken].max()), float(levels.min() if spoken.all() else np.median(levels[~spoken])))
