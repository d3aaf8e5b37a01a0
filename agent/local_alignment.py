"""DP-ngrams (D2.2 2.2.1): the stretches that two sequences share, wherever they begin and end in either."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acorns.agent.numeric.jit import kernel
from acorns.protocols.speech import Floats

SUBSTITUTION, GAP = 1.1, -1.1  # s(a, b), and s(a, Ø) = s(Ø, b)
SEED, DIAGONAL, DOWN, ALONG = 0, 1, 2, 3  # the pointers of eq. 2.3
_TINY = 1e-30  # stands for a quality of zero, whose logarithm is not finite

type Scores = tuple[Floats, NDArray[np.int8], NDArray[np.int32]]


@dataclass(frozen=True)
class Alignment:
    """A shared stretch: cell n of its path pairs `rows[n]` with `columns[n]`."""

    quality: float  # the logarithm of q at its end
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]


@kernel
def _recur(seeds: Floats, matches: Floats, gaps: Floats, above: Floats, begun: NDArray[np.int32]) -> Scores:
    rows, columns = seeds.shape
    quality = np.empty((rows + 1, columns + 1), np.float32)
    quality[0, 1:], quality[:, 0] = above, -1e6
    origins = np.zeros((rows + 1, columns + 1), np.int32)
    origins[0, 1:] = begun
    pointers = np.empty((rows, columns), np.int8)
    for row in range(rows):
        for column in range(columns):
            best, pointer, origin = seeds[row, column], SEED, row * columns + column
            value = quality[row, column] + matches[row, column]
            if value > best:
                best, pointer, origin = value, DIAGONAL, origins[row, column]
            value = quality[row, column + 1] + gaps[row, column]
            if value > best:
                best, pointer, origin = value, DOWN, origins[row, column + 1]
            value = quality[row + 1, column] + gaps[row, column]
            if value > best:
                best, pointer, origin = value, ALONG, origins[row + 1, column]
            quality[row + 1, column + 1], origins[row + 1, column + 1], pointers[row, column] = best, origin, pointer
    return quality[1:, 1:], pointers, origins[1:, 1:]


def quality_scores(similarity: Floats, par: float = 0.0, before: Scores | None = None) -> Scores:
    """Eq. 2.2 and 2.3: for each cell log q, its pointer, and the flat index of the cell where its path began.

    `similarity` holds cosines. q grows exponentially, so it is kept as a logarithm. As printed it never leaves
    zero, so a path may begin anywhere with q = d. A substitution gains above the similarity `par` and loses below
    it: at 0, as printed, any two stretches of speech gain. No path crosses a cell whose similarity is -1.

    `before` is the result for the rows just above these. A path that began there has a negative index.
    """
    similarity = np.asarray(similarity, np.float32)
    relative = (similarity - np.float32(par)) / np.float32(1 - par)
    factors = similarity, 1 + SUBSTITUTION * relative, 1 + GAP * np.abs(similarity - 1)
    seeds, matches, gaps = (np.log(np.maximum(factor, _TINY), order="C") for factor in factors)
    if before is None:
        columns = similarity.shape[1]
        return _recur(seeds, matches, gaps, np.full(columns, -1e6, np.float32), np.zeros(columns, np.int32))
    return _recur(seeds, matches, gaps, before[0][-1].copy(), before[2][-1] - before[2].size)


@kernel
def _backtrack(pointers: NDArray[np.int8], row: int, column: int) -> NDArray[np.int64]:
    path = np.empty((2, row + column + 1), np.int64)
    at = row + column
    while True:
        path[0, at], path[1, at] = row, column
        pointer = pointers[row, column]
        if pointer == SEED:
            return path[:, at:]
        row, column, at = row - (pointer != ALONG), column - (pointer != DOWN), at - 1


def local_alignments(
    similarity: Floats, par: float = 0.0, least_quality: float = 0.0, shortest: int = 1, most: int = 8
) -> list[Alignment]:
    """The alignments whose log quality exceeds `least_quality`, best first (D2.2 2.2.1.4).

    Each spans at least `shortest` rows and columns. One that mostly shares both its rows and its
    columns with a better one is left out. Time and memory (25 bytes a cell) go with the size of the matrix. To match a
    sequence with itself, set the diagonal band and one triangle to -1.

    >>> first, second = np.eye(9)[[0, 1, 2, 3, 4]], np.eye(9)[[7, 8, 1, 2, 3, 6]]
    >>> [(a.rows.tolist(), a.columns.tolist()) for a in local_alignments(first @ second.T, par=0.5)]
    [([1, 2, 3], [2, 3, 4])]
    """
    if not similarity.size:
        return []
    quality, pointers, origins = quality_scores(similarity, par)
    rows, columns = np.nonzero(quality > least_quality)
    order = np.argsort(-quality[rows, columns], kind="stable")
    begun, peaks = np.unique(origins[rows, columns][order], return_index=True)
    ranked = np.argsort(peaks)
    ends = np.column_stack([rows, columns])[order[peaks[ranked]]]
    starts = np.column_stack(np.divmod(begun[ranked], similarity.shape[1]))
    free = (ends - starts + 1 >= shortest).all(axis=1)
    found: list[Alignment] = []
    while len(found) < most and free.any():
        best = int(free.argmax())
        row, column = ends[best].tolist()
        path = _backtrack(pointers, row, column)
        found.append(Alignment(float(quality[row, column]), path[0], path[1]))
        shared = np.minimum(ends, ends[best]) - np.maximum(starts, starts[best]) + 1
        free &= ~(2 * shared > np.minimum(ends - starts, ends[best] - starts[best])).all(axis=1)
    return found
