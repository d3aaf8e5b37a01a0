"""SLVQ's inner loops."""

import numpy as np
from numpy.typing import NDArray

from acorns.agent.numeric.jit import kernel
from acorns.agent.numeric.linked import linked_kernel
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


@linked_kernel
def nearest(points: Floats, frames: Floats, squares: Floats, labels: NDArray[np.uint8]) -> None:
    """Fills `labels`. Here and below, `squares` is room for a distance to each label."""
    bits = squares.view(np.int32)
    for stream in range(len(points)):
        for frame in range(len(frames)):
            distances_to(points[stream], frames[frame, stream], squares)
            labels[frame, stream] = _least(bits)


@linked_kernel
def adapt(
    points: Floats, counts: Floats, reach: Floats, frames: Floats, squares: Floats,
    first_reach: float, most: int, eager: bool,
) -> None:  # fmt: skip
    """Steps 1 and 2. `reach` is each radius as a squared distance.

    A full codebook lets a novel frame pass; if it is `eager`, that frame moves the nearest centroid.
    """
    bits = squares.view(np.int32)
    for stream in range(len(points)):
        for frame in range(len(frames)):
            vector = frames[frame, stream]
            distances_to(points[stream], vector, squares)
            label = _least(bits)
            rarest = _least(counts[stream].view(np.int32))
            inside = squares[label] <= reach[stream, label]
            inside |= eager and counts[stream, rarest] > 0
            if not inside:
                for other in range(len(squares)):
                    inside |= squares[other] <= reach[stream, other]
            if inside:
                count = min(counts[stream, label] + 1, most)
                counts[stream, label] = count
                for value in range(len(vector)):
                    points[stream, value, label] += (vector[value] - points[stream, value, label]) / count
            else:
                label = rarest
                if counts[stream, label] == 0:
                    counts[stream, label], reach[stream, label] = 1, first_reach
                    for value in range(len(vector)):
                        points[stream, value, label] = vector[value]
