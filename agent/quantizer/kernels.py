"""SLVQ's inner loops. They are apart because numba is slow to load, and large."""

import numpy as np
from numpy.typing import NDArray

from acorns.agent.numeric.jit import kernel
from acorns.protocols.speech import Floats


@kernel
def distances_to(points: Floats, vector: Floats, out: Floats) -> None:
    """The squared distance from `vector` to each column of `points`."""
    for label in range(len(out)):
        out[label] = 0
    for value in range(len(vector)):
        coordinate = vector[value]
        for label in range(len(out)):
            out[label] += (points[value, label] - coordinate) ** 2


@kernel
def _least(bits: NDArray[np.int32]) -> int:
    """The index of the least of some positive floats, from their bits, which sort as they do. It has no branch."""
    least = np.int64(0x7FFF_FFFF_FFFF_FFFF)
    for index in range(len(bits)):
        least = np.minimum(least, np.int64(bits[index]) << 32 | index)
    return int(least & 0xFFFFFFFF)


@kernel
def nearest(points: Floats, frames: Floats) -> NDArray[np.uint8]:
    labels = np.empty(frames.shape[:2], np.uint8)
    squares = np.empty(points.shape[2], np.float32)
    bits = squares.view(np.int32)
    for stream in range(len(points)):
        for frame in range(len(frames)):
            distances_to(points[stream], frames[frame, stream], squares)
            labels[frame, stream] = _least(bits)
    return labels


@kernel
def adapt(
    points: Floats, counts: Floats, reach: Floats, frames: Floats, first_reach: float, most: int, eager: bool
) -> None:
    """Steps 1 and 2. `reach` is each radius as a squared distance.

    A full codebook lets a novel frame pass; if it is `eager`, that frame moves the nearest centroid.
    """
    squares = np.empty(points.shape[2], np.float32)
    bits = squares.view(np.int32)
    for stream in range(len(points)):
        for frame in range(len(frames)):
            vector = frames[frame, stream]
            distances_to(points[stream], vector, squares)
            label = _least(bits)
            inside = squares[label] <= reach[stream, label]
            inside |= eager and counts[stream].min() > 0
            if not inside:
                for other in range(len(squares)):
                    inside |= squares[other] <= reach[stream, other]
            if inside:
                count = min(counts[stream, label] + 1, most)
                counts[stream, label] = count
                for value in range(len(vector)):
                    points[stream, value, label] += (vector[value] - points[stream, value, label]) / count
            else:
                label = int(np.argmin(counts[stream]))
                if counts[stream, label] == 0:
                    counts[stream, label], reach[stream, label] = 1, first_reach
                    for value in range(len(vector)):
                        points[stream, value, label] = vector[value]
