"""Concept Matrices as published (D2.2 2.5): counts of pairs of symbols at lags, normalised in three stages."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.protocols.speech import Floats

LAGS = tuple(range(1, 26))  # 10 to 250 ms


def pair_keys(symbols: NDArray[Any], lags: Sequence[int], size: int) -> NDArray[np.int64]:
    """For each frame, stream and lag, one number for (stream, lag, earlier label, label); -1 before the first label."""
    symbols = symbols.astype(np.int64)
    keys = np.full((*symbols.shape, len(lags)), -1, np.int64)
    for index, lag in enumerate(lags):
        table = np.arange(symbols.shape[1]) * len(lags) + index
        keys[lag:, :, index] = (table * size + symbols[: max(0, len(symbols) - lag)]) * size + symbols[lag:]
    return keys


def count_pairs(keys: NDArray[np.int64], weights: Floats) -> tuple[NDArray[np.int64], Floats]:
    """The distinct `pair_keys` in order, and how often each occurs. `weights` broadcasts against the keys."""
    seen = keys >= 0
    pairs, places = np.unique(keys[seen], return_inverse=True)
    return pairs, np.bincount(places, np.broadcast_to(weights, keys.shape)[seen]).astype(np.float32)


def places_in(known: NDArray[np.int64], keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Where each key is among the sorted ones that are known, and whether it is there at all."""
    places = np.searchsorted(known, keys).clip(0, max(0, len(known) - 1))
    return places, known[places] == keys if len(known) else np.zeros(keys.shape, bool)


class ConceptMatrices:
    """The activation matrices P for sequences of labels (frame by stream), kept only for the pairs seen."""

    def __init__(
        self,
        lessons: Iterable[tuple[NDArray[Any], Collection[str]]],
        size: int,
        lags: Sequence[int] = LAGS,
        stream_weights: Sequence[float] = (1.0,),
        frame_weights: Sequence[Floats] | None = None,
    ) -> None:
        """Eq. 2.6 to 2.8. `size` is the number of labels; `frame_weights` is the attention in each lesson."""
        self._size, self._lags, self._weights = size, lags, np.array(stream_weights, np.float32)
        heard: dict[str, list[tuple[NDArray[Any], Floats]]] = {}
        for index, (symbols, tags) in enumerate(lessons):
            for tag in tags:
                weights = frame_weights[index] if frame_weights else np.ones(len(symbols), np.float32)
                heard.setdefault(tag, []).append((symbols, weights))
        self.concepts = sorted(heard)
        keys, shares = [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
        for tag in self.concepts:
            seen = np.concatenate([pair_keys(symbols, lags, size) for symbols, _ in heard[tag]])
            pairs, counts = count_pairs(seen, np.concatenate([weights for _, weights in heard[tag]])[:, None, None])
            rows, tables = pairs // size, pairs // size**2
            share = counts / np.bincount(rows, counts)[rows] + counts / np.bincount(tables, counts)[tables]
            keys.append(pairs)
            shares.append(share.astype(np.float32))
        self._pairs = np.unique(np.concatenate(keys))
        places = np.concatenate([np.searchsorted(self._pairs, pairs).astype(np.int32) for pairs in keys])
        values, starts = np.concatenate(shares), np.cumsum([len(pairs) for pairs in keys])
        values /= np.bincount(places, values).astype(np.float32)[places]
        # Eq. 2.8 without its -1/N, which would fill the table.
        from scipy import sparse  # only these counted matrices need it, and it is large

        self._table = sparse.csc_array((values, places, starts), (len(self._pairs), len(self.concepts))).tocsr()

    @property
    def entries(self) -> int:
        """How many numbers are stored."""
        return int(self._table.nnz)

    def prune(self, least: float) -> None:
        """D2.2 2.5.4: forget where a concept has less than this share of a pair, as if it never had that pair."""
        self._table.data[self._table.data < least] = 0
        self._table.eliminate_zeros()

    def activations(self, symbols: NDArray[Any], both_ways: bool = False, only: slice = slice(None)) -> Floats:
        """Eq. 2.9 and 2.10: frame by concept, for all frames or `only` some. An unseen pair adds nothing."""
        keys = pair_keys(symbols, self._lags, self._size)
        if both_ways:
            ahead = np.full_like(keys, -1)
            for index, lag in enumerate(self._lags):
                ahead[: max(0, len(keys) - lag), :, index] = keys[lag:, :, index]
            keys = np.concatenate([keys, ahead], axis=2)
        rows, seen = places_in(self._pairs, keys[only])
        weights = seen * self._weights[:, None]
        starts = np.append(0, seen.sum(axis=(1, 2)).cumsum())
        from scipy import sparse

        heard = sparse.csr_array((weights[seen], rows[seen], starts), (len(rows), len(self._pairs)))
        chance = weights.sum(axis=(1, 2))[:, None] / max(1, len(self.concepts))
        return np.asarray((heard @ self._table).toarray() - chance, np.float32)


class SymbolLearner:
    """Concept Matrices for sequences of anything hashable: letters, notes, events.

    >>> learner = SymbolLearner(lags=(1, 2))
    >>> for text, tag in [("a red ball", "ball"), ("the ball fell", "ball"), ("a red car", "car"), ("my car", "car")]:
    ...     learner.learn(text, [tag])
    >>> learner.predict("your car")
    'car'
    """

    def __init__(self, lags: Sequence[int] = LAGS, prune: float = 0.0) -> None:
        if not lags or min(lags) < 1:
            raise ValueError("the lags must be 1 or more")
        self._lags, self._prune = lags, prune
        self._labels: dict[Hashable, int] = {}  # 0 is any symbol that was never taught
        self._lessons: list[tuple[NDArray[np.int64], set[str]]] = []
        self._matrices: ConceptMatrices | None = None

    def learn(self, symbols: Iterable[Hashable], tags: Collection[str]) -> None:
        labels = [self._labels.setdefault(symbol, len(self._labels) + 1) for symbol in symbols]
        self._lessons.append((np.array(labels, np.int64)[:, None], {tags} if isinstance(tags, str) else set(tags)))
        self._matrices = None

    @property
    def matrices(self) -> ConceptMatrices:
        if self._matrices is None:
            self._matrices = ConceptMatrices(self._lessons, len(self._labels) + 1, self._lags)
            self._matrices.prune(self._prune)
        return self._matrices

    def activations(self, symbols: Iterable[Hashable], both_ways: bool = True) -> dict[str, Floats]:
        """Each tag's row of the Association Response Table."""
        labels = np.array([self._labels.get(symbol, 0) for symbol in symbols], np.int64)[:, None]
        return dict(zip(self.matrices.concepts, self.matrices.activations(labels, both_ways).T, strict=True))

    def predict(self, symbols: Iterable[Hashable], shortest: int = 1, longest: int | None = None) -> str | None:
        """The tag with the highest sum over a stretch of such a length, if any has one above zero."""
        best, winner = 0.0, None
        for tag, curve in self.activations(symbols).items():
            sums = np.append(0, curve.cumsum())
            for length in range(min(shortest, len(curve)) or 1, min(longest or len(curve), len(curve)) + 1):
                if (total := float((sums[length:] - sums[:-length]).max())) > best:
                    best, winner = total, tag
        return winner
