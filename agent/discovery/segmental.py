"""Segmental dynamic programming (D2.2 2.6.1): the best stretch that two sequences of units share.

>>> shared_stretch("xxteddyz", "oteddyooo", shortest=5)
SharedStretch(first=(2, 7), second=(1, 6), distance=0.0)
"""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.discovery.clustering import ALIKE, Pair, Span
from acorns.agent.discovery.dpngrams import WINDOW_SECONDS
from acorns.agent.discovery.stretches import frames_in
from acorns.agent.discovery.symbols import Codes, Symbols, encode
from acorns.agent.discovery.tape import Tape
from acorns.agent.discovery.units import Inventory
from acorns.agent.numeric.jit import kernel
from acorns.protocols.speech import Floats

WIDTH, SHORTEST, LONGEST = 3, 3, 12  # w, L_min and L_max, in units


class SharedStretch(NamedTuple):
    first: Span
    second: Span
    distance: float  # the mean along the path


@kernel
def _filtered(first: Codes, second: Codes, distances: Floats) -> Floats:
    """Steps 5 and 6. The report names no filter: here a cell is no nearer than its nearer diagonal neighbour."""
    table = np.empty((len(first), len(second)), np.float32)
    for row in range(len(first)):
        for column in range(len(second)):
            beside = np.float32(1)
            if row and column:
                beside = distances[first[row - 1], second[column - 1]]
            if row + 1 < len(first) and column + 1 < len(second):
                beside = min(beside, distances[first[row + 1], second[column + 1]])
            table[row, column] = max(distances[first[row], second[column]], beside)
    return table


@kernel
def _band_path(table: Floats, offset: int, width: int) -> Codes:
    """Step 7: DTW from one edge of the matrix to the other, within a band around the diagonal at `offset`."""
    top, left, reach = max(0, -offset), max(0, offset), width // 2
    length = min(table.shape[0] - top, table.shape[1] - left)
    totals = np.full((length + 1, 2 * reach + 3), 1e9)  # by row, and by place across the band
    totals[0, reach + 1] = 0
    for row in range(length):
        for column in range(max(0, row - reach), min(length, row + reach + 1)):
            across = column - row + reach + 1
            before = min(totals[row, across], totals[row, across + 1], totals[row + 1, across - 1])
            totals[row + 1, across] = before + table[top + row, left + column]
    path, count, row, column = np.empty((2 * length, 2), np.int64), 0, length - 1, length - 1
    while row >= 0:
        path[count, 0], path[count, 1] = top + row, left + column
        count, across = count + 1, column - row + reach + 1
        both, up, back = totals[row, across], totals[row, across + 1], totals[row + 1, across - 1]
        if both <= min(up, back):
            row, column = row - 1, column - 1
        elif up <= back:
            row -= 1
        else:
            column -= 1
    return path[:count][::-1]


@kernel
def _best(table: Floats, width: int, shortest: int, longest: int) -> tuple[float, int, int, int, int]:
    """Steps 7 and 8. Distances are means, or the shortest band and sub-path would always win; ties go to the longer."""
    best, best_length = (1e9, 0, 0, 0, 0), 0
    for offset in range(shortest - table.shape[0], table.shape[1] - shortest + 1, max(1, width // 2)):
        path = _band_path(table, offset, width)
        for start in range(len(path)):
            total = 0.0
            for stop in range(start, min(len(path), start + longest)):
                total += table[path[stop, 0], path[stop, 1]]
                length = min(path[stop, 0] - path[start, 0], path[stop, 1] - path[start, 1]) + 1
                mean = total / (stop - start + 1)
                if length >= shortest and mean < best[0] + (1e-6 if length > best_length else -1e-6):
                    best = (mean, path[start, 0], path[stop, 0] + 1, path[start, 1], path[stop, 1] + 1)
                    best_length = length
    return best


def _shared(
    first: Codes, second: Codes, distances: Floats, width: int, shortest: int, longest: int
) -> SharedStretch | None:
    if min(len(first), len(second)) < shortest:
        return None
    distance, top, bottom, left, right = _best(_filtered(first, second, distances), width, shortest, longest)
    return SharedStretch((top, bottom), (left, right), distance) if bottom else None


def shared_stretch(
    first: Symbols,
    second: Symbols,
    distance: Callable[[Hashable, Hashable], float] = lambda a, b: a != b,
    width: int = WIDTH,
    shortest: int = SHORTEST,
    longest: int = LONGEST,
) -> SharedStretch | None:
    """The nearest pair of sub-sequences, by a distance from 0 to about 1. None if a sequence is too short."""
    (rows, columns), alphabet = encode([first, second])
    distances = np.array([[distance(a, b) for b in alphabet] for a in alphabet], np.float32)
    return _shared(rows, columns, distances, max(1, width), max(1, shortest), longest)


def segmental_dp(tape: Tape, new: int, explained: NDArray[np.bool_]) -> Iterator[Pair]:
    """Step 9, the library. With no tags to pair them by, each new stretch meets those in the window before it."""
    speech = [tape.frames[start:end] for start, end in zip(tape.starts, tape.ends, strict=True)]
    inventory = Inventory(speech)
    units = [inventory.units(frames) for frames in speech]
    edges = [(start + some.edges).tolist() for start, some in zip(tape.starts, units, strict=True)]
    oldest = np.searchsorted(tape.starts, tape.starts - frames_in(WINDOW_SECONDS, tape.stretches[0].hop))
    for one in range(new, len(units)):
        for other in range(oldest[one], one):
            found = _shared(units[one].labels, units[other].labels, inventory.distances, WIDTH, SHORTEST, LONGEST)
            if found and found.distance < 1 - ALIKE:
                (top, bottom), (left, right) = found.first, found.second
                first, second = (edges[one][top], edges[one][bottom]), (edges[other][left], edges[other][right])
                yield Pair(first, second, 1 - found.distance)
