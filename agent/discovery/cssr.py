"""Causal state splitting reconstruction (D2.2 2.3.2), also with resolution and incomplete determinisation (2.3.5).

>>> automaton = cssr(["abc" * 100], history=2)
>>> automaton.states, sorted((t.symbol, t.probability) for t in automaton.transitions)
(3, [('a', 1.0), ('b', 1.0), ('c', 1.0)])
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from acorns.agent.discovery.symbols import Codes, Location, Pattern, Symbols, encode
from acorns.agent.numeric.jit import kernel
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import Floats

PAUSE = None
"""The symbol that stands between two sequences."""
RESOLUTION, MAX_ENTROPY = 0.2, 0.5  # settings that ignore a few percent of noise
MAX_CELLS = 50_000_000  # histories of one length, times symbols


class Transition(NamedTuple):
    source: int
    symbol: Hashable
    target: int
    probability: float


@dataclass(frozen=True)
class Automaton:
    """The recurrent states, numbered from the most visited."""

    states: int
    precausal: int  # the recurrent states before determinisation
    transitions: list[Transition]
    expected: list[Floats]  # for each symbol of each sequence: its probability in the state before it

    def graphviz(self) -> str:
        lines = ["digraph automaton {", "  rankdir=LR;", "  node [shape=circle];"]
        for source, symbol, target, probability in self.transitions:
            text = (
                "pause" if symbol is PAUSE else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(symbol))
            )
            text = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
            lines.append(f'  {source} -> {target} [label="{text} | {probability:.3g}"];')
        return "\n".join([*lines, "}", ""])

    def runs(self, sequences: Sequence[Symbols], least: float = 0.5) -> dict[Pattern, list[Location]]:
        """The sequences that it was made from, cut before each symbol that it gives less than this probability."""
        found = defaultdict(list)
        for number, (sequence, expected) in enumerate(zip(sequences, self.expected, strict=True)):
            for first, end in pairwise([0, *(np.flatnonzero(expected[1:] < least) + 1).tolist(), len(sequence)]):
                if end - first > 1:
                    found[tuple(sequence[first:end])].append(Location(number, first, end))
        return dict(found)


@kernel
def _misfit(seen: Floats, state: NDArray[np.float64], resolution: float, limits: NDArray[np.float64]) -> float:
    """The two-sample likelihood-ratio chi-squared, over its critical value: above 1, the two differ.

    With a resolution, `seen` is first moved that far towards the state, in total variation.
    """
    few, many, distance = seen.sum(), state.sum(), 0.0
    for symbol in range(len(seen)):
        distance += abs(seen[symbol] / few - state[symbol] / many) / 2
    if distance <= resolution:
        return distance - resolution
    statistic, cells = 0.0, 0
    for symbol in range(len(seen)):
        own = seen[symbol] + resolution / distance * (state[symbol] * few / many - seen[symbol])
        pooled = (own + state[symbol]) / (few + many)
        cells += pooled > 0
        if own > 0:
            statistic += 2 * own * np.log(own / few / pooled)
        if state[symbol] > 0:
            statistic += 2 * state[symbol] * np.log(state[symbol] / many / pooled)
    return float(statistic / limits[cells - 1])


@kernel
def _homogenise(
    counts: Floats,
    inherited: Codes,
    states: NDArray[np.float64],
    used: int,
    resolution: float,
    limits: NDArray[np.float64],
) -> tuple[Codes, int]:
    """Each history stays in its parent's state, or joins the state that fits best, or founds one."""
    placed = inherited.copy()
    for history in np.argsort(-counts.sum(axis=1), kind="mergesort"):
        if _misfit(counts[history], states[inherited[history]], resolution, limits) > 1:
            least, placed[history] = 1.0, used
            for state in range(used):
                misfit = _misfit(counts[history], states[state], resolution, limits)
                if misfit <= least:
                    least, placed[history] = misfit, state
            used += placed[history] == used
        states[placed[history]] += counts[history]
    return placed, used


