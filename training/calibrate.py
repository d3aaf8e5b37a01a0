"""Fits a preset's calibration on simulated lessons: `python -m training.calibrate WORK --preset NAME`.

First the search's costs, then the weights between rivals, then the networks that judge a word, and last what casts
doubt on a command. Each kind of false word is weighed so that it stays within its allowance.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from acorns.agent.decoding.calibration import FOLDER, Calibration, Judge
from acorns.agent.decoding.evidence import MEASURES
from acorns.agent.decoding.search import Costs, Search
from acorns.agent.decoding.track import explained_by
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.agent.parts.preset import Preset
from acorns.agent.presets import PRESETS
from acorns.protocols.speech import Features
from training.doubts import fit_doubts
from training.judge import Candidate, fit_judge
from training.lessons import Course, Trial, courses_of
from training.rivalry import contests, fit_rivalry
from training.trying import learned, looks, truth

START = Costs(background=0.5, frame=0.0, pause=0.15, stay=0.04, skip=0.06, word=1.2, nat=0.5)
STRIDES = Costs(background=0.2, frame=0.06, pause=0.1, stay=0.04, skip=0.06, word=0.4, nat=0.2)
BETTER = 0.005  # a step must gain this share of the total: less is chance
STRAY = 0.15  # a stray word in the search's path, against a missing one: the judge may yet refuse it
TALK_MINUTES, SENTENCE_TALK_MINUTES = 16, 7  # that each lesson of lone words is tried on, and each other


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
    fitted = Calibration(START, 0.0, np.zeros(5, np.float32), *deaf, surety, *doubts, aside=0, finality=0)
    fitted = replace(fitted, costs=fit_costs([learned(preset, fitted, course) for course in some], some))
    known = [learned(preset, fitted, course) for course in courses]
    fitted = fit_rivalry(fitted, [one for pair in zip(known, courses, strict=True) for one in contests(*pair)])
    found, tried = list[Candidate](), defaultdict[tuple[str, str], float](float)
    for number, (vocabulary, course) in enumerate(zip(known, courses, strict=True)):
        if course.kind.endswith("tones"):  # they show how to tell rivals apart, and little of what is a word
            continue
        # English words that were cut out of talk are really said in it, as parts of other words.
        alone, cut = course.kind.startswith(("lone", "once", "crowd")), course.kind.endswith(("reader", "strangers"))
        minutes = TALK_MINUTES * (not cut) if alone else SENTENCE_TALK_MINUTES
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
