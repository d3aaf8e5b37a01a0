"""The search: frame by frame, all words and the background compete to explain the sound (Viterbi, with a beam).

Scores are counted against the background, so it scores 0. A word *gains* at a frame if its matrix is liker to that
frame than the nearest centroid of SLVQ would lead one to expect. A *token* is the best path into one lag of one word.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.numeric.jit import kernel
from acorns.agent.numeric.linked import linked_kernel
from acorns.protocols.speech import Floats

Ints = NDArray[np.int64]
DEAD = -1e9
BEAM = 2.0  # a token is dropped when it is this much worse than starting its word anew
ENTERING = 96  # words that may begin at one frame: those whose beginning fits best
ENDINGS = 8  # words that are remembered as ending at one frame


class Costs(NamedTuple):
    """What the search charges, in units of a frame's likeness. They are fitted with the calibration."""

    background: float  # times a frame's likeness to its centroid
    frame: float  # for any frame of speech
    pause: float  # for a frame of pause inside a word
    stay: float  # for remaining at a lag
    skip: float  # for each lag passed over
    word: float  # for beginning a word
    nat: float  # for each nat of the grammar's surprise

    def of_frames(self, speech: Floats, explained: Floats) -> Floats:
        return np.asarray(speech * (self.background * explained + self.frame) + (1 - speech) * self.pause, np.float32)


class Ending(NamedTuple):
    """A word that may have been said. Times are frames."""

    concept: int
    start: int
    end: int
    gain: float  # of the word itself
    total: float  # of the best path that ends with it


class _Tokens(NamedTuple):
    totals: Floats  # for each lag of each concept
    gains: Floats
    origins: Ints  # the frame at which it began its word, times the number of classes, and the class before
    reach: Ints  # for each concept: none of its tokens lies at or beyond this lag


@kernel
def _likeness(rows: Floats, row: int, frames: Floats, frame: int) -> float:
    total = np.float32(0)
    for value in range(rows.shape[1]):
        total += rows[row, value] * frames[frame, value]
    return total  # type: ignore[return-value]


@kernel
def _move(
    tokens: _Tokens,
    concept: int,
    first: int,
    lags: int,
    gains: Floats,
    entry: float,
    origin: int,
    floor: float,
    costs: Costs,
) -> float:
    """Moves one word's tokens on by a frame, given each lag's gain at it. Returns the best gain so far among them."""
    totals, best, reach = tokens.totals, DEAD, 0
    for lag in range(lags - 1, -1, -1):
        here = first + lag
        total, source, toll = float(totals[here] - costs.stay), lag, 0.0
        for before in range(lag - 1, max(-2, lag - 4), -1):
            came = (entry if before < 0 else totals[first + before]) - toll
            if came > total:
                total, source = came, before
            toll += costs.skip - min(0.0, gains[max(0, before)])  # a lag that is passed over pays for its mismatch
        total += gains[lag]
        if total < floor:
            totals[here] = DEAD
            continue
        gain = total - entry if source < 0 else tokens.gains[first + source] + total - totals[first + source]
        totals[here], tokens.gains[here] = total, gain
        tokens.origins[here] = origin if source < 0 else tokens.origins[first + source]
        best, reach = max(best, gain), max(reach, lag + 1)
    tokens.reach[concept] = reach
    return best


@linked_kernel
def _advance(
    rows: Floats, bounds: Ints, classes: Ints, fees: Floats, moves: Floats, costs: Costs,
    tokens: _Tokens, frames: Floats, charges: Floats, may_begin: NDArray[np.bool_], now: int,
    totals: Floats, links: Ints, endings: Floats, activations: Floats, room: tuple[Floats, Floats, Ints],
) -> None:  # fmt: skip
    """Takes in frames from `now` on, and fills in each concept's activation at each.

    Row t of `totals` has the best path through t frames for each class of last word. `links` has that word's concept,
    origin and end. `endings` has the best words that end there.
    """
    count, (gains, entries, sources) = len(moves), room
    for frame in range(len(frames)):
        t = now + frame
        for after in range(count):
            entries[after], sources[after] = DEAD, 0
            for before in range(count):
                if totals[t, before] - moves[before, after] > entries[after]:
                    entries[after], sources[after] = totals[t, before] - moves[before, after], before
            totals[t + 1, after] = totals[t, after]
            for part in range(4):
                links[t + 1, after, part] = links[t, after, part]
        for concept in range(len(classes)):
            if not (may_begin[frame, concept] or tokens.reach[concept]):
                continue
            first, last, own = bounds[concept], bounds[concept + 1] - 1, classes[concept]
            lags = min(tokens.reach[concept] + 3, last + 1 - first)
            entry, origin = entries[own] - fees[concept], t * count + sources[own]
            for lag in range(lags):
                gains[lag] = _likeness(rows, first + lag, frames, frame) - charges[frame]
            opening = entry if may_begin[frame, concept] else DEAD
            activations[frame, concept] = _move(
                tokens, concept, first, lags, gains, opening, origin, entry - BEAM, costs
            )
            total, worst = tokens.totals[last], 0
            if total == DEAD:
                continue
            if total > totals[t + 1, own]:
                totals[t + 1, own] = total
                link = links[t + 1, own]
                link[0], link[1], link[2], link[3] = concept, tokens.origins[last], t + 1, 1e4 * tokens.gains[last]
            for place in range(ENDINGS):
                worst = place if endings[t + 1, place, 3] < endings[t + 1, worst, 3] else worst
            ending = endings[t + 1, worst]
            if total > ending[3]:
                ending[0], ending[1], ending[2], ending[3] = (
                    concept,
                    tokens.origins[last] // count,
                    tokens.gains[last],
                    total,
                )


