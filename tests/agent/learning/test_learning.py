"""The learner of `default` and `newborn`, on synthetic voices."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from acorns.agent.hearing.frontend import speech_features
from acorns.agent.learning.replays import replay
from acorns.agent.learning.sleep import sleep
from acorns.agent.parts.episode import Belief, Episode
from acorns.agent.parts.frontend import EncoderUnavailable
from acorns.agent.parts.model import Model
from acorns.agent.pipeline import recognize
from acorns.agent.presets import PRESETS
from acorns.protocols.audio import read_audio
from acorns.protocols.speech import RATE

from harness import need

PRESET = PRESETS["default"]
WORDS = ["banana", "window", "kitchen", "umbrella"]


@cache
def ears():
    try:
        return PRESET.ears()
    except EncoderUnavailable:
        need(False, "the speech encoder")


@pytest.fixture(scope="module")
def say(tmp_path_factory):
    need(shutil.which("espeak-ng"), "espeak-ng")
    ears()
    path = Path(tmp_path_factory.mktemp("said"), "said.wav")

    @cache
    def said(text, take=0):
        subprocess.run(["espeak-ng", "-s", str(150 + 9 * take), "-p", str(40 + 6 * take), "-w", path, text], check=True)
        audio = np.pad(read_audio(path, 30), RATE // 2)
        return audio + np.random.default_rng(take).normal(0, 3e-4, len(audio)).astype(np.float32)

    return said


def lesson(*pairs, kind="teach"):
    return [
        Episode(n, lambda a=audio: a, dict.fromkeys(tags.split(), 1.0), kind) for n, (audio, tags) in enumerate(pairs)
    ]


def awake(episodes, model=None):
    model = model or Model.blank(PRESET)
    for episode in episodes:
        model.learn(episode, speech_features(ears(), episode.audio()))
    return model


def asleep(episodes):
    return sleep(PRESET, episodes)[0]


def heard(model, audio):
    return [word.tag for word in recognize(model, ears(), [audio]).words]


@pytest.fixture(scope="module")
def four(say):
    episodes = lesson(*((say(word, take), word) for word in WORDS for take in range(3)), kind="lesson")
    return episodes, asleep(episodes)


@pytest.mark.parametrize("teach", [awake, asleep])
def test_the_first_word_works_from_one_example_also_inside_a_sentence(say, teach):
    model = teach(lesson((say("umbrella"), "umbrella")))
    assert heard(model, say("umbrella", 2)) == ["umbrella"]
    assert heard(model, say("please bring my umbrella to me", 1)) == ["umbrella"]
    assert heard(model, say("please bring my telephone to me", 1)) == heard(model, say("window")) == []


@pytest.mark.parametrize("teach", [awake, asleep])
def test_a_word_taught_only_in_sentences_is_found_alone(say, teach):
    frames = ["look at the {}", "this {} is very nice", "do you want a {} today", "my {} has gone"]
    model = teach(lesson(*((say(frame.format(word), n), word) for n, frame in enumerate(frames) for word in WORDS[:2])))
    assert [heard(model, say(word, 1)) for word in WORDS[:3]] == [["banana"], ["window"], []]
    assert heard(model, say("look at the telephone")) == []


def test_words_are_heard_in_a_noisy_room_back_to_back_and_repeated(say, four):
    for word in WORDS:
        assert heard(four[1], replay(say(word, 3), 1, 15, np.random.default_rng(1))) == [word]
    assert heard(four[1], say("kitchen window banana banana", 3)) == ["kitchen", "window", "banana", "banana"]


def test_a_word_in_sentences_is_usable_after_its_third_also_across_a_sleep(say):
    texts = "look at that umbrella over there", "my umbrella has gone", "do you want an umbrella today"
    episodes = lesson(*((say(text, n), "umbrella") for n, text in enumerate(texts)))
    model = awake(episodes[2:], asleep(episodes[:2]))
    assert heard(model, say("who took the umbrella from me", 1)) == ["umbrella"]
    assert heard(model, say("look at that telephone over there", 1)) == []


def test_a_known_word_explains_its_part_so_that_one_sentence_teaches_the_next(say, four):
    model = Model.from_arrays(PRESET, four[1].arrays())
    awake([Episode(50, lambda: say("yellow banana"), {"yellow": 1.0, "banana": 1.0})], model)
    assert [heard(model, say(text, 1)) for text in ("yellow", "banana")] == [["yellow"], ["banana"]]


def test_turn_on_and_turn_off_are_told_apart_and_halves_do_not_fire(say):
    model = asleep(lesson(*((say(f"turn {way}", take), way) for way in ("on", "off") for take in (0, 1, 3))))
    assert [heard(model, say(text, 2)) for text in ("turn on", "turn off", "turn", "off")] == [["on"], ["off"], [], []]


def test_a_word_waits_for_a_phrase_that_begins_with_it(say):
    model = asleep(
        lesson(*((say(text, n), text.replace(" ", "_")) for text in ("kitchen", "kitchen light") for n in (0, 2)))
    )
    assert [heard(model, say(text, 1)) for text in ("kitchen", "kitchen light")] == [["kitchen"], ["kitchen_light"]]


def test_tags_that_always_come_together_are_both_reported(say):
    model = asleep(lesson(*((say("red ball", take), "red ball") for take in (0, 2))))
    assert sorted(heard(model, say("red ball", 1))) == ["ball", "red"]


def test_a_tag_can_be_said_in_two_ways(say):
    model = asleep(lesson(*((say(text, take), "stop") for text in ("freeze", "hold on") for take in (0, 2))))
    assert heard(model, say("freeze", 1)) == heard(model, say("hold on", 1)) == ["stop"]


def test_a_new_word_that_sounds_like_a_known_one_is_reported_and_kept(say, four):
    episodes, model = four
    twin = Episode(50, lambda: say("banana", 3), {"fruit": 1.0}, "lesson")
    model = Model.from_arrays(PRESET, model.arrays())
    assert model.learn(twin, speech_features(ears(), twin.audio())) == ["banana"]
    model, report = sleep(PRESET, [*episodes, twin])
    assert "fruit" in model.tags and not report.doubts and ("banana", "fruit") in report.alike


def test_forgetting_a_fresh_lesson_undoes_it(say, four):
    model = Model.from_arrays(PRESET, four[1].arrays())
    before = recognize(model, ears(), [say("window", 3)])
    awake([Episode(50, lambda: say("window", 3), {"door": 1.0})], model)
    assert heard(model, say("window", 3)) == ["door"]
    model.forget_episode(50)
    assert recognize(model, ears(), [say("window", 3)]) == before


def test_a_false_alarm_marked_wrong_stops_at_once_and_after_sleep(say, four):
    episodes, model = four
    model, near = Model.from_arrays(PRESET, model.arrays()), say("bananas", 1)
    assert heard(model, near) == ["banana"]
    no = Episode(50, lambda: near, {}, "correct", wrong=frozenset({"banana"}))
    for corrected in (awake([no], model), asleep([*episodes, no])):
        assert heard(corrected, near) == [] and heard(corrected, say("banana", 3)) == ["banana"]


def test_a_weak_value_that_only_its_slots_prior_let_in_is_corrected_at_once(say):
    pairs = [(size, thing) for size in ("small", "large") for thing in WORDS]
    model = asleep(lesson(*((say(f"a {s} {t}", n), f"size={s} thing={t}") for s, t in pairs for n in (0, 2))))
    near = say("a smooth window", 1)
    assert heard(model, near) == ["size=small", "thing=window"]
    awake([Episode(50, lambda: near, {"thing=window": 1.0}, "correct")], model)
    assert heard(model, near) == ["thing=window"]
    assert heard(model, say("a small window", 1)) == ["size=small", "thing=window"]


@pytest.mark.parametrize(
    ("kind", "belief", "doubted"),
    [
        ("lesson", Belief(), True),
        ("lesson", Belief(theta=0.5), True),
        ("lesson", Belief(overrule=False), False),
        ("teach", Belief(), False),
    ],
)
def test_a_wrong_tag_is_overruled_only_where_that_is_allowed(say, four, kind, belief, doubted):
    wrong = Episode(50, lambda: say("banana", 3), {"window": 1.0}, kind)
    _, report = sleep(PRESET, [*four[0], wrong], belief=belief)
    assert [(d.episode, d.given, d.believed) for d in report.doubts] == [(50, ["window"], ["banana"])] * doubted


def test_things_that_are_in_view_but_not_named_are_not_believed(say):
    seen = [(word, WORDS[(n + 1 + take % 3) % 4], take) for n, word in enumerate(WORDS) for take in range(6)]
    model, report = sleep(
        PRESET, lesson(*((say(word, take), f"{word} {other}") for word, other, take in seen), kind="scene")
    )
    assert [doubt.believed for doubt in report.doubts] == [[word] for word, _, _ in seen]
    assert [heard(model, say(word, 7)) for word in WORDS] == [[word] for word in WORDS]


def test_a_sleep_depends_on_the_episodes_alone(say, four):
    episodes, fresh = four
    other = awake([Episode(50, lambda: say("robot"), {"robot": 1.0})], asleep(episodes[3:]))
    again = sleep(PRESET, episodes, previous=other)[0].arrays()
    assert all(np.array_equal(again[name], array, name == "tunes") for name, array in fresh.arrays().items())
