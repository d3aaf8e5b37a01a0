"""The front-end of `default`: a pretrained encoder, trained further to hear one voice through all else."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from acorns.agent.hearing.voice import Voiced, VoiceFrontend
from acorns.agent.parts.frames import Frames, unit
from acorns.agent.parts.frontend import Ears
from acorns.protocols.speech import Floats

WEIGHTS = Path(__file__).with_name("ear.npz")
HOP, PATCH = 384, 511  # samples from frame to frame, and under the first convolution
BLOCK, OPENING, PAST = 8, 40, 48  # frames: in a step, in one that waits for a pause, and seen before a step
BEHIND, AHEAD = 4, 3  # frames that the head sees around each
SIZE = 128


@cache
def weights_key() -> str:
    with np.load(WEIGHTS) as saved:
        return str(saved["key"])


def _speech_and_sounds(frames: Frames) -> tuple[Floats, Floats]:
    values = unit(frames.sounds)
    return np.asarray((1 - values[:, 0]).clip(0, 1), np.float32), values[:, 1:]


@dataclass(frozen=True)
class TrainedFrontend(VoiceFrontend):
    sounds: int = SIZE - 1
    frame_samples: int = HOP

    @property
    def key(self) -> str:
        return f"{self.name}-5-{weights_key()}"

    def ears(self) -> Ears:
        from acorns.agent.hearing import encoder  # onnxruntime is slow to load

        session = encoder.load()
        return Ears(lambda: Voiced(encoder.EncoderAnalysis(session), self.layout, _speech_and_sounds))
