"""What tells a word from those that sound most like it: a weight for each value at each lag of its matrix."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.parts.frames import TIMBRE, Frames
from acorns.protocols.speech import Floats

SPECTRA = TIMBRE + 1  # values a frame: its timbre, and its level in tens of dB
SPECTRAL = 0.12  # brings their spread to that of the ear's values


def pattern_of(frames: Frames) -> Floats:
    """Of a saying's frame at each lag: its sounds, and how its spectra move. The ear plays down voices and rooms, and
    with them details that tell words apart."""
    spectra = np.column_stack([frames.timbre, frames.levels_db / 10])
    return np.column_stack([frames.sounds, np.float32(SPECTRAL) * (spectra - spectra.sum(axis=0) / len(spectra))])


class Contrast(NamedTuple):
    weights: NDArray[np.float16]  # for a pattern
    offset: float
    usual: float  # what it gives a saying of its word that it was not fitted to; 0 if there is only one
    commonness: float  # the likeness of its matrix to its best matches in background talk
    foils: frozenset[int]  # the episodes that it was told from

    def of(self, pattern: Floats) -> tuple[float, float]:
        """By the ear, and by the spectra. Together they are near 1 for its word, and near 0 for others."""
        each = (self.weights * pattern).sum(axis=0)
        return float(each[:-SPECTRA].sum()) + self.offset, float(each[-SPECTRA:].sum())


def to_arrays(contrasts: Sequence[Contrast], width: int) -> dict[str, NDArray[Any]]:
    weights = np.concatenate([np.zeros((0, width + SPECTRA), np.float16), *(c.weights for c in contrasts)])
    return {
        "contrasts": weights,
        "contrast_scales": np.array([(c.offset, c.usual, c.commonness) for c in contrasts]),
        "contrast_sizes": np.array([(len(c.weights), len(c.foils)) for c in contrasts], np.int64),
        "foils": np.array([episode for c in contrasts for episode in sorted(c.foils)], np.int64),
    }


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Iterator[Contrast]:
    weights, foils = arrays["contrasts"], iter(arrays["foils"].tolist())
    described = arrays["contrast_scales"].tolist(), arrays["contrast_sizes"].tolist()
    for (offset, usual, commonness), (lags, count) in zip(*described, strict=True):
        yield Contrast(weights[:lags], offset, usual, commonness, frozenset(islice(foils, count)))
        weights = weights[lags:]
