"""Dynamic programming: lining up frames of speech with a template of a word."""

import numpy as np
from numpy.typing import NDArray

from acorns.agent.numeric.jit import kernel
from acorns.agent.numeric.linked import linked_kernel
from acorns.protocols.speech import Floats

STALL, SKIP, LEAP = 0.12, 0.06, 0.3  # the cost of moving 0, 2 or 3 frames on for one of the template's


def _tables(rows: int, columns: int) -> tuple[Floats, NDArray[np.int8]]:
    """For `_fill`: the qualities, after three columns that no path may use, and the steps."""
    return np.full((rows, columns + 3), -1e6, np.float32), np.zeros((rows, columns), np.int8)


@linked_kernel
def _fill(similarity: Floats, quality: Floats, steps: NDArray[np.int8]) -> None:
    rows, columns = similarity.shape
    for column in range(columns):
        quality[0, column + 3] = similarity[0, column]
    for row in range(1, rows):
        above = quality[row - 1]
        for column in range(columns):
            best, step = above[column + 2], 1
            if above[column + 3] - STALL > best:
                best, step = above[column + 3] - STALL, 0
            if above[column + 1] - SKIP > best:
                best, step = above[column + 1] - SKIP, 2
            if above[column] - LEAP > best:
                best, step = above[column] - LEAP, 3
            quality[row, column + 3] = best + similarity[row, column]
            steps[row, column] = step


def quality_table(similarity: Floats) -> tuple[Floats, NDArray[np.int8]]:
    """The best total for each row and column, and the step that led there (the DP-ngram recurrence, D2.2 2.2.1.3).

    Every row counts once. A path starts anywhere in the first row.
    """
    quality, steps = _tables(*similarity.shape)
    _fill(similarity, quality, steps)
    return quality[:, 3:], steps


@kernel
def backtrack(steps: NDArray[np.int8], column: int, path: NDArray[np.int64]) -> NDArray[np.int64]:
    """Fills `path` with the column in each row of the path that ends at this one."""
    for row in range(len(steps) - 1, -1, -1):
        path[row] = column
        column -= steps[row, column]
    return path


@linked_kernel
def _align(table: Floats, quality: Floats, steps: NDArray[np.int8], along: Floats, path: NDArray[np.int64]) -> None:
    _fill(table, quality, steps)
    backtrack(steps, int(np.argmax(quality[-1, 3:])), path)
    for row in range(len(path)):
        along[row] = table[row, path[row]]


def align(template: Floats, frames: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """The best match anywhere: for each row of the template, its similarity and its frame."""
    table = np.asarray(template @ frames.T, np.float32)
    along, path = np.empty(len(table), np.float32), np.empty(len(table), np.int64)
    _align(table, *_tables(*table.shape), along, path)
    return along, path


@linked_kernel
def _best_in_each(
    similarity: Floats, bounds: NDArray[np.int64], lengths: NDArray[np.int64], stride: int,
    above: Floats, below: Floats, best: Floats,
) -> None:  # fmt: skip
    rows, columns = similarity.shape
    stall, skip = np.float32(STALL), np.float32(SKIP)
    for start in range(0, rows, stride):
        above[:], length = 0, 0
        for row in range(start, min(rows, start + lengths[-1])):
            here, two, one, none, out = similarity[row, 2:], above[:-2], above[1:-1], above[2:], below[2:]
            for column in range(columns - 2):
                out[column] = here[column] + max(one[column], max(none[column] - stall, two[column] - skip))
            above, below = below, above
            if row + 1 - start == lengths[length]:
                for run in range(len(bounds) - 1):
                    most = above[bounds[run]]
                    for total in above[bounds[run] : bounds[run + 1]]:
                        most = max(most, total)
                    best[start // stride, length, run] = most / lengths[length]
                length += 1


def best_in_each(similarity: Floats, bounds: NDArray[np.int64], lengths: NDArray[np.int64], stride: int) -> Floats:
    """How well each stretch of rows is matched within each run of columns: start, length, run.

    Three columns that match nothing must lie before each run. A stretch that would end past the last row has -1.
    """
    rows, columns = similarity.shape
    best = np.full(((rows + stride - 1) // stride, len(lengths), len(bounds) - 1), -1, np.float32)
    above, below = np.zeros((2, columns), np.float32)
    _best_in_each(similarity, bounds, lengths, stride, above, below, best)
    return best
