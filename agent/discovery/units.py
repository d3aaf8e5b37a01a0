"""Speech as phone-like symbols: blind segments, labelled by an SLVQ codebook of their own (D2.2 2.6.1.1, 1 to 4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acorns.agent.discovery.symbols import Codes
from acorns.agent.hearing.segments import boundaries
from acorns.agent.parts.frames import unit
from acorns.agent.quantizer.slvq import Clustering
from acorns.protocols.speech import Floats

LABELS = 128
RADII = (0.3, 0.25, 0.35)  # the first, the least and the most, as one minus the correlation
SLEEP_SEGMENTS = 1000


@dataclass(frozen=True)
class Units:
    labels: Codes
    edges: Codes  # the frame at which each begins, and the end of the last


def _segments(frames: Floats) -> tuple[Floats, Codes]:
    begins = boundaries(frames * np.float32(np.sqrt(frames.shape[1])))
    begins[0] = True
    starts = np.flatnonzero(begins)
    return unit(np.add.reduceat(frames, starts)), np.append(starts, len(frames))


class Inventory:
    """The kinds of unit in some speech, given as the frames of each stretch."""

    def __init__(self, speech: Sequence[Floats]) -> None:
        self._settings = Clustering(1, speech[0].shape[1], LABELS, "correlation", *RADII, SLEEP_SEGMENTS)
        self._shared = np.concatenate(speech).mean(axis=0)
        self._codebook = self._settings.fit(_segments(frames - self._shared)[0] for frames in speech)
        centroids = unit(self._codebook.centroids[0])
        self.distances: Floats = 1 - centroids @ centroids.T

    def units(self, frames: Floats) -> Units:
        vectors, edges = _segments(frames - self._shared)
        return Units(self._settings.label(self._codebook, vectors)[:, 0].astype(np.int64), edges)
