"""The front-end of `default`: a pretrained encoder, trained further to hear one voice through all else."""

from dataclasses import dataclass

import numpy as np

from acorns.agent.hearing.shape import HOP, SIZE, weights_key
from acorns.agent.hearing.voice import Voiced, VoiceFrontend
from acorns.agent.parts.frames import Frames, unit
from acorns.agent.parts.frontend import Ears
from acorns.protocols.speech import Floats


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