def _tally(keys: Codes, weights: NDArray[np.float64]) -> tuple[Codes, Codes, NDArray[np.float64]]:
    """The distinct keys, each key's index among them, and their summed weights."""
    distinct, index = np.unique(keys, return_inverse=True)
    return distinct, index, np.bincount(index, weights, len(distinct)).astype(np.float64)


def _heaviest(owners: Codes, weights: NDArray[np.float64], size: int) -> Codes:
    """For each owner, the index of its heaviest item, or -1."""
    order = np.lexsort((-weights, owners))
    present, first = np.unique(owners[order], return_index=True)
    best = np.full(size, -1)
    best[present] = order[first]
    return best


@dataclass
class _Graph:
    """Which history follows which, on which symbol, and how often."""

    sources: Codes
    symbols: Codes
    targets: Codes
    counts: NDArray[np.float64]
    alphabet: int

    def recurrent(self, state: Codes) -> _Graph:
        """Without the transient states: all but the busiest set of states that lead to each other."""
        size, sources, targets = int(state.max()) + 1, state[self.sources], state[self.targets]
        part = connected_components(sparse.csr_array((self.counts, (sources, targets)), (size, size)), True, "strong")[
            1
        ]
        inside = part[sources] == part[targets]
        inside &= part[sources] == np.bincount(part[sources], self.counts * inside, size).argmax()
        return _Graph(
            self.sources[inside], self.symbols[inside], self.targets[inside], self.counts[inside], self.alphabet
        )

    def determinised(self, state: Codes, max_entropy: float) -> Codes:
        """Splits the most uncertain states until H(next state | state, symbol) is at most `max_entropy` bits."""
        while True:
            size = int(state.max()) + 1
            exits, exit_of, totals = _tally(state[self.sources] * self.alphabet + self.symbols, self.counts)
            ways, way_of, weights = _tally(exit_of * size + state[self.targets], self.counts)
            bits = np.bincount(ways // size, weights * np.log2(totals[ways // size] / weights), len(exits))
            owners = exits // self.alphabet
            doubt = np.bincount(owners, bits, size)
            if (excess := doubt.sum() - max_entropy * totals.sum()) < 1e-6:
                return state
            ranked = np.argsort(-doubt, kind="stable")
            uncertain = ranked[: np.searchsorted(doubt[ranked].cumsum(), excess - 1e-6) + 1]
            # The worst symbol parts the histories. Those that take its commonest way, or never show it, stay.
            worst = _heaviest(owners, bits.astype(np.float64), size)[uncertain]
            leaving = np.isin(exit_of, worst) & (way_of != _heaviest(ways // size, weights, len(exits))[exit_of])
            state = state.copy()
            state[self.sources[leaving]] = size + np.unique(way_of[leaving], return_inverse=True)[1]


def cssr(
    sequences: Sequence[Symbols], history: int = 4, alpha: float = 0.001, resolution: float = 0, max_entropy: float = 0
) -> Automaton:
    """The causal states of the process that made the sequences, judged on histories of up to `history` symbols.

    `alpha` is the level of the test. Predictions within `resolution` of each other, in total variation, count as
    one, and the next state may stay uncertain by `max_entropy` bits. With both at 0 this is plain CSSR.
    """
    if history < 1 or not 0 < alpha < 1 or not 0 <= resolution < 1 or max_entropy < 0:
        raise AcornsError("history must be at least 1, alpha and resolution from 0 to 1, and max_entropy not negative")
    (stream,), alphabet = encode([[symbol for sequence in sequences for symbol in (*sequence, PAUSE)][:-1]])
    size, ends = len(alphabet), np.cumsum([len(sequence) + 1 for sequence in sequences])
    expected = np.zeros(len(stream) + 1, np.float32)
    per_sequence = [expected[end - 1 - len(sequence) : end - 1] for sequence, end in zip(sequences, ends, strict=True)]
    if len(stream) < history + 2:
        return Automaton(0, 0, [], per_sequence)
    following = stream[history:]
    (short, short_state), (long, long_state) = _precausal(stream, history, size, alpha, resolution)

    # A history one short of the longest, and a symbol, make a longest one: no symbol is lost, so these transitions
    # are exact. A longest history goes with its parent, or else with the commonest short history of its state.
    parent = np.zeros(len(long_state), np.int64)
    parent[long] = short
    states = int(max(short_state.max(), long_state.max())) + 1
    deputy = _heaviest(short_state, np.bincount(short).astype(np.float64), states)
    node = np.where(short_state[parent] == long_state, parent, deputy[long_state])
    orphan = node < 0  # its state has no short history, so it must speak for itself
    node[orphan] = len(short_state) + np.flatnonzero(orphan)
    state, visited = np.concatenate([short_state, long_state]), node[long]
    alone = np.flatnonzero(orphan[long[:-1]])
    sources = np.concatenate([short[:-1], visited[alone]])
    at = np.concatenate([np.arange(len(long) - 1), alone])
    exits, exit_of, counts = _tally(sources * size + following[at], np.ones(len(at)))
    ways, _, weights = _tally(exit_of * len(state) + visited[at + 1], np.ones(len(at)))
    targets = ways[_heaviest(ways // len(state), weights, len(exits))] % len(state)  # one each, unless pooled
    graph = _Graph(exits // size, exits % size, targets, counts, size)

    graph = graph.recurrent(state)
    if not len(graph.counts):
        return Automaton(0, 0, [], per_sequence)
    precausal = len(np.unique(state[graph.sources]))
    state = graph.determinised(state, max_entropy)
    graph = graph.recurrent(state)

    kept, source_of, visits = _tally(state[graph.sources], graph.counts)
    rank = np.argsort(np.argsort(-visits, kind="stable"))
    target_of = np.searchsorted(kept, state[graph.targets])
    keys, _, weights = _tally((rank[source_of] * size + graph.symbols) * len(kept) + rank[target_of], graph.counts)
    shares = weights / np.sort(visits)[::-1][keys // (size * len(kept))]
    transitions = [
        Transition(key // (size * len(kept)), alphabet[key // len(kept) % size], key % len(kept), share)
        for key, share in zip(keys.tolist(), shares.tolist(), strict=True)
    ]
    before = state[visited]
    _, exit_of, taken = _tally(before * size + following, np.ones(len(before)))
    expected[history:-1] = taken[exit_of] / np.bincount(before)[before]
    return Automaton(len(kept), precausal, transitions, per_sequence)


def _precausal(stream: Codes, history: int, size: int, alpha: float, resolution: float) -> list[tuple[Codes, Codes]]:
    """Parsing and homogenisation. For the two longest lengths: each position's history, and each history's state."""
    following = stream[history:]
    limits = special.chdtri(np.maximum(1, np.arange(size)), alpha)
    states, used = np.bincount(following, minlength=size).astype(np.float64)[None], 1
    levels = [(np.zeros(len(following), np.int64), np.zeros(1, np.int64))]
    pooled = np.zeros(len(following), np.bool_)
    for length in range(1, history + 1):
        shorter, shorter_state = levels[-1]
        oldest = stream[history - length : -length]
        if resolution:
            # A history seen fewer than 1 / resolution ** 2 times cannot be resolved: it is pooled with its siblings.
            _, histories, seen = np.unique(shorter * size + oldest, return_inverse=True, return_counts=True)
            pooled |= seen[histories] * resolution**2 < 1
        keys, histories = np.unique(shorter * (size + 1) + np.where(pooled, size, oldest), return_inverse=True)
        if len(keys) * size > MAX_CELLS:
            raise AcornsError(f"{len(keys)} histories of {length} symbols are too many for CSSR; use a shorter history")
        counts = np.zeros((len(keys), size), np.float32)
        np.add.at(counts, (histories, following), 1)
        room = np.zeros((used + len(keys), size))  # untouched rows take no memory
        room[:used], states = states[:used], room
        placed, used = _homogenise(counts, shorter_state[keys // (size + 1)], states, used, float(resolution), limits)
        levels = [levels[-1], (histories, placed)]
    return levels
