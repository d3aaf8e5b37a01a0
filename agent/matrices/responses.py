"""The Concept Matrices as they are held for listening.

A step has so few frames that fetching the matrices costs more than multiplying by them. So they are kept in 8 bits,
and the lags that a word does not span are passed over.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from acorns.agent.matrices.concept import AFTER, BEFORE, LAGS, Concept
from acorns.agent.numeric.jit import kernel
from acorns.protocols.speech import Floats

TOGETHER = 4  # frames that share each fetch


@kernel
def _products(lagged: Floats, weights: NDArray[np.int8], spans: NDArray[np.int64]) -> Floats:
    """Each row of `lagged` times each row of `weights`, which is zero outside its span."""
    out = np.empty((len(lagged), len(weights)), np.float32)
    for at in range(0, len(lagged), TOGETHER):
        for concept in range(len(weights)):
            start, end = spans[concept]
            row = weights[concept, start:end]
            first, second = lagged[at, start:end], lagged[at + 1, start:end]
            third, fourth = lagged[at + 2, start:end], lagged[at + 3, start:end]
            a = b = c = d = np.float32(0)
            for value in range(len(row)):
                weight = np.float32(row[value])
                a += weight * first[value]
                b += weight * second[value]
                c += weight * third[value]
                d += weight * fourth[value]
            out[at, concept], out[at + 1, concept], out[at + 2, concept], out[at + 3, concept] = a, b, c, d
    return out


class Responses:
    """Gives the Association Response Table, as `concept.activations` does for the many frames of a sleep."""

    def __init__(self, concepts: Sequence[Concept], width: int) -> None:
        matrices = np.array([concept.matrix for concept in concepts], np.float32).reshape(-1, len(LAGS) * width)
        self._scales = np.abs(matrices).max(axis=1) / 127 + 1e-20
        self._weights = np.round(matrices / self._scales[:, None]).astype(np.int8)
        used = self._weights.reshape(-1, len(LAGS), width).any(axis=2)
        self._spans = width * np.stack([used.argmax(axis=1), len(LAGS) - used[:, ::-1].argmax(axis=1)], axis=1)
        self._biases = np.array([concept.matrix_bias for concept in concepts], np.float32)

    def to(self, smooth: Floats) -> Floats:
        """Frame by concept, for each frame of `smooth` that has BEFORE frames before it and AFTER after it."""
        count = len(smooth) - BEFORE - AFTER
        rows = np.arange(BEFORE, BEFORE + count + -count % TOGETHER)[:, None] + LAGS
        lagged = smooth.take(rows, axis=0, mode="clip").reshape(len(rows), self._weights.shape[1])
        return np.asarray(_products(lagged, self._weights, self._spans)[:count] * self._scales + self._biases)
