"""Incremental acoustic DP-ngrams (D2.2 2.2.2.2): each stretch is aligned with a window of the speech before it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from acorns.agent.discovery.clustering import ALIKE, Pair
from acorns.agent.discovery.stretches import LONGEST_SECONDS, SHORTEST_SECONDS, frames_in
from acorns.agent.discovery.tape import Tape
from acorns.agent.local_alignment import local_alignments

WINDOW_SECONDS = 150.0
ROWS_SECONDS = 6.0  # of a long stretch that are aligned at once
LEAST_QUALITY = 1.0


def dp_ngrams(tape: Tape, new: int, explained: NDArray[np.bool_]) -> Iterator[Pair]:
    """The local alignments of the tape's stretches from number `new` on, outside what is `explained`."""
    hop = tape.stretches[0].hop
    shortest, longest = frames_in(SHORTEST_SECONDS, hop), frames_in(LONGEST_SECONDS, hop)
    step, window = frames_in(ROWS_SECONDS, hop), frames_in(WINDOW_SECONDS, hop)
    shut = explained | tape.walls
    kept = np.flatnonzero(~shut | ~np.roll(shut, 1))  # one frame of each shut run stays, as a wall
    frames, shut = tape.frames[kept], shut[kept]
    for start, stop in zip(*np.searchsorted(kept, [tape.starts[new:], tape.ends[new:]]).tolist(), strict=True):
        for top in range(start, stop - shortest + 1, step - longest // 2):
            bottom = min(top + step, stop)
            left = max(0, bottom - window)
            similarity = frames[top:bottom] @ frames[left:bottom].T
            similarity[shut[top:bottom]] = similarity[:, shut[left:bottom]] = -1
            recent = similarity[:, max(0, top - left - shortest) :]
            recent[np.triu(np.ones(recent.shape, np.bool_), recent.shape[1] - len(recent) - shortest)] = -1
            for found in local_alignments(similarity, ALIKE, LEAST_QUALITY, shortest, most=bottom - top):
                if len(found.rows) <= 2 * longest:
                    rows, columns = kept[top + found.rows[[0, -1]]], kept[left + found.columns[[0, -1]]]
                    likeness = float(similarity[found.rows, found.columns].mean())
                    yield Pair((rows[0], rows[1] + 1), (columns[0], columns[1] + 1), likeness)