@linked_kernel
def _best_token(bounds: Ints, tokens: _Tokens, before: int) -> float:
    best = DEAD
    for concept in range(len(tokens.reach)):
        for here in range(bounds[concept], bounds[concept] + tokens.reach[concept]):
            if tokens.origins[here] < before:
                best = max(best, tokens.totals[here])
    return best


def _longer(table: NDArray[Any], rows: int) -> NDArray[Any]:
    return np.concatenate([table, np.full((rows + 64, *table.shape[1:]), DEAD, table.dtype)])


class Search:
    """One utterance's state. A `bonus` for each concept lowers the cost of beginning it."""

    def __init__(self, lexicon: Lexicon, costs: Costs, bonus: Floats | float = 0.0) -> None:
        self._lexicon, self._costs, self.now = lexicon, costs, 0
        surprise, lags, count = lexicon.grammar.surprise, len(lexicon.rows), len(lexicon.concepts)
        self._moves = np.float32(costs.nat) * lexicon.grammar.moves
        self._fees = np.full(count, costs.word, np.float32) - bonus
        dead = np.full(lags, DEAD, np.float32)
        self._tokens = _Tokens(dead, np.zeros(lags, np.float32), np.zeros(lags, np.int64), np.zeros(count, np.int64))
        self._totals = np.full((1, len(surprise)), DEAD, np.float32)
        self._links = np.full((1, len(surprise), 4), -1, np.int64)
        self._endings = np.full((1, ENDINGS, 4), DEAD, np.float32)
        self._totals[0, 0] = 0
        self._room = np.empty(lags, np.float32), np.empty(len(surprise), np.float32), np.empty(len(surprise), np.int64)

    def push(self, sounds: Floats, speech: Floats, explained: Floats) -> Floats:
        """Takes frames, and their likeness to their centroids. Returns each concept's best gain so far at each."""
        lexicon, end = self._lexicon, self.now + len(sounds)
        if end >= len(self._totals):
            self._totals, self._links, self._endings = (
                _longer(self._totals, end),
                _longer(self._links, end),
                _longer(self._endings, end),
            )
        may_begin = np.repeat(speech[:, None] > 0.2, len(lexicon.concepts), axis=1)
        if len(lexicon.concepts) > ENTERING and may_begin.any():
            fit = sounds @ lexicon.onsets.T
            may_begin &= fit >= np.partition(fit, -ENTERING, axis=1)[:, -ENTERING, None]
        activations = np.full(may_begin.shape, DEAD, np.float32)
        _advance(
            lexicon.rows, lexicon.bounds, lexicon.classes, self._fees, self._moves, self._costs,
            self._tokens, sounds * speech[:, None], self._costs.of_frames(speech, explained), may_begin,
            self.now, self._totals, self._links, self._endings, activations, self._room,
        )  # fmt: skip
        self.now = end
        return activations

    def path(self, since: int = 0, closed: bool = False) -> list[Ending]:
        """The words of the best path that end after a frame. If it is `closed`, a command must end here too."""
        last, at, words = int((self._totals[self.now] - closed * self._moves[:, 0]).argmax()), self.now, []
        while (link := self._links[at, last].tolist())[2] > since:
            concept, origin, end, gain = link
            total, (at, last) = float(self._totals[end, last]), divmod(origin, len(self._moves))
            words.append(Ending(concept, at, end, gain / 1e4, total))
        return words[::-1]

    def endings(self, first: int, last: int) -> list[Ending]:
        """The best words that end at these frames or between, best first."""
        near = self._endings[first : last + 1].reshape(-1, 4)
        order = np.argsort(-near[:, 3], kind="stable")[: np.count_nonzero(near[:, 3] > DEAD)]
        found = zip(order.tolist(), near[order].tolist(), strict=True)
        return [Ending(int(c), int(start), first + n // ENDINGS, gain, total) for n, (c, start, gain, total) in found]

    def challenge(self, before: int) -> float:
        """The best total among the words that began before this frame and are still under way."""
        return _best_token(self._lexicon.bounds, self._tokens, before * len(self._moves))
