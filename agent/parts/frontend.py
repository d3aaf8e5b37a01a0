"""What every front-end offers: from the samples of an utterance to its frames."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from acorns.agent.parts.frames import Frames, Layout
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import Floats


class EncoderUnavailable(AcornsError):
    """The pretrained encoder is not on this machine and cannot be fetched."""


class Analyser(Protocol):
    """One utterance's state. Its frames do not depend on how the samples are chunked."""

    hop: int  # samples from frame to frame

    @property
    def layout(self) -> Layout: ...

    def push(self, samples: Floats, last: bool = False) -> list[Frames]:
        """The frames of each step that these samples complete; with `last`, all that remain."""


@dataclass(frozen=True)
class Ears:
    """A loaded front-end, shared by all streams: `open` starts the analysis of an utterance."""

    open: Callable[[], Analyser]

    def encode(self, audio: Floats) -> Frames:
        """A whole utterance."""
        analyser = self.open()
        return analyser.layout.join(analyser.push(audio, last=True))


class FrontendPart(Protocol):
    """A front-end, described. Only `ears` loads anything heavy."""

    @property
    def key(self) -> str:
        """Differs whenever the frames do. Cached features and models are kept under it."""

    @property
    def frame_samples(self) -> int: ...

    @property
    def layout(self) -> Layout: ...

    def ears(self) -> Ears: ...
