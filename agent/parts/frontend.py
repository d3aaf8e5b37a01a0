"""What every front-end offers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from acorns.agent.hearing.ears import Analysis, Projected
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import Floats


class EncoderUnavailable(AcornsError):
    """The pretrained encoder is not on this machine and cannot be fetched."""


@dataclass(frozen=True)
class Ears:
    """Shared by all streams: `open` starts the analysis of an utterance."""

    open: Callable[[], Analysis | Projected]

    def encode(self, audio: Floats, joined: bool = False) -> Floats:
        """The features of a whole utterance. Column 0 is the level in dB.

        With its steps `joined` it is faster, but rounds differently from a stream.
        """
        analysis = self.open()
        steps = analysis.push(audio, last=True, joined=joined)
        return np.concatenate([np.zeros((0, 1 + analysis.size), np.float32), *steps])
