"""Fits the weights under which the right one of several rivals for a place is likeliest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from acorns.agent.decoding.calibration import Calibration
from acorns.agent.decoding.judging import RIVALS, Contest
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.protocols.speech import Floats
from training.lessons import Course
from training.trying import looks, truth

TWINS = 0.3, 0.4, 0.5, 0.6, 0.7
DECAY = 0.05


class Decided(NamedTuple):
    contest: Contest
    right: int


def contests(known: Vocabulary, course: Course) -> Iterator[Decided]:
    """Of lone words. Simulated sentences are joined from cut words, which makes the search's totals look useless."""
    alone = course.kind.startswith(("lone", "crowd"))
    for trial in (trial for trial in course.trials if alone and trial.words):
        for utterance, listener in looks(known, trial):
            for word in {word.place: word for word in listener.looks if word.settled}.values():
                right = [truth(known, trial, utterance, w.concept, word.place) is not None for w in word.contest.words]
                if sum(right) == 1 < len(right):
                    yield Decided(word.contest, right.index(True))


def _fit(decided: Sequence[Decided], twins: float) -> tuple[float, Floats]:
    """A conditional logit: its surprise, and its weights."""
    against = np.zeros((len(decided), RIVALS + 1, decided[0].contest.evidence(twins).shape[1]))
    absent = np.full(against.shape[:2], -np.inf)
    for number, (contest, right) in enumerate(decided):
        table = contest.evidence(twins)
        against[number, : len(table)], absent[number, : len(table)] = table - table[right], 0

    def surprise(weights: Floats) -> float:
        return float(special.logsumexp(against @ weights + absent, axis=1).sum() + DECAY * weights @ weights)

    best = optimize.minimize(surprise, np.zeros(against.shape[2]))
    return best.fun, best.x.astype(np.float32)


def fit_rivalry(fitted: Calibration, decided: Sequence[Decided]) -> Calibration:
    fits = {twins: _fit(decided, twins) for twins in TWINS}
    twins = min(fits, key=lambda twins: fits[twins][0])
    return replace(fitted, twins=twins, rivalry=fits[twins][1])
