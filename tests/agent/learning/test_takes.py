"""Bad takes and corrections, on synthetic voices."""

from functools import cache
from itertools import count

import numpy as np
import pytest

from acorns.agent.hearing.frontend import speech_features
from acorns.agent.learning.appraisal import appraise, verdict_on
from acorns.agent.learning.features import MemoryCache
from acorns.agent.learning.sleep import sleep
from acorns.agent.parts.episode import Belief, Episode
from acorns.agent.parts.frontend import EncoderUnavailable
from acorns.agent.parts.learner import Night
from acorns.agent.parts.model import Model
from acorns.agent.presets import PRESETS
from acorns.protocols.speech import RATE

from harness import clip, need, pause

PRESET, NUMBERS = PRESETS["default"], count(1)


@cache
def ears():
    try:
        return PRESET.ears()
    except EncoderUnavailable:
        need(False, "the speech encoder")


def spoken(name):
    loud = np.flatnonzero(np.abs(clip(name)) > 0.02)
    return clip(name)[loud[0] : loud[-1]]


@cache
def sound(text):
    """Clips in a row. One whose name ends in / is cut off halfway."""
    parts = [spoken(n[:-1])[: len(spoken(n[:-1])) // 2] if n.endswith("/") else spoken(n) for n in text.split()]
    return np.concatenate([pause(0.4), *parts, pause(0.6)])


@cache
def frames(text):
    return speech_features(ears(), sound(text))


class Lesson:
    def __init__(self, **words):
        self.model, self.episodes, self.cache = Model.blank(PRESET), [], MemoryCache()
        for tag, takes in words.items():
            for take in takes:
                self.teach(f"{tag}-{take}", tag)

    def teach(self, text, *tags, **more):
        self.episodes.append(episode := Episode(next(NUMBERS), lambda: sound(text), dict.fromkeys(tags, 1.0), **more))
        self.cache.put(episode.id, PRESET.ears_key, frames(text).rows)
        self.model.learn(episode, frames(text))
        return self.model.learner.critic.take(episode.id)

    def models(self):
        """Awake, saved and loaded, and after a sleep."""
        saved = Model.from_arrays(PRESET, self.model.arrays())
        return self.model, saved, sleep(PRESET, self.episodes, cache=self.cache)[0]


def heard(model, text, offered=False):
    verdict = verdict_on(model, ears(), frames(text))
    return [word.tag for word in verdict.words + verdict.candidates * offered]


def aside(model):
    return {episode: take.fault for episode, take in model.learner.critic.odd.items() if take.aside}


@pytest.mark.parametrize(
    ("text", "fault", "again"),
    [
        ("window-3", "other_word", "window-3"),
        ("kitchen-0", "unlike", "kitchen-1"),
        ("umbrella-0 kitchen-0 banana-0", "talk", "umbrella-1 kitchen-1 banana-1"),
        ("telephone-3/", "cut_off", "telephone-3/"),
    ],
)
def test_a_bad_take_is_flagged_and_does_not_fire(text, fault, again):
    lesson = Lesson(window=range(3), telephone=range(3))
    take = lesson.teach(text, "telephone")
    assert (take.fault, take.aside, take.like) == (fault, True, ["window"] * (fault == "other_word"))
    for model in lesson.models():
        assert aside(model) == {take.episode: fault}
        assert "telephone" not in heard(model, again) and heard(model, "telephone-3") == ["telephone"]


def test_a_bad_first_take_is_set_aside_only_once_it_is_outvoted():
    lesson = Lesson()
    bad, second = lesson.teach("kitchen-0", "banana"), lesson.teach("banana-0", "banana")
    assert not bad.fault and second.fault and not aside(lesson.model)
    assert not lesson.teach("banana-1", "banana").fault
    assert list(lesson.model.learner.critic.odd) == list(aside(lesson.model)) == [bad.episode]


@pytest.mark.parametrize("takes", [3, 12])
def test_a_second_way_counts_once_it_was_taught_twice(takes):
    lesson = Lesson(banana=[take % 3 for take in range(takes)])
    first = lesson.teach("umbrella-0", "banana")
    assert first.aside and heard(lesson.model, "umbrella-2") == []
    second = lesson.teach("umbrella-1", "banana")
    for model in lesson.models():
        assert heard(model, "umbrella-2") == heard(model, "banana-3") == ["banana"]
    lesson.model.forget_episode(second.episode)
    assert list(aside(lesson.model)) == [first.episode]


def test_a_take_that_is_insisted_on_counts():
    lesson = Lesson(banana=range(3))
    assert not lesson.teach("umbrella-0", "banana", kind="correct").fault
    assert heard(lesson.model, "umbrella-1") == ["banana"]


@pytest.mark.parametrize(("good", "bad"), [(1, 1), (3, 2)])
def test_a_correction_holds_and_points_out_the_takes_that_caused_it(good, bad):
    lesson = Lesson(window=range(3), banana=range(good))
    culprits = [lesson.teach(f"kitchen-{take}", "banana").episode for take in range(bad)]
    assert heard(lesson.model, "kitchen-2") == ["banana"]
    no = lesson.teach("kitchen-2", kind="correct", wrong=frozenset({"banana"}))
    for model in lesson.models():
        assert aside(model) == dict.fromkeys(culprits, "denied")
        assert heard(model, "kitchen-3", offered=True) == [] and heard(model, "banana-3") == ["banana"]
    lesson.model.forget_episode(no.episode)
    assert heard(lesson.model, "kitchen-2") == ["banana"]


def test_a_sound_that_was_marked_wrong_is_not_offered_again_though_every_take_is_like_it():
    lesson = Lesson(window=range(3))
    lesson.teach("window-3", kind="correct", wrong=frozenset({"window"}))
    for model in lesson.models():
        assert heard(model, "window-3", offered=True) == [] and not aside(model)


def test_it_says_where_it_found_a_word_and_when_it_needs_another_sentence():
    lesson = Lesson()
    sentences = "kitchen-0 banana-0 window-0", "banana-1 telephone-1 umbrella-1", "telephone-2 window-2 banana-2"
    takes = [lesson.teach(text, "banana") for text in sentences]
    assert [take.wanting for take in takes] == [["banana"], ["banana"], []] and not any(take.fault for take in takes)
    lead = (len(sound(sentences[2])) - len(pause(0.6)) - len(spoken("banana-2"))) / RATE - 0.24  # trimmed to 0.16 s
    assert takes[2].found["banana"] == pytest.approx([lead, lead + len(spoken("banana-2")) / RATE], abs=0.2)
    assert not lesson.teach("window-0", "window").wanting


def test_the_newest_of_many_examples_is_held_out_and_judged_by_a_model_that_never_heard_it():
    lesson = Lesson(window=range(3), banana=[take % 4 for take in range(14)])
    bad = lesson.teach("umbrella-0", "banana")
    marks = appraise(PRESET, Night(lesson.episodes, ears(), lesson.cache, Belief(), lambda *_: None))
    assert (marks["banana"].tested, marks["banana"].missed, marks["window"].found) == (12, [bad.episode], 3)
