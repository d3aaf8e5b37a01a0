"""Fits a preset's calibration on simulated lessons: `python -m training.calibrate WORK --preset NAME`.

First the search's costs, then the weights between rivals, then the networks that judge a word, and last what casts
doubt on a command. Each kind of false word is weighed so that it stays within its allowance.
"""

import argparse
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import numpy as np

from acorns.agent.decoding.calibration import FOLDER, Calibration, Judge
from acorns.agent.decoding.evidence import MEASURES, discord
from acorns.agent.decoding.search import Costs, Search
from acorns.agent.decoding.track import explained_by
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.agent.parts.preset import Preset
from acorns.agent.presets import PRESETS
from acorns.protocols.speech import Features
from training.doubts import fit_doubts
from training.judge import Candidate, fit_judge
from training.lessons import Course, Trial, courses_of
from training.trying import learned, looks, truth

START = Costs(background=0.5, frame=0.0, pause=0.15, stay=0.04, skip=0.06, word=1.2, nat=0.5)
STRIDES = Costs(background=0.2, frame=0.06, pause=0.1, stay=0.04, skip=0.06, word=0.4, nat=0.2)
BETTER = 0.005  # a step must gain this share of the total: less is chance
STRAY = 0.15  # a stray word in the search's path, against a missing one: the judge may yet refuse it
TALK_MINUTES = 10  # that each lesson is tried on


def fit_costs(known: Sequence[Vocabulary], courses: Sequence[Course]) -> Costs:
    """By coordinate descent on the errors of the best path."""
    cases = []
    for vocabulary, course in zip(known, courses, strict=True):
        layout = vocabulary.preset.frontend.layout
        for trial in (trial for trial in course.trials[::2] if trial.words):
            utterances = defaultdict(list)
            for message in (message for message in trial.heard if isinstance(message, Features)):
                utterances[message.utterance].append(message.values)
            for utterance, rows in utterances.items():
                frames = layout.read(np.concatenate(rows))
                labels = vocabulary.preset.quantizer.label(vocabulary.codebook, frames.values)
                cases.append(
                    (vocabulary, trial, utterance, frames, explained_by(vocabulary.codebook, frames.sounds, labels))
                )

    def errors(costs: Costs) -> float:
        total = 0.0
        for vocabulary, trial, utterance, frames, explained in cases:
            search = Search(vocabulary.lexicon, costs)
            search.push(frames.sounds, frames.speech, explained)
            found = [truth(vocabulary, trial, utterance, word.concept, word) for word in search.path(closed=True)]
            right = len(set(found) - {None})
            total += (STRAY * (len(found) - right) - right) / len(trial.words) ** 0.5
        return total

    best, least = START, errors(START)
    for at in range(len(START)):
        for sign in (1, -1):
            tried = Costs(*(round(max(0.0, c + sign * STRIDES[n] * (n == at)), 3) for n, c in enumerate(best)))
            if (total := errors(tried)) < least - BETTER * abs(least):
                best, least = tried, total
                break
    return best


def fit_rivalry(known: Sequence[Vocabulary], courses: Sequence[Course]) -> Calibration:
    """The sharpness and the weight of tone under which the right one of several rivals is likeliest."""
    contests = []
    for vocabulary, course in zip(known, courses, strict=True):
        alone = course.kind.startswith(("lone", "crowd"))
        for trial in (trial for trial in course.trials if alone and trial.kind in ("alone", "stranger", "harsh")):
            for utterance, listener in looks(vocabulary, trial):
                for word in {word.place: word for word in listener.looks if word.settled}.values():
                    rivals = [rival for rival, _ in word.rivals]
                    right = [truth(vocabulary, trial, utterance, r.concept, word.place) is not None for r in rivals]
                    if any(right) and not all(right):
                        order = sorted(range(len(rivals)), key=lambda n: rivals[n] != word.place)
                        apart = discord(vocabulary.lexicon, [rivals[n] for n in order], listener.track.passage(True))
                        measures = [
                            (max(0.0, word.place.total - rivals[n].total), *d)
                            for n, d in zip(order, apart, strict=True)
                        ]
                        contests.append((measures, order.index(right.index(True))))

    def surprise(tried: Calibration) -> float:
        odds = (([tried.rivalry(*rival) for rival in measures], right) for measures, right in contests)
        return sum(math.log(sum(map(math.exp, each))) - each[right] for each, right in odds)

    grid = product((1, 1.25, 1.5, 2), (0.3, 0.4, 0.5, 0.6), (0, 0.8, 1.6, 2.4), (0, 2, 3.5, 5, 7, 10))
    tried = (replace(known[0].calibration, sharpness=s, twins=w, blur=b, tone=t) for s, w, b, t in grid)
    return min(tried, key=surprise)


