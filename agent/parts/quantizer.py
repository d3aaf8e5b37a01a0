"""What every quantiser offers: from frames to labels."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from acorns.protocols.speech import Codebook, Features, Floats, Labels, Utterance


class Labeller(Protocol):
    """One stream's state. Labels refer to `codebook`, which changes only between utterances."""

    codebook: Codebook

    def push(self, message: Utterance | Features) -> list[Codebook | Utterance | Labels]: ...

    def state(self) -> dict[str, NDArray[Any]]:
        """All that matters between utterances."""

    def restore(self, state: dict[str, NDArray[Any]]) -> None: ...


class QuantizerPart(Protocol):
    """A quantiser's settings. The arrays that it takes are the `values` of frames."""

    def blank(self) -> Codebook: ...

    def fit(self, utterances: Iterable[Floats], start: Codebook | None = None) -> Codebook: ...

    def label(self, codebook: Codebook, frames: Floats) -> NDArray[np.uint8]:
        """The nearest label of each frame in each stream."""

    def open(self, codebook: Codebook) -> Labeller:
        """Start a stream."""


def centroids_of(codebook: Codebook, labels: NDArray[np.uint8]) -> Floats:
    """Each frame's centroids, the streams side by side."""
    streams, (size, values) = labels.shape[1], codebook.centroids.shape[1:]
    rows = labels + np.arange(0, streams * size, size)
    return codebook.centroids.reshape(-1, values).take(rows, axis=0).reshape(len(labels), streams * values)
