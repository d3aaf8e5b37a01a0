"""Multigrams (D2.2 2.1): symbols explained as a chain of small HMMs, which are pruned until the set is stable.

>>> import random
>>> stream = "".join(random.Random(0).choices(["ball", "cup", "teddy"], k=300))
>>> sorted("".join(found.symbols) for found in multigrams([stream], threshold=0.05))
['ball', 'cup', 'teddy']
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acorns.agent.discovery.ngrams import primitives
from acorns.agent.discovery.symbols import Codes, Location, Pattern, Symbols, encode
from acorns.agent.numeric.jit import kernel
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import Floats

INSERT, NEXT, SKIP = 0, 1, 2  # from a state: to its dummy state, to the next state, and to the one after
FIRST_MOVES = (0.1, 0.8, 0.1)
FIRST_MATCH = 0.5
PRIOR_WEIGHT = 4.0  # the first probabilities count as this many observations
LONGEST = 15  # a path's moves must fit in one integer
MAX_MODELS = 3000
MAX_ROUNDS = 40
_NEVER = -1e18


@dataclass(frozen=True)
class Multigram:
    symbols: Pattern  # its likeliest output
    probability: float  # its occurrences for each symbol of the input
    places: list[Location]


@kernel
def _parse(
    symbols: Codes, bounds: Codes, priors: Floats, emissions: Floats, moves: Floats, flat: float
) -> tuple[Codes, Codes]:
    """Viterbi over a loop of models, in logarithms. For each position: the best model that ends there, and its path.

    A path is a leading 1 and then two bits a symbol, so memory does not grow with the number of states.
    """
    states = bounds[-1]
    score, dummy = np.full(states, _NEVER), np.full(states, _NEVER)
    path, dummy_path = np.zeros(states, np.int64), np.zeros(states, np.int64)
    winners, paths = np.full(len(symbols), -1), np.zeros(len(symbols), np.int64)
    before = 0.0
    for at in range(len(symbols)):
        best: float = before + 2 * flat + float(priors.min())  # a symbol that no model explains
        for model in range(len(priors)):
            first, last = bounds[model], bounds[model + 1] - 1
            for state in range(last, first - 1, -1):
                dummy[state] = score[state] + moves[state, INSERT] + flat
                dummy_path[state] = path[state] * 4 + INSERT
                value, way = before + priors[model], 4 + NEXT
                if state > first:
                    value, way = score[state - 1] + moves[state - 1, NEXT], path[state - 1] * 4 + NEXT
                    if dummy[state - 1] > value:
                        value, way = dummy[state - 1], dummy_path[state - 1] * 4 + NEXT
                if state > first + 1 and score[state - 2] + moves[state - 2, SKIP] > value:
                    value, way = score[state - 2] + moves[state - 2, SKIP], path[state - 2] * 4 + SKIP
                score[state], path[state] = value + emissions[symbols[at], state], way
            if score[last] > best:
                best, winners[at], paths[at] = float(score[last]), model, path[last]
            if last > first and score[last - 1] + moves[last - 1, SKIP] > best:
                best, winners[at], paths[at] = float(score[last - 1] + moves[last - 1, SKIP]), model, path[last - 1]
        before = best
    return winners, paths


@kernel
def _count(symbols: Codes, winners: Codes, paths: Codes, bounds: Codes, emitted: Floats, moved: Floats) -> Codes:
    """Adds the best parse to the counts, and returns its model, first and end for each piece."""
    pieces, count, end = np.empty((len(symbols), 3), np.int64), 0, len(symbols)
    while end:
        model, path, length = winners[end - 1], paths[end - 1], 1
        if model >= 0:
            while path >> (2 * length) > 1:
                length += 1
            state, inserted = bounds[model] - 1, False
            for step in range(length):
                move = (path >> (2 * (length - 1 - step))) & 3
                if step and not inserted:
                    moved[state, move] += 1
                state, inserted = state + move, move == INSERT
                if not inserted:
                    emitted[symbols[end - length + step], state] += 1
            if state < bounds[model + 1] - 1:
                moved[state, SKIP] += 1
            pieces[count, 0], pieces[count, 1], pieces[count, 2] = model, end - length, end
            count += 1
        end -= length
    return pieces[:count][::-1]


@dataclass
class _Model:
    spelling: tuple[int, ...]
    probability: float
    emitted: Floats  # counts: symbol by state
    moved: Floats  # state by move
    places: list[Location]

    @classmethod
    def of(cls, spelling: tuple[int, ...], probability: float, alphabet: int) -> _Model:
        states = len(spelling)
        return cls(spelling, probability, np.zeros((alphabet, states), "f"), np.zeros((states, 3), "f"), [])

    def likeliest(self) -> tuple[int, ...]:
        states, state = [], 0
        while state < len(self.spelling):
            states.append(state)
            state += SKIP if self.moved[state, SKIP] > self.moved[state, :SKIP].sum() else NEXT
        return tuple(self.emitted.argmax(axis=0)[states].tolist())


def _logarithms(counts: Floats, first: NDArray[np.float64], axis: int) -> Floats:
    smoothed = counts + PRIOR_WEIGHT * first
    return np.asarray(np.log(smoothed / smoothed.sum(axis=axis, keepdims=True)), np.float32)


def _fit(models: list[_Model], codes: list[Codes], alphabet: int) -> list[_Model]:
    """One round of Viterbi training."""
    bounds = np.cumsum([0, *(len(model.spelling) for model in models)])
    first = np.full((alphabet, bounds[-1]), (1 - FIRST_MATCH) / max(1, alphabet - 1))
    first[np.concatenate([model.spelling for model in models]), np.arange(bounds[-1])] = FIRST_MATCH
    emissions = _logarithms(np.hstack([model.emitted for model in models]), first, 0)
    moves = _logarithms(np.vstack([model.moved for model in models]), np.array(FIRST_MOVES), 1)
    shares = np.array([model.probability for model in models])
    priors = np.log(shares / shares.sum()).astype(np.float32)
    emitted, moved = np.zeros_like(emissions), np.zeros_like(moves)
    places: list[list[Location]] = [[] for _ in models]
    for number, symbols in enumerate(codes):
        winners, paths = _parse(symbols, bounds, priors, emissions, moves, -np.log(alphabet))
        for model, start, end in _count(symbols, winners, paths, bounds, emitted, moved).tolist():
            places[model].append(Location(number, start, end))
    total = sum(map(len, codes))
    return [
        _Model(model.spelling, len(found) / total, emitted[:, start:end], moved[start:end], found)
        for model, found, start, end in zip(models, places, bounds, bounds[1:], strict=False)
    ]


def multigrams(
    sequences: Sequence[Symbols], threshold: float = 0.004, accuracy: float = 0.9, longest: int = 10
) -> list[Multigram]:
    """The units that explain the sequences, likeliest first.

    A unit is kept if it begins at a share `threshold` of the positions. At first that share is estimated from exact
    occurrences, as P / A ** L, where A is the `accuracy` of a symbol.
    """
    if not (0 < threshold <= 1 and 0 < accuracy <= 1 and 1 <= longest <= LONGEST):
        raise AcornsError(f"the threshold and the accuracy must be above 0 and at most 1, and longest 1 to {LONGEST}")
    codes, alphabet = encode(sequences)
    total, size = sum(map(len, codes)), len(alphabet)
    library = primitives([c.tolist() for c in codes], 1, longest, max(2, int(threshold * accuracy**longest * total)))
    shares = sorted(((len(at) / total / accuracy ** len(gram), at[0]) for gram, at in library.items()), reverse=True)
    models = [
        _Model.of(tuple(codes[at.sequence][at.first : at.end].tolist()), share, size)
        for share, at in shares[:MAX_MODELS]
        if share >= threshold
    ]
    kept: dict[tuple[int, ...], _Model] = {}
    for _ in range(MAX_ROUNDS):
        if not models:
            break
        before, kept, freed = {model.spelling: model for model in models}, {}, set()
        for model in sorted(_fit(models, codes, size), key=lambda model: -model.probability):
            if model.probability >= threshold and len(model.places) > 1:
                kept.setdefault(model.likeliest(), model)
            elif model.places:
                freed |= set(primitives([model.spelling], 1, len(model.spelling) - 1, min_count=1))
        if set(kept) == set(before):
            break
        models = [old if old.spelling == new else _Model.of(new, old.probability, size) for new, old in kept.items()]
        # A word that was only hidden by a pruned pair of words gets its turn: what is removed cannot come back.
        models += [old for spelling, old in before.items() if spelling in freed and spelling not in kept]
    return [Multigram(tuple(alphabet[s] for s in new), old.probability, old.places) for new, old in kept.items()]
