"""Blind segmentation into phone-like units (D2.2 1.6.2 and 2.4.2), which the report only outlines."""

import numpy as np
from numpy.typing import NDArray

from acorns.protocols.speech import Floats

REACH = 10  # frames: a frame's segment is cut off this far from it, which bounds the delay
CONTEXT = REACH + 5  # frames on each side that a frame's segment depends on
LEAST_CHANGE = 0.3  # root mean square, in deviations of a normalised feature


def shifted(frames: Floats, by: int) -> Floats:
    """Each frame's neighbour `by` frames later, or the frame at that end."""
    return frames.take(np.arange(by, len(frames) + by), axis=0, mode="clip")


def boundaries(statics: Floats) -> NDArray[np.bool_]:
    """Whether a segment begins at each frame: there the spectrum changes much, and more than within two frames."""
    step = (statics + shifted(statics, 1) - shifted(statics, -1) - shifted(statics, -2)) / 2
    change = np.sqrt(np.square(step).mean(axis=1))
    earlier, later = (np.maximum(shifted(change, way), shifted(change, 2 * way)) for way in (-1, 1))
    return np.asarray((change > LEAST_CHANGE) & (change > earlier) & (change >= later))


def held(frames: Floats, statics: int) -> Floats:
    """Each frame replaced by its segment: the first `statics` values from its middle half, the rest from its onset."""
    at, begins = np.arange(len(frames)), boundaries(frames[:, :statics])
    first = np.maximum(np.maximum.accumulate(np.where(begins, at, 0)), at - REACH)
    following = np.append(np.where(begins, at, len(frames))[1:], len(frames))
    end = np.minimum(np.minimum.accumulate(following[::-1])[::-1], at + REACH)
    margin = (end - first) // 4
    sums = np.concatenate([np.zeros((1, statics)), frames[:, :statics].cumsum(axis=0, dtype=np.float64)])
    middle = (sums[end - margin] - sums[first + margin]) / (end - first - 2 * margin)[:, None]
    return np.column_stack([middle, frames[first, statics:]]).astype(np.float32)


def segment_vectors(frames: Floats, statics: int) -> Floats:
    """One vector for each segment of an utterance."""
    begins = boundaries(frames[:, :statics])
    begins[:1] = True
    return held(frames, statics)[begins]
