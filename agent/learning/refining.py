"""Fits concepts discriminatively: each word's own stretches against whatever else comes closest to them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.timbre import TIMBRE, timbre_of
from acorns.agent.learning.corpus import Corpus
from acorns.agent.learning.examples import Sense, agreement
from acorns.agent.matrices.concept import (
    CONTEXT,
    LAGS,
    SLACK,
    Concept,
    Nesting,
    unit,
)
from acorns.agent.numeric.alignment import align, pooled
from acorns.agent.numeric.cores import in_parallel
from acorns.agent.numeric.logistic import logistic
from acorns.agent.parts.episode import Progress
from acorns.protocols.speech import Floats, slot_of

ROUNDS = 4  # of finding each word's closest impostors and refitting
IMPOSTORS = 250  # found a round, and one more for each saying
THOROUGH_IMPOSTORS = 1000  # for a word from sentences, whose parts many others share, when there is time
RIVALS = 1200  # sayings of the other values of a word's slot that join its impostors
VOICES = 24  # sayings of a word whose timbre is kept
SAYINGS = 600  # of a word that are used, at most
MATRIX_FREEDOM, CHECK_FREEDOM = 15.0, 30.0  # the inverse of the L2 penalty
INSIDE_CHECK_FREEDOM = 60.0  # sentences give a word more varied sayings than replays of a few recordings do
_BATCH = 32  # concepts fitted together: bounds the memory for their activations


class _Fit:
    """One concept on its way."""

    def __init__(self, corpus: Corpus, sense: Sense) -> None:
        self._corpus = corpus
        template, sayings = corpus.lined_up(sense, SAYINGS)
        self._sayings = [(take, int(path[-1])) for take, path in sayings]
        in_guise: dict[str, list[Floats]] = {}
        for take, path in sayings:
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
        said = [example.features[start:end] for example, (start, end) in islice(sense.spans.items(), VOICES)]
        recorded = [(example, take, path) for take, path in sayings if (example := corpus.recording(take))]
        originals = np.stack([corpus.takes[take].frames[path] for _, take, path in recorded])
        self.concept = Concept(
            tag=sense.tag,
            episodes=frozenset(example.id for example in sense.spans),
            inside=sense.inside,
            template=template,
            guises=guises,
            matrix=matrix,
            matrix_bias=0,
            check=np.zeros((parts + 2, corpus.width), np.float32),
            check_bias=0,
            timbres=np.array([timbre_of(features, features[:, 0]) for features in said]),
            contour=np.mean([example.features[path, -TIMBRE:] for example, _, path in recorded], axis=0),
            spans={example.id: span for example, span in reversed(sense.spans.items())},  # words cut out come last
            companions=frozenset(sense.companions),
            agreement=float(agreement(originals).mean()) if len(originals) > 1 else 0.0,
        )

    def add_rivals(self, fits: Sequence["_Fit"], lacking: NDArray[np.bool_]) -> None:
        """The other values of its slot are said where it would be, so it must be told from them above all."""
        if slot := slot_of(self.concept.tag):
            rivals = [s for fit in fits if slot_of(fit.concept.tag) == slot for s in fit._sayings if lacking[s[0]]]
            self._impostors.update(
                dict.fromkeys(rivals[n] for n in np.random.default_rng(0).permutation(len(rivals))[:RIVALS])
            )

    def _solve(self, inputs: Floats, scale: Floats, freedom: float) -> tuple[Floats, float]:
        inputs *= scale  # in place, as they are large, and each thread has its own
        slope, bias = logistic(inputs.reshape(len(inputs), -1), len(self._sayings), freedom)
        return slope.reshape(len(scale), -1) * scale, bias

    def fit_matrix(self, activation: Floats, lacking: NDArray[np.bool_], thorough: bool) -> None:
        """Against the impostors that it has, and those at the peaks of its activation so far."""
        count = (THOROUGH_IMPOSTORS if thorough and self.concept.inside else IMPOSTORS) + len(self._sayings)
        self._impostors.update(dict.fromkeys(self._corpus.peaks(activation, lacking, count)))
        used = self._lag_weights[:, 0] > 0
        inputs = self._corpus.lagged([*self._sayings, *self._impostors], LAGS[used])
        matrix = np.zeros_like(self.concept.matrix)
        matrix[used], bias = self._solve(inputs, self._lag_weights[used], MATRIX_FREEDOM)
        self.concept = replace(self.concept, matrix=matrix, matrix_bias=bias)

    def fit_check(self) -> None:
        places = *self._sayings, *self._impostors
        inputs = np.empty((len(places), *self.concept.check.shape), np.float32)
        for row, (take, at) in zip(inputs, places, strict=True):
            frames = self._corpus.takes[take].frames
            path = align(self.concept.template, frames, at - SLACK, at + SLACK)[1]
            row[:] = pooled(frames, path, len(row) - 2)
        freedom = INSIDE_CHECK_FREEDOM if self.concept.inside else CHECK_FREEDOM
        check, bias = self._solve(inputs, self._part_weights, freedom)
        self.concept = replace(self.concept, check=check, check_bias=bias)


def refine(
    corpus: Corpus,
    senses: Sequence[Sense],
    others: Sequence[Concept] = (),
    rounds: int = ROUNDS,
    checks: bool = True,
    thorough: bool = False,
    progress: Progress | None = None,
) -> list[Concept]:
    """A concept for each sense. Each is fitted on its own, so the `others` stay as they are."""
    fits = [_Fit(corpus, sense) for sense in senses]
    nesting = Nesting([*(fit.concept for fit in fits), *others])
    for first in range(0, len(fits), _BATCH):
        batch = fits[first : first + _BATCH]
        lacking = [corpus.lacking(fit.concept.tag, nesting.around(first + n)) for n, fit in enumerate(batch)]
        for fit, allowed in zip(batch, lacking, strict=True) if checks else ():
            fit.add_rivals(fits, allowed)
        for done in range(rounds):
            if progress:
                progress("refining", first * rounds + done * len(batch), len(fits) * rounds)
            rows = zip(batch, corpus.activations([fit.concept for fit in batch]), lacking, strict=True)
            list(in_parallel(partial(fit.fit_matrix, row, allowed, thorough) for fit, row, allowed in rows))
        if checks:
            list(in_parallel(fit.fit_check for fit in batch))
    return [fit.concept for fit in fits]
