"""Fits when a command is doubted, and when it is taken for unfinished."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from acorns.agent.decoding.calibration import Calibration, linear
from acorns.agent.decoding.judging import Judged
from acorns.agent.decoding.remainder import loud, measured, misfits
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.agent.parts.frames import Frames
from acorns.protocols.speech import Floats
from training.judge import regression
from training.lessons import Course, Trial
from training.trying import looks, truth

# The shares of good commands that may be doubted for each of two reasons, and taken for unfinished.
DOUBTED, AWAITED = 0.04, 0.03
ASIDES = 0.75  # the share of words that are brief enough to be an aside


def _bounded(rows: Sequence[Floats], bad: Sequence[bool], share: float, name: str) -> Floats:
    """A regression whose bar lets all but this share of the good rows through."""
    measures, wrong = np.array(rows), np.array(bad)
    weights = regression(measures, wrong)
    weights[-1] -= np.quantile(linear(weights, measures[~wrong]), 1 - share)
    print(f"{name}: {(linear(weights, measures[wrong]) > 0).mean():.2f} of {wrong.sum()} doubted")
    return weights


def _commands(known: Vocabulary, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Frames, list[Judged], list[bool]]]:
    """For each utterance: its frames, its words, and which of those are right."""
    for trial in trials:
        for utterance, listener in looks(known, trial):
            words = [word for word in listener.looks if word.settled]
            right = [truth(known, trial, utterance, word.concept, word.place) is not None for word in words]
            yield trial, listener.frames, words, right


def _novelty(known: Sequence[Vocabulary], courses: Sequence[Course]) -> tuple[Floats, float]:
    """Tells commands with a strange word in them from good ones by their least familiar frame; and where they end."""
    least, intruded, finalities = [], [], []
    for vocabulary, course in zip(known, courses, strict=True):
        for trial, frames, words, right in _commands(vocabulary, course.trials):
            if len(spans := [word.span for word in compress(words, right)]) == len(trial.words) > 1:
                at, measures, finality = measured(vocabulary.usage, frames, spans)
                if len(within := measures[(at >= spans[0][0]) & (at < spans[-1][1])]):
                    least.append(within[within[:, 0].argmin()])
                    intruded.append(trial.kind == "intruded")
                    finalities.append(finality)
    return _bounded(least, intruded, DOUBTED, "a strange word"), float(np.quantile(finalities, AWAITED))


def _misfit(known: Sequence[Vocabulary], courses: Sequence[Course]) -> Floats:
    """Each lesson is tried without some of its values, for which others then stand in."""
    rows, wrong, commands = list[Floats](), list[bool](), 0
    for whole, course in zip(known, courses, strict=True):
        for first in range(3):
            left = set(whole.tags) - set(whole.tags[first::3])
            part = replace(whole, concepts=[concept for concept in whole.concepts if concept.tags[0] in left])
            trials = [trial for trial in course.trials[first::2] if trial.kind not in ("intruded", "brief")]
            for _, _, words, right in _commands(part, trials):
                told = [word.odds > 0 for word in words]
                if sum(told) > 1 and any(compress(right, told)):
                    rows += list(misfits([word.match for word in compress(words, told)]))
                    wrong += [not one for one in compress(right, told)]
                    commands += 1
    return _bounded(rows, wrong, DOUBTED * commands / len(rows), "a value for an unknown word")


def fit_doubts(fitted: Calibration, known: Sequence[Vocabulary], courses: Sequence[Course]) -> Calibration:
    """The judges must have been fitted."""
    chosen = [course.kind.startswith("commands") for course in courses]
    brains, lessons = (
        [replace(one, calibration=fitted) for one in compress(known, chosen)],
        [*compress(courses, chosen)],
    )
    words = (frames for course in courses if course.kind == "crowd strangers" for _, frames in course.taught)
    lengths = [np.ptp(at) + 1 for frames in words if len(at := np.flatnonzero(loud(frames, frames.speech > 0.5)))]
    (novelty, finality), aside = _novelty(brains, lessons), float(np.quantile(lengths, ASIDES))
    return replace(fitted, novelty=novelty, finality=finality, misfit=_misfit(brains, lessons), aside=aside)
