"""Bad takes, whether corrections hold, and words taught in sentences with no sleep, on real speech.

python benchmarks/teaching.py SPEECH [takes] [corrections] [sentences]
"""

import sys
from collections import defaultdict
from copy import copy
from functools import cache
from itertools import count

import numpy as np
from accuracy_common import PRESET, audio, ears, percent, report, task

from acorns.agent.hearing.frontend import speech_features, trimmed
from acorns.agent.learning.appraisal import verdict_on
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.model import Model
from acorns.protocols.speech import RATE

SPEECH, *WANTED = sys.argv[1:]
TEACHERS, KNOWN = ("s1", "s3", "s5", "s7"), 20
NUMBERS, RANDOM = count(1), np.random.default_rng(0)


@cache
def said(path):
    return speech_features(ears(), audio(path))


def by_word(rows):
    takes = defaultdict(list)
    for row in rows:
        takes[row.tags[0]].append(row.path)
    return takes


def in_quiet(samples):
    return speech_features(ears(), np.pad(samples, RATE // 2) + RANDOM.normal(0, 1e-4, len(samples) + RATE).astype("f"))


def cut_off(path):
    """After half of its sound."""
    samples = audio(path)
    energy = np.convolve(samples**2, np.ones(320), "same")
    loud = np.flatnonzero(energy > energy.max() / 300)
    return in_quiet(samples[: (loud[0] + loud[-1]) // 2])


@cache
def talk(number):
    recording = audio(next(row.path for row in task(SPEECH, "own-voice-unknown", "s1")[1] if "talk" in str(row.path)))
    return in_quiet(trimmed(recording[3 * number * RATE :][: RANDOM.integers(RATE, 5 * RATE // 2)]))


def teach(model, frames, *tags, **more):
    """The verdict on the take."""
    episode = Episode(next(NUMBERS), None, dict.fromkeys(tags, 1.0), **more)
    model.learn(episode, frames)
    return model.learner.critic.take(episode.id)


def branch(model):
    return Model(PRESET, copy(model.learner))


def hears(model, frames, tag, or_offers=False):
    heard = verdict_on(model, ears(), frames)
    return tag in [word.tag for word in heard.words + heard.candidates * or_offers]


def takes():
    """Half the words are taught three times. The fourth take is good or bad; or the bad one comes first."""
    flagged, first, fired = defaultdict(list), defaultdict(list), defaultdict(list)
    for teacher in TEACHERS:
        lesson, test = map(by_word, task(SPEECH, "own-voice-3", teacher))
        words, model = RANDOM.permutation(sorted(lesson)).tolist(), Model.blank(PRESET)
        for word in words[:KNOWN]:
            flagged["good"] += [bool(teach(model, said(path), word).fault) for path in lesson[word]][1:]
        examples = model.learner.vocabulary.examples
        odd = model.learner.vocabulary.fitted(examples.values()).odd
        flagged["good, in a sleep"] += [episode in odd for episode in examples]
        for n, word in enumerate(words[:KNOWN]):
            flagged["good"] += [bool(teach(branch(model), said(path), word).fault) for path in test[word]]
            other, unrelated = test[words[(n + 1) % KNOWN]], test[words[KNOWN + n]]
            bad = {"another word": other, "unrelated": unrelated}
            kinds = {kind: [said(path) for path in paths[:2]] for kind, paths in bad.items()}
            kinds |= {"talk": [talk(n + KNOWN * TEACHERS.index(teacher))] * 2}
            kinds |= {"cut off": [cut_off(path) for path in test[word][:2]]}
            for kind, (take, again) in kinds.items():
                flagged[kind].append(bool(teach(after := branch(model), take, word).fault))
                fired[kind].append(hears(after, again, word) and not hears(model, again, word))
                (after := branch(model)).forget_tag(word)
                episode = teach(after, take, word).episode
                for path in lesson[word][:2]:
                    teach(after, said(path), word)
                first[kind].append(episode in after.learner.critic.odd)
    for name, found in (("flagged", flagged), ("first of three, flagged", first), ("fires, kept", fired)):
        report(name, **{kind: f"{sum(flags)} of {len(flags)}" for kind, flags in found.items()})
    for name in ("strangers", "wake", "alone-then-strings", "free-sentences"):
        model = Model.blank(PRESET)
        flags = [bool(teach(model, said(row.path), *row.tags).fault) for row in task(SPEECH, name)[0]]
        report(f"good takes of {name}", flagged=sum(flags), set_aside=len(model.learner.vocabulary.aside), n=len(flags))


def corrections():
    """A wrong sound is taught as a word, once beside one good take or twice beside three, and then marked wrong."""
    results = defaultdict(lambda: defaultdict(list))
    for teacher in TEACHERS:
        lesson, test = map(by_word, task(SPEECH, "own-voice-3", teacher))
        words, model = RANDOM.permutation(sorted(lesson)).tolist(), Model.blank(PRESET)
        for word in words[:KNOWN]:
            for path in lesson[word]:
                teach(model, said(path), word)
        for word, wrong in zip(words[:KNOWN], words[KNOWN:], strict=True):
            for good, bad in ((1, 1), (3, 2), (0, 1)):
                (after := branch(model)).forget_tag(word)
                numbers = [teach(after, said(p), word).episode for p in lesson[word][:good] + lesson[wrong][:bad]]
                if hears(after, said(test[wrong][0]), word):
                    teach(after, said(test[wrong][0]), kind="correct", wrong=frozenset({word}))
                    result, aside = results[f"{good} good, {bad} bad"], after.learner.vocabulary.aside
                    result["heard or offered again"] += [hears(after, said(p), word, True) for p in test[wrong][1:]]
                    result["pointed out"].append(aside & set(numbers) == set(numbers[good:]))
                    result["word still heard"].append(hears(after, said(test[word][0]), word))
    for name, result in results.items():
        report(name, n=len(result["pointed out"]), **{key: percent(flags) for key, flags in result.items()})
    model, again = Model.blank(PRESET), []
    for row in task(SPEECH, "own-voice-3", TEACHERS[0])[0]:
        teach(model, said(row.path), *row.tags)
    for word, paths in (
        pair for guest in TEACHERS[1:] for pair in by_word(task(SPEECH, "own-voice-3", guest)[1]).items()
    ):
        if hears(model, said(paths[0]), word, True) and not hears(model, said(paths[0]), word):
            teach(after := branch(model), said(paths[0]), word, kind="correct")
            again += [hears(after, said(path), word) for path in paths[1:]]
    report("did you mean, answered by another person", n=len(again), heard_next_time=percent(again))


def sentences():
    """Each word is taught in the first of its sentences, and then in the next, with no other tag and with no sleep."""
    lesson, test = task(SPEECH, "free-sentences")
    words, model = sorted({tag for row in lesson for tag in row.tags}), Model.blank(PRESET)
    own = {word: [row.path for row in lesson if row.tags == (word,)] for word in words}
    for number in range(4):
        verdicts = [teach(model, said(own[word][number]), word) for word in words if own[word][number:]]
        heard = [({*row.tags}, {w.tag for w in verdict_on(model, ears(), said(row.path)).words}) for row in test]
        report(
            f"after sentence {number + 1}",
            asks_for_another=f"{sum(bool(take.wanting) for take in verdicts)} of {len(verdicts)}",
            recall=percent(tag in found for tags, found in heard for tag in tags),
            false=percent(bool(found) for tags, found in heard if not tags),
        )


for measure in (takes, corrections, sentences):
    if measure.__name__ in WANTED or not WANTED:
        measure()