def candidates(known: Vocabulary, course: Course, trials: Sequence[Trial]) -> Iterator[Candidate]:
    for trial in trials:
        for utterance, listener in looks(known, trial):
            words = defaultdict(list)
            for word in listener.looks:
                said = truth(known, trial, utterance, word.concept, word.place, any_value=True)
                words[word.concept, word.place.start // 6 if said is None else -1 - said].append(word)
            for (_, place), seen in words.items():
                if trial.kind != "talk" or place >= 0:  # a known word that is really said in talk is no error
                    measures = np.array([[*word.match, *word.setting] for word in seen], np.float32)
                    settled = np.array([word.settled for word in seen])
                    yield Candidate(course.kind, trial.kind, seen[0].judge, place < 0, measures, settled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--preset", default="default", choices=["default", "newborn"])
    arguments = parser.parse_args()
    preset = PRESETS[arguments.preset]
    courses = courses_of(arguments.work, preset)
    talk = courses.pop([course.kind for course in courses].index("talk")).trials
    # Until the judge is fitted it reports no word, and so looks at each for as long as it may.
    size, some = len(MEASURES), [*courses[:15], *courses[15::4]]
    deaf = np.zeros((len(Judge), size + 1, 0), np.float32), np.array([[0] * size + [-99]] * len(Judge), np.float32)
    surety, doubts = np.ones((len(Judge), 2), np.float32), (np.zeros(5, np.float32), np.zeros(7, np.float32))
    fitted = Calibration(START, 1.0, 0.0, 0.0, 0.0, *deaf, surety, *doubts, aside=0, finality=0)
    fitted = replace(fitted, costs=fit_costs([learned(preset, fitted, course) for course in some], some))
    known = [learned(preset, fitted, course) for course in courses]
    fitted = fit_rivalry(known, courses)
    found, tried = list[Candidate](), defaultdict[tuple[str, str], float](float)
    for number, (vocabulary, course) in enumerate(zip(known, courses, strict=True)):
        if course.kind.endswith("tones"):  # they show how to tell rivals apart, and little of what is a word
            continue
        # English words that were cut out of talk are really said in it, as parts of other words.
        alone, cut = course.kind.startswith(("lone", "once", "crowd")), course.kind.endswith(("reader", "strangers"))
        minutes = TALK_MINUTES * (not cut) if alone else 3
        trials = [*course.trials, *(talk[(number * TALK_MINUTES + n) % len(talk)] for n in range(minutes))]
        found += candidates(replace(vocabulary, calibration=fitted), course, trials)
        for trial in trials:
            tried[course.kind, trial.kind] += trial.seconds / 3600 if trial.kind == "talk" else max(1, len(trial.words))
    save(preset, fit_doubts(fit_judge(fitted, found, tried), known, courses))


def save(preset: Preset, fitted: Calibration) -> None:
    numbers = {name: np.round(np.array(value, float), 4).tolist() for name, value in asdict(fitted).items()}
    (FOLDER / f"{preset.name}.json").write_text(json.dumps(numbers | {"costs": fitted.costs._asdict()}) + "\n", "utf-8")


if __name__ == "__main__":
    main()
