"""Fits concepts discriminatively: each word's own stretches against whatever else comes closest to them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from acorns.agent.alignment import align, pooled
from acorns.agent.concept import (
    AFTER,
    BEFORE,
    CONTEXT,
    LAGS,
    SLACK,
    Concept,
    Nesting,
    activations,
    smoothed,
    stacked,
    unit,
)
from acorns.agent.episode import Progress
from acorns.agent.locating import Example, Replayed, Sense, average
from acorns.agent.timbre import TIMBRE, timbre_of
from acorns.protocols.speech import Floats, slot_of

ROUNDS = 4  # of finding each word's closest impostors and refitting
IMPOSTORS = 250  # found a round, and one more for every two sayings
RIVALS = 1200  # sayings of the other values of a word's slot that join its impostors
VOICES = 24  # sayings of a word whose timbre is kept
SAYINGS = 600  # of a word that are used, at most
MATRIX_FREEDOM, CHECK_FREEDOM = 15.0, 30.0  # the inverse of the L2 penalty
LEAST_WEIGHT = 20  # a word's sayings together weigh as much as this many impostors, however few they are
_PIECE = 70  # frames of background that compete for one impostor
_BATCH = 32  # concepts fitted together: bounds the memory for their activations


def logistic(inputs: Floats, count: int, freedom: float) -> tuple[Floats, float]:
    """L2-penalised logistic regression of the first `count` rows against the others."""
    from scipy.optimize import minimize

    signs = np.where(np.arange(len(inputs)) < count, 1, -1).astype(np.float32)
    weights = np.where(signs > 0, max(1, LEAST_WEIGHT / count), 1).astype(np.float32)
    middle = (inputs[:count].mean(axis=0) + inputs[count:].mean(axis=0)) / 2
    centred = inputs - middle

    def loss(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        slope = point[:-1].astype(np.float32)
        costs = np.logaddexp(0, -signs * (centred @ slope + np.float32(point[-1])))
        pull = signs * weights * np.expm1(-costs)
        gradient = np.append(pull @ centred + slope / freedom, pull.sum()).astype(np.float64)
        return float(weights @ costs + slope @ slope / (2 * freedom)), gradient

    options = {"maxiter": 60, "ftol": 1e-4}
    best = minimize(loss, np.zeros(inputs.shape[1] + 1), jac=True, method="L-BFGS-B", options=options).x
    return best[:-1].astype(np.float32), float(best[-1] - best[:-1] @ middle)


@dataclass(frozen=True)
class _Take:
    """An episode, one of its replays, or a piece of background."""

    example: Example | None
    speed: float
    guise: str
    offset: int
    frames: Floats


class Corpus:
    """All takes end to end, with silence between them."""

    def __init__(
        self,
        examples: Sequence[Example],
        background: Sequence[Floats],
        replays: Mapping[Example, Sequence[Replayed]] | None = None,
    ) -> None:
        self._hidden: Collection[Example] = ()
        sources: list[tuple[Example | None, Replayed]] = []
        for example in examples:
            takes = [Replayed(example.features), *(replays or {}).get(example, ())]
            sources += [(example, t._replace(features=t.features[:, 1:-TIMBRE])) for t in takes if len(t.features)]
        sources += [
            (None, Replayed(p)) for piece in background for p in np.array_split(piece, 1 + len(piece) // _PIECE)
        ]
        self._offsets = np.cumsum([0] + [len(take.features) + BEFORE for _, take in sources])
        frames = np.zeros((self._offsets[-1] + BEFORE + AFTER, sources[0][1].features.shape[1]), np.float32)
        self.takes: list[_Take] = []
        self._of: dict[Example | None, list[int]] = {}
        for (owner, (source, speed, guise)), offset in zip(sources, self._offsets.tolist(), strict=False):
            place = frames[offset + BEFORE :][: len(source)]
            place[:] = unit(source.astype(np.float32))
            self._of.setdefault(owner, []).append(len(self.takes))
            self.takes.append(_Take(owner, speed, guise, offset, place))
        self._smooth = smoothed(frames)
        self.width = frames.shape[1]

    def without(self, hidden: Collection[Example]) -> "Corpus":
        """The same corpus, in which these episodes offer no impostors."""
        corpus = copy(self)
        corpus._hidden = hidden
        return corpus

    def activations(self, concepts: Sequence[Concept]) -> Floats:
        """Concept by frame."""
        matrices, biases = stacked(concepts, self.width)
        starts = range(0, self._offsets[-1], 2048)  # in pieces that stay in the processor's cache
        pieces = [activations(self._smooth[at : at + 2048 + BEFORE + AFTER], matrices, biases).T for at in starts]
        return np.concatenate(pieces, axis=1)

    def lagged(self, places: Sequence[tuple[int, int]], lags: NDArray[np.int64]) -> Floats:
        """Place, lag, value."""
        rows = np.array([self.takes[take].offset + frame for take, frame in places])
        return np.asarray(self._smooth[BEFORE + rows[:, None] + lags])

    def sayings(self, sense: Sense) -> Iterator[tuple[int, int, int]]:
        """The take, start and end of each saying of a word."""
        for example, (start, end) in sense.spans.items():
            for take in self._of[example]:
                speed, length = self.takes[take].speed, len(self.takes[take].frames)
                last = max(1, min(round(end / speed), length))
                yield take, min(round(start / speed), last - 1), last

    def lacking(self, tag: str, around: Collection[str]) -> NDArray[np.bool_]:
        """The takes known to hold neither the word nor a longer one that it is part of."""
        owners = {e for e in self._of if e is None or (e.denies(tag) and e.tags.isdisjoint(around))} - {*self._hidden}
        return np.array([take.example in owners for take in self.takes])

    def peaks(self, activation: Floats, allowed: NDArray[np.bool_], count: int) -> list[tuple[int, int]]:
        """The best frame of each of the `count` most active takes."""
        heights = np.where(allowed, np.maximum.reduceat(activation, self._offsets[:-1]), -np.inf)
        best = np.argsort(-heights, kind="stable")[: min(count, allowed.sum())].tolist()
        return [(n, int(activation[self.takes[n].offset :][: len(self.takes[n].frames)].argmax())) for n in best]


class _Fit:
    """One concept on its way."""

    def __init__(self, corpus: Corpus, sense: Sense) -> None:
        self._corpus = corpus
        sayings = list(corpus.sayings(sense))
        sayings = [sayings[n] for n in np.random.default_rng(0).permutation(len(sayings))[:SAYINGS]]
        template = average([example.frames[start:end] for example, (start, end) in sense.spans.items()])
        paths = [align(template, corpus.takes[take].frames, end - 3, end + 1)[1] for take, _, end in sayings]
        self._sayings = [(saying[0], int(path[-1])) for saying, path in zip(sayings, paths, strict=True)]
        in_guise: dict[str, list[Floats]] = {}
        for (take, _, _), path in zip(sayings, paths, strict=True):
            if (guise := corpus.takes[take].guise) and not sense.inside:
                in_guise.setdefault(guise, []).append(corpus.takes[take].frames[path])
        guises = tuple(unit(np.sum(in_guise[guise], axis=0)) for guise in sorted(in_guise))
        self._impostors: dict[tuple[int, int], None] = {}

        length, context = len(template), CONTEXT * sense.inside
        lags = np.where(
            (-max(length, 2) < LAGS) & (LAGS <= 0), 1, context * (-length - 4 < LAGS)
        )  # the span follows the word
        parts = min(16, max(2, (length + 1) // 2 if length < 16 else (length + 2) // 3))
        self._lag_weights = unit(lags.astype(np.float32))[:, None]
        self._part_weights = unit(np.array([context, *[1] * parts, context], np.float32))[:, None]
        matrix = corpus.lagged(self._sayings, LAGS).mean(axis=0) * self._lag_weights**2
        episodes = frozenset(example.id for example in sense.spans)
        check = np.zeros((parts + 2, corpus.width), np.float32)
        companions = frozenset(sense.companions)
        said = [example.features[start:end] for example, (start, end) in islice(sense.spans.items(), VOICES)]
        timbres = np.array([timbre_of(features, features[:, 0]) for features in said])
        spans = {example.id: span for example, span in reversed(sense.spans.items())}  # words cut out come last
        self.concept = Concept(
            sense.tag, episodes, sense.inside, template, guises, matrix, 0, check, 0, timbres, spans, companions
        )

    def find_impostors(self, activation: Floats, lacking: NDArray[np.bool_]) -> None:
        count = IMPOSTORS + len(self._sayings) // 2
        self._impostors.update(dict.fromkeys(self._corpus.peaks(activation, lacking, count)))

    def add_rivals(self, fits: Sequence["_Fit"], lacking: NDArray[np.bool_]) -> None:
        """The other values of its slot are said where it would be, so it must be told from them above all."""
        if slot := slot_of(self.concept.tag):
            rivals = [s for fit in fits if slot_of(fit.concept.tag) == slot for s in fit._sayings if lacking[s[0]]]
            self._impostors.update(
                dict.fromkeys(rivals[n] for n in np.random.default_rng(0).permutation(len(rivals))[:RIVALS])
            )

    def _solve(self, inputs: Floats, scale: Floats, freedom: float) -> tuple[Floats, float]:
        slope, bias = logistic((inputs * scale).reshape(len(inputs), -1), len(self._sayings), freedom)
        return slope.reshape(len(scale), -1) * scale, bias

    def fit_matrix(self) -> None:
        used = self._lag_weights[:, 0] > 0
        inputs = self._corpus.lagged([*self._sayings, *self._impostors], LAGS[used])
        matrix = np.zeros_like(self.concept.matrix)
        matrix[used], bias = self._solve(inputs, self._lag_weights[used], MATRIX_FREEDOM)
        self.concept = replace(self.concept, matrix=matrix, matrix_bias=bias)

    def fit_check(self) -> None:
        inputs = []
        for take, at in (*self._sayings, *self._impostors):
            frames = self._corpus.takes[take].frames
            path = align(self.concept.template, frames, at - SLACK, at + SLACK)[1]
            inputs.append(pooled(frames, path, len(self._part_weights) - 2))
        check, bias = self._solve(np.stack(inputs), self._part_weights, CHECK_FREEDOM)
        self.concept = replace(self.concept, check=check, check_bias=bias)


def refine(
    corpus: Corpus,
    senses: Sequence[Sense],
    others: Sequence[Concept] = (),
    rounds: int = ROUNDS,
    checks: bool = True,
    progress: Progress | None = None,
) -> list[Concept]:
    """A concept for each sense. Each is fitted on its own, so the `others` stay as they are."""
    fits = [_Fit(corpus, sense) for sense in senses]
    known = [*(fit.concept for fit in fits), *others]
    nesting = Nesting([concept.tag for concept in known], [concept.template for concept in known])
    for first in range(0, len(fits), _BATCH):
        batch = fits[first : first + _BATCH]
        lacking = [corpus.lacking(fit.concept.tag, nesting.around(first + n)) for n, fit in enumerate(batch)]
        for fit, allowed in zip(batch, lacking, strict=True) if checks else ():
            fit.add_rivals(fits, allowed)
        for done in range(rounds):
            if progress:
                progress("refining", first * rounds + done * len(batch), len(fits) * rounds)
            for fit, row, allowed in zip(batch, corpus.activations([f.concept for f in batch]), lacking, strict=True):
                fit.find_impostors(row, allowed)
                fit.fit_matrix()
        for fit in batch if checks else ():
            fit.fit_check()
    return [fit.concept for fit in fits]
