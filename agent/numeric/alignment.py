"""Dynamic programming: lining up frames of speech with a template of a word."""

import numpy as np
from numpy.typing import NDArray

from acorns.agent.numeric.jit import kernel
from acorns.protocols.speech import Floats

STALL, SKIP, LEAP = 0.12, 0.06, 0.3  # the cost of moving 0, 2 or 3 frames on for one of the template's


@kernel
def quality_table(similarity: Floats, anchored: bool) -> tuple[Floats, NDArray[np.int8]]:
    """The best total for each row and column, and the step that led there (the DP-ngram recurrence, D2.2 2.2.1.3).

    Every row counts once. A path starts in the first row: in the first column if `anchored`, else anywhere.
    """
    rows, columns = similarity.shape
    quality = np.full((rows, columns + 3), -1e6, np.float32)
    steps = np.zeros((rows, columns), np.int8)
    for column in range(1 if anchored else columns):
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
def align(template: Floats, frames: Floats, first_end: int, last_end: int) -> tuple[float, NDArray[np.int64]]:
    """The mean similarity of the best match that ends in [first_end, last_end], and its frame for each row."""
    last_end = max(0, min(last_end, len(frames) - 1))
    first_end = max(0, min(first_end, last_end))
    offset = max(0, first_end - 2 * len(template))
    quality, steps = quality_table(similarities(template, frames[offset : last_end + 1]), False)
    column = first_end - offset + int(np.argmax(quality[-1, first_end - offset :]))
    return quality[-1, column] / len(template), backtrack(steps, column) + offset


@kernel
def pooled(frames: Floats, path: NDArray[np.int64], parts: int) -> Floats:
    """The frames along a path, averaged into `parts` equal stretches, between the three before and the two after it."""
    out = np.zeros((parts + 2, frames.shape[1]), np.float32)
    share = np.float32(parts / len(path))
    for row in range(len(path)):
        for value in range(frames.shape[1]):
            out[1 + row * parts // len(path), value] += share * frames[path[row], value]
    for frame in range(max(0, path[0] - 4), max(0, path[0] - 1)):
        for value in range(frames.shape[1]):
            out[0, value] += frames[frame, value] / 3
    for frame in range(path[-1] + 1, min(len(frames), path[-1] + 3)):
        for value in range(frames.shape[1]):
            out[-1, value] += frames[frame, value] / 2
    return out


@kernel
def likeness(templates: Floats, frames: Floats, path: NDArray[np.int64], worst: float) -> tuple[float, Floats]:
    """The similarity of the best template along a path; and that of the first template, row by row.

    A template's worst third decides the share `worst`, and its mean the rest.
    """
    rows, best = np.empty((len(templates), len(path)), np.float32), -1.0
    for number in range(len(templates)):
        for row in range(len(path)):
            total = np.float32(0)
            for value in range(frames.shape[1]):
                total += templates[number, row, value] * frames[path[row], value]
            rows[number, row] = total
        least = 1.0
        for third in range(3):
            start, end = (third * len(path) + 2) // 3, ((third + 1) * len(path) + 2) // 3
            least = min(least, rows[number, start:end].mean()) if end > start else least
        best = max(best, (1 - worst) * rows[number].mean() + worst * least)
    return best, rows[0]


def best_places(template: Floats, frames: Floats, count: int) -> list[tuple[float, tuple[int, int]]]:
    """The mean similarity, start and end of the best matches anywhere, each better than those that end beside it."""
    quality, steps = quality_table(template @ frames.T, False)
    ends = np.pad(quality[-1], 1, constant_values=-np.inf)
    peaks = np.flatnonzero((ends[1:-1] >= ends[:-2]) & (ends[1:-1] > ends[2:]))
    best = peaks[np.argsort(-quality[-1, peaks], kind="stable")[:count]].tolist()
    return [(float(quality[-1, end]) / len(template), (int(backtrack(steps, end)[0]), end + 1)) for end in best]


def follow(first: Floats, second: Floats) -> Floats:
    """How alike each frame of `first` is to `second`, when the two are lined up from their beginnings."""
    if not len(first) or not len(second):
        return np.zeros(len(first), np.float32)
    similarity = first @ second[: 2 * len(first)].T
    quality, steps = quality_table(similarity, True)
    return np.asarray(similarity[np.arange(len(first)), backtrack(steps, int(quality[-1].argmax()))])
