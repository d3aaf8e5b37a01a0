"""One suite of checks for every preset. The speech is synthetic."""

import io
from functools import cache

import numpy as np
import pytest

from acorns.agent.hearing.frontend import speech_features
from acorns.agent.learning.sleep import sleep
from acorns.agent.parts.episode import Belief, Episode
from acorns.agent.parts.frontend import EncoderUnavailable
from acorns.agent.parts.model import Model
from acorns.agent.pipeline import Pipeline, recognize
from acorns.agent.presets import PRESETS
from acorns.protocols.audio import rechunk
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Word

from harness import KNOWN, acorns, clip, lesson_csv, need, pause, recognized, talk

WORDS = [*KNOWN, "kitchen"]
OF_THE_REPORTS = ["reports", "nmf", "dpngram", "hhmm"]


def episode(number, name, tags=None, kind="teach"):
    tags = [name.partition("-")[0]] if tags is None else tags
    return Episode(number, lambda: clip(name), dict.fromkeys(tags, 1.0), kind)


LESSON = [episode(n, f"{word}-{take}") for n, (take, word) in enumerate((t, w) for t in range(3) for w in WORDS)]


@cache
def ears(name):
    try:
        return PRESETS[name].ears()
    except EncoderUnavailable:
        need(False, "the pretrained encoder")


@cache
def slept(name):
    ears(name)
    return sleep(PRESETS[name], LESSON)[0].arrays()


def loaded(name):
    return Model.from_arrays(PRESETS[name], slept(name))


def teach(model, *episodes):
    for one in episodes:
        model.learn(one, speech_features(ears(model.preset.name), one.audio()))
    return model


def hear(model, *names):
    return recognize(model, ears(model.preset.name), [talk(*names)])


def best(model, name):
    scores = hear(model, name).scores
    return max(scores, key=scores.get)


