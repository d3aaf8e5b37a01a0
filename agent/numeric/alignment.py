"""Dynamic programming: lining up frames of speech with a template of a word."""

import numpy as np
from numpy.typing import NDArray

from acorns.agent.numeric.jit import kernel
from acorns.protocols.speech import Floats

STALL, SKIP, LEAP = 0.12, 0.06, 0.3  # the cost of moving 0, 2 or 3 frames on for one of the template's


@kernel
def quality_table(similarity: Floats) -> tuple[Floats, NDArray[np.int8]]:
    """The best total for each row and column, and the step that led there (the DP-ngram recurrence, D2.2 2.2.1.3).

    Every row counts once. A path starts anywhere in the first row.
    """
    rows, columns = similarity.shape
    quality = np.full((rows, columns + 3), -1e6, np.float32)
    steps = np.zeros((rows, columns), np.int8)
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
    return quality[:, 3:], steps


@kernel
def backtrack(steps: NDArray[np.int8], column: int) -> NDArray[np.int64]:
    """The column in each row of the path that ends at this one."""
    path = np.empty(len(steps), np.int64)
    for row in range(len(steps) - 1, -1, -1):
        path[row] = column
        column -= steps[row, column]
    return path


@kernel
def similarities(first: Floats, second: Floats) -> Floats:
    """The inner product of every pair of rows."""
    table = np.empty((len(first), len(second)), np.float32)
    for row in range(len(first)):
        for column in range(len(second)):
            total = np.float32(0)
            for value in range(first.shape[1]):
                total += first[row, value] * second[column, value]
            table[row, column] = total
    return table


@kernel
def align(template: Floats, frames: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """The best match anywhere: for each row of the template, its similarity and its frame."""
    table = similarities(template, frames)
    quality, steps = quality_table(table)
    path = backtrack(steps, int(np.argmax(quality[-1])))
    along = np.empty(len(path), np.float32)
    for row in range(len(path)):
        along[row] = table[row, path[row]]
    return along, path


@kernel
def best_in_each(similarity: Floats, bounds: NDArray[np.int64], lengths: NDArray[np.int64], stride: int) -> Floats:
    """How well each stretch of rows is matched within each run of columns: start, length, run.

    Three columns that match nothing must lie before each run. A stretch that would end past the last row has -1.
    """
    rows, columns = similarity.shape
    best = np.full(((rows + stride - 1) // stride, len(lengths), len(bounds) - 1), -1, np.float32)
    stall, skip = np.float32(STALL), np.float32(SKIP)
    above, below = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
    for start in range(0, rows, stride):
        above[:], length = 0, 0
        for row in range(start, min(rows, start + lengths[-1])):
            here, two, one, none, out = similarity[row, 2:], above[:-2], above[1:-1], above[2:], below[2:]
            for column in range(columns - 2):
                out[column] = here[column] + max(one[column], max(none[column] - stall, two[column] - skip))
            above, below = below, above
            if row + 1 - start == lengths[length]:
                for run in range(len(bounds) - 1):
                    best[start // stride, length, run] = above[bounds[run] : bounds[run + 1]].max() / lengths[length]
                length += 1
    return best
