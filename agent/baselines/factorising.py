"""Non-negative matrix factorisation under the Kullback-Leibler divergence, for sparse data (D5.3 eq. 1).

The data have a row for each utterance, so V ≈ H Wᵀ here. W has a row for each feature, and a column for each part.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from acorns.agent.numeric.jit import kernel
from acorns.protocols.speech import Floats

TINY = np.float32(1e-15)  # keeps the products out of the slow, denormal range


@kernel
def _share_out(
    starts: NDArray[np.int32], features: NDArray[np.int32], counts: Floats, parts: Floats, uses: Floats, gains: Floats
) -> Floats:
    """Share each count among the parts as they explain it. Returns the sums by row; `gains` gets those by feature."""
    shares, width = np.zeros_like(uses), parts.shape[1]
    for row in range(len(uses)):
        use, share = uses[row], shares[row]
        for entry in range(starts[row], starts[row + 1]):
            part, expected = parts[features[entry]], np.float32(1e-25)
            for n in range(width):
                expected += part[n] * use[n]
            ratio = counts[entry] / expected
            for n in range(width):
                share[n] += ratio * (part[n] * use[n])
            if len(gains):
                gain = gains[features[entry]]
                for n in range(width):
                    gain[n] += ratio * (part[n] * use[n])
    return shares


def _shared(data: Any, parts: Floats, uses: Floats, gains: Floats) -> Floats:
    indices = (np.asarray(array, np.int32) for array in (data.indptr, data.indices))
    return np.maximum(_share_out(next(indices), next(indices), data.data, parts, uses, gains), np.float32(1e-8))


def normalised(masses: Floats) -> Floats:
    return np.asarray(masses / masses.sum(axis=0, dtype=np.float64).astype(np.float32))


def factorise(data: Any, masses: Floats, uses: Floats, rounds: int) -> tuple[Floats, Floats]:
    """Multiplicative updates from these starting values. Returns the mass that each part has of each feature, and H."""
    for _ in range(rounds):
        parts, masses = normalised(masses + TINY * masses.sum(axis=0) + TINY), np.zeros_like(masses)
        uses = _shared(data, parts, uses, masses)
    return masses, uses


def absorb(masses: Floats, totals: Floats, features: NDArray[Any], counts: Floats, uses: Floats, rounds: int) -> None:
    """Incremental NMF: factorise one utterance, with the `masses` so far as the prior, and add it to them.

    `totals` are the masses' sums by part. The work is that of the utterance's own features.
    """
    row, before = one_row(np.arange(len(features)), counts, len(features)), masses[features]
    gains, uses = np.zeros_like(before), uses[None]
    for _ in range(rounds):
        parts, gains = (before + gains) / (totals + gains.sum(axis=0)) + TINY, np.zeros_like(before)
        uses = _shared(row, parts, uses, gains)
    masses[features] += gains
    totals += gains.sum(axis=0)


def one_row(features: NDArray[Any], counts: Floats, width: int) -> Any:
    return sparse.csr_array((counts, features, [0, len(features)]), (1, width))


def explain(data: Any, parts: Floats, rounds: int) -> Floats:
    """One-sided NMF, which is convex: H for parts that are fixed, and each sum to 1."""
    uses = np.ones((data.shape[0], parts.shape[1]), np.float32)
    for _ in range(rounds):
        uses = _shared(data, parts, uses, parts[:0])
    return uses


def mapping(targets: Floats, sources: Floats, allowed: Floats | None = None, rounds: int = 60) -> Floats:
    """The non-negative M for which `targets` ≈ `sources` @ M, for small dense matrices. It is 0 where not `allowed`."""
    weights = np.ones((sources.shape[1], targets.shape[1]), np.float32) if allowed is None else allowed.copy()
    for _ in range(rounds):
        weights *= sources.T @ (targets / (sources @ weights + 1e-9)) / (sources.sum(axis=0)[:, None] + 1e-9)
        weights[weights < 1e-12] = 0
    return weights


def single_out(scenes: Floats, count: int, most: int = 500) -> Floats:
    """D5.3 3.7: at most `count` scenes (rows), after dropping those that are sums of others, ever more loosely.

    >>> single_out(np.float32([[1, 1, 0], [0, 1, 1], [1, 2, 1], [1, 1, 0]]), 2).tolist()
    [[0.0, 1.0, 1.0], [1.0, 1.0, 0.0]]
    """
    scenes = np.unique(scenes[scenes.any(axis=1)], axis=0)
    scenes = scenes[np.argsort(scenes.sum(axis=1), kind="stable")[:most]]
    threshold = 0.01 * float(scenes.sum(axis=1).mean())
    while len(scenes) > count:
        weights = mapping(scenes.T, scenes.T, 1 - np.eye(len(scenes), dtype=np.float32), 30)
        rebuilt, sizes = weights.T @ scenes + 1e-6, scenes.sum(axis=1)
        divergence = (scenes * np.log((scenes + 1e-9) / rebuilt) - scenes + rebuilt).sum(axis=1)
        dropped = np.zeros(len(scenes), bool)
        for scene in np.flatnonzero(divergence < threshold)[::-1]:
            # One that is made of a scene just dropped waits for the next round.
            free = weights[dropped, scene] @ sizes[dropped] < 0.1 * sizes[scene]
            dropped[scene] = free and len(scenes) - dropped.sum() > count
        scenes, threshold = scenes[~dropped], 1.3 * threshold
    return scenes