@pytest.mark.parametrize("name", PRESETS)
class TestEveryPreset:
    def test_a_blank_learner_hears_nothing_and_can_be_saved(self, name):
        model = Model.from_arrays(PRESETS[name], sleep(PRESETS[name], [])[0].arrays()) if ears(name) else None
        heard = hear(model, "banana-0")
        assert (model.tags, heard.words, heard.scores) == ([], [], {})

    def test_it_tells_new_takes_apart(self, name):
        model = loaded(name)
        assert model.tags == sorted(WORDS)
        assert [best(model, f"{word}-3") for word in WORDS] == WORDS

    def test_it_finds_words_in_their_places(self, name):
        heard = hear(loaded(name), "window-1", "banana-1")
        assert [word.tag for word in heard.words] == ["window", "banana"]
        assert 1.5 < (heard.words[0].start + heard.words[0].end) / 2 < 1.5 + len(clip("window-1")) / RATE
        assert all(0 < word.confidence <= 1 and word.start < word.end for word in heard.words)
        assert heard.scores.keys() == set(WORDS) and np.isfinite(list(heard.scores.values())).all()

    def test_chunks_do_not_matter_and_every_added_word_ends_once(self, name):
        model, runs = loaded(name), []
        for size in (777, 10**6):
            pipeline, blocks = Pipeline(model, ears(name)), rechunk([talk("kitchen-2", "telephone-0")], size)
            messages = [message for block in blocks for message in pipeline.push(block)] + pipeline.finish()
            runs.append([message for message in messages if isinstance(message, Word)])
        assert runs[0] == runs[1] != []
        added = [(word.utterance, word.id) for word in runs[0] if word.state == "added"]
        assert sorted(added) == sorted((word.utterance, word.id) for word in runs[0] if word.state != "added")

    def test_a_lesson_is_usable_at_once_and_survives_saving(self, name):
        model = teach(loaded(name), episode(100, "umbrella-0"))
        assert best(model, "umbrella-0") == "umbrella" and best(model, "banana-1") == "banana"
        file = io.BytesIO()
        np.savez(file, **model.arrays())
        file.seek(0)
        again = Model.from_arrays(model.preset, dict(np.load(file, allow_pickle=False)))
        assert hear(again, "umbrella-1").scores == pytest.approx(hear(model, "umbrella-1").scores, abs=0.05)

    def test_it_is_corrected_and_forgets(self, name):
        model = teach(loaded(name), episode(100, "umbrella-0", ["mistake"]), episode(100, "umbrella-0"))
        assert model.tags == sorted([*WORDS, "umbrella"])
        model.forget_episode(100)
        model.forget_tag("banana")
        assert model.tags == sorted(hear(model, "banana-0").scores) == ["kitchen", "telephone", "window"]

    def test_odd_lessons_do_no_harm(self, name):
        odd = [pause(0.03), np.zeros(RATE, np.float32), np.ones(RATE // 2, np.float32)]
        model = Model.blank(PRESETS[name])
        for number, audio in enumerate(odd):
            teach(model, Episode(number, lambda audio=audio: audio, {f"odd{number}": 1.0}))
            assert np.isfinite(list(hear(model, "window-0").scores.values())).all()
        teach(model, episode(5, "window-0"), episode(6, "kitchen-0", ["-"]))
        assert best(model, "window-0") == "window" and "-" not in model.tags


@pytest.mark.parametrize("name", OF_THE_REPORTS)
def test_slots_are_learned_from_whole_sentences(name):
    def sentence(first, second, take):
        return np.concatenate([clip(f"{first}-{take}"), clip(f"{second}-{take}")])

    pairs = [(a, b, take) for take in range(3) for a in WORDS[:2] for b in WORDS[2:]]
    lesson = [
        Episode(n, lambda p=pair: sentence(*p), {f"what={pair[0]}": 1.0, f"where={pair[1]}": 1.0}, "lesson")
        for n, pair in enumerate(pairs)
    ]
    scores = recognize(sleep(PRESETS[name], lesson)[0], ears(name), [sentence("telephone", "window", 1)]).scores
    assert scores["what=telephone"] > scores["what=banana"] and scores["where=window"] > scores["where=kitchen"]


@pytest.mark.parametrize("name", OF_THE_REPORTS)
def test_past_its_first_lessons_it_learns_without_a_whole_new_fit(name, monkeypatch):
    monkeypatch.setattr("acorns.agent.baselines.remembering.FEW", 5)
    model = teach(loaded(name), episode(100, "umbrella-0"), episode(101, "umbrella-1"))
    assert [best(model, f"{word}-1") for word in [*WORDS, "umbrella"]] == [*WORDS, "umbrella"]
    assert model.arrays()["fitted"] == len(LESSON)


@pytest.mark.parametrize("name", OF_THE_REPORTS)
def test_theta_overrules_a_lesson_but_never_a_teacher(name):
    more = [episode(n, "banana-1", tags, kind) for n, tags, kind in [(20, ["window"], "lesson"), (21, [], "overheard")]]
    more.append(episode(22, "kitchen-1", ["window"], "teach"))
    doubts = sleep(PRESETS[name], [*LESSON, *more], belief=Belief(theta=0.01))[1].doubts
    assert [(doubt.episode, doubt.believed) for doubt in doubts] == [(20, ["banana"]), (21, ["banana"])]
    assert sleep(PRESETS[name], [*LESSON, *more], belief=Belief(theta=1))[1].doubts == []


@pytest.mark.parametrize(
    "name",
    [
        "reports,quantizer=kmeans,prune=0.1",
        "reports,quantizer=segment-slvq",
        "reports,frontend=mmfcc,attention=true",
        "nmf,incremental=true,quantizer=slvq",
        "nmf,frontend=sa-mmfcc,frames=both,quantizer=merging",
        "dpngram,exemplars=centroid,window=0,attention=true",
        "dpngram,frontend=mmfcc,frames=segmental,normalise=false",
        "hhmm,frontend=bands16,attention=true",
        "hhmm,frontend=mfcc,quantizer=kmeans,labels=100",
    ],
)
def test_any_part_works_with_any_learner(name):
    assert [best(loaded(name), f"{word}-1") for word in WORDS] == WORDS


def test_hhmm_goes_on_learning_from_what_it_recognises():
    model = loaded("hhmm")
    before = hear(model, "banana-3").scores["banana"]
    teach(model, episode(100, "banana-3", [], "overheard"))
    assert hear(model, "banana-3").scores["banana"] > before + 1


def test_nmf_is_grounded_in_visual_features():
    looks = {"banana": "~long ~food", "telephone": "~long ~hard", "window": "~hard ~room", "kitchen": "~room ~food"}

    def taught(named):
        lesson = [
            Episode(e.id, e.audio, dict.fromkeys(looks[min(e.tags)].split() + list(e.tags) * named, 0.9), "scene")
            for e in LESSON
        ]
        return sleep(PRESETS["nmf"], lesson)[0]

    scores = hear(taught(named=False), "window-3").scores
    assert set(sorted(scores, key=scores.get)[-2:]) == {"~hard", "~room"}
    peeked = taught(named=True)
    assert peeked.tags == sorted(WORDS) and [best(peeked, f"{word}-3") for word in WORDS] == WORDS


def test_a_brain_remembers_its_presets_settings(tmp_path):
    lesson, brain = lesson_csv(tmp_path / "lesson.csv", KNOWN), tmp_path / "brain"
    acorns("teach", "--from", lesson, "--brain", brain, "--preset", "dpngram,frontend=mmfcc")
    assert recognized(brain, "telephone-1") == ["telephone"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nmf,window=3", "no setting 'window'"),
        ("nmf,labels=1", "labels is a whole number from 2"),
        ("nmf,frontend=plp", "frontend is one of"),
        ("reports,prune=nan", "prune is a number"),
        ("reports,attention=true", "frontend=static"),
        ("hhmm,quantizer=slvq", "at most 256"),
        ("default,frontend=mmfcc", "no settings"),
    ],
)
def test_a_bad_setting_is_named(name, cause):
    with pytest.raises(AcornsError, match=cause):
        PRESETS[name]
