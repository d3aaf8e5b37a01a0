"""The speech detector, the front-ends and SLVQ."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acorns.agent.hearing.endpoints import Endpointer, find_speech, is_clipped
from acorns.agent.hearing.frontend import Frontend
from acorns.agent.parts.frontend import EncoderUnavailable
from acorns.agent.presets import PRESETS
from acorns.agent.quantizer.slvq import Clustering, Slvq, radii
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS, RATE, Codebook, Features, Utterance

from harness import clip, need

PLAIN = Clustering(1, 2, 8, "euclidean", 1.0, 0.5, 2.0, 1000)


def hiss(seconds, level=1e-3, seed=0):
    return (level * np.random.default_rng(seed).standard_normal(int(seconds * RATE))).astype(np.float32)


def room(*words, level=1e-3):
    audio = np.concatenate([part for word in words for part in (np.zeros(RATE), clip(word))] + [np.zeros(RATE)])
    return (audio + hiss(len(audio) / RATE + 1, level)[: len(audio)]).astype(np.float32)


def loud_part(name):
    word = clip(name)
    loud = np.flatnonzero(np.abs(word) > 0.1 * np.abs(word).max())
    return word[loud[0] : loud[-1]]


def ended(audio):
    return [event for event in Endpointer().push(audio, last=True) if event.state == "ended"]


@cache
def ears(name):
    try:
        return PRESETS[name].ears()
    except EncoderUnavailable:
        need(False, "the speech encoder")


def by_utterance(messages):
    rows = {}
    for message in messages:
        if isinstance(message, Features):
            rows.setdefault(message.utterance, []).append(message.values)
    return {utterance: np.concatenate(values) for utterance, values in rows.items()}


@pytest.mark.parametrize("level", [1e-5, 1e-3, 1e-2])
def test_each_word_is_one_voiced_utterance_whatever_the_noise_level(level):
    assert [event.voiced for event in ended(room("banana-0", "window-1", level=level))] == [True, True]


def test_speech_that_sinks_almost_into_the_noise_keeps_its_utterance_open():
    audio = hiss(5, 1e-2)
    for start, seconds, level in (1.5, 0.2, 0.1), (1.7, 0.8, 0.013), (2.5, 0.2, 0.1):
        audio[int(start * RATE) :][: int(seconds * RATE)] += hiss(seconds, level, 1)
    assert [round(event.end_sample / RATE, 1) for event in ended(audio)] == [3.2]


def test_silence_and_steady_noise_hold_no_speech():
    hum = 0.1 * np.sin(2 * np.pi * 50 * np.arange(3 * RATE) / RATE).astype(np.float32)
    assert [find_speech(audio) for audio in (np.zeros(RATE, np.float32), hiss(3, 0.05), hum, hiss(0))] == [None] * 4


def test_a_click_and_a_cough_are_not_voiced():
    audio = hiss(4, 1e-4)
    audio[RATE : RATE + 800] += hiss(0.05, 0.3, 1)
    audio[2 * RATE : 2 * RATE + 4800] += hiss(0.3, 0.3, 2) * np.exp(-np.arange(4800) / 1500)
    assert [event.voiced for event in ended(audio)] == [False, False]


def test_unbroken_talk_is_cut_at_the_limit():
    word = clip("banana-0")
    loud = np.flatnonzero(np.abs(word) > 0.02)
    lengths = [event.end_sample - event.id for event in ended(np.tile(word[loud[0] : loud[-1]], 150))]
    assert len(lengths) > 1 and max(lengths) <= MAX_UTTERANCE_SECONDS * RATE


def test_a_word_is_amid_talk_only_within_a_breath_of_a_sentence():
    def amid(before, gap):
        audio = np.concatenate([np.zeros(RATE), *before, np.zeros(int(gap * RATE)), clip("kitchen-0"), np.zeros(RATE)])
        events = Endpointer().push((audio + hiss(20)[: len(audio)]).astype(np.float32), last=True)
        return [event.amid_talk for event in events if event.state == "started"]

    word = clip("banana-0")[np.abs(clip("banana-0")) > 1e-3]
    assert [amid([word] * 8, 0.7), amid([word] * 8, 2), amid([word], 0.7)] == [[False, True], *[[False, False]] * 2]


def test_clipping_is_noticed():
    word = clip("banana-0") / np.abs(clip("banana-0")).max()
    assert is_clipped((5 * word).clip(-1, 1)) and not is_clipped(word)


@pytest.mark.parametrize("name", ["default", "newborn", "reports"])
def test_features_do_not_depend_on_chunks_and_equal_those_of_the_episode(name):
    audio = room("banana-0", "window-1")
    whole = Frontend(ears(name)).push(audio, last=True)
    events, features = [m for m in whole if isinstance(m, Utterance)], by_utterance(whole)
    for event in events[1::2]:
        assert np.array_equal(features[event.id], ears(name).encode(audio[event.id : event.end_sample]).rows)

    @settings(max_examples=5, derandomize=True, deadline=None, database=None)
    @given(st.lists(st.integers(0, len(audio)), max_size=40))
    def check(cuts):
        frontend = Frontend(ears(name))
        messages = [m for chunk in np.split(audio, sorted(cuts)) for m in frontend.push(chunk)] + frontend.finish()
        assert [m for m in messages if isinstance(m, Utterance)] == events
        assert all(np.array_equal(values, features[n]) for n, values in by_utterance(messages).items())

    check()


@pytest.mark.parametrize("name", ["default", "newborn"])
def test_features_do_not_depend_on_the_level(name):
    word = clip("kitchen-0") + hiss(3)[: len(clip("kitchen-0"))]
    loud, quiet = (ears(name).encode(gain * word) for gain in (1, 0.1))
    assert np.vecdot(loud.sounds, quiet.sounds)[loud.speech > 0.5].mean() > 0.98


@pytest.mark.parametrize("name", ["default", "newborn"])
def test_a_word_said_alone_is_analysed_in_one_step_and_unbroken_talk_in_short_ones(name):
    alone = [len(m.values) for m in Frontend(ears(name)).push(room("kitchen-0"), last=True) if isinstance(m, Features)]
    assert alone[0] >= 16 and max(alone[1:]) <= 8
    steps = ears(name).open().push(np.tile(loud_part("kitchen-0"), 8))
    assert len(steps[0]) <= 40 and {len(step) for step in steps[1:]} == {8}


@pytest.mark.parametrize("name", ["default", "newborn"])
@pytest.mark.parametrize("seconds", [0.6, 0.8, 1.1, 2.5])
def test_a_word_that_follows_a_faint_noise_is_still_analysed_in_one_step(name, seconds):
    audio = np.concatenate([np.zeros(int(seconds * RATE), np.float32), loud_part("kitchen-0"), np.zeros(RATE)])
    audio = (audio + hiss(5, 2e-3)[: len(audio)]).astype(np.float32)
    analysis, whole = ears(name).open(), ears(name).encode(audio)
    steps = [step for chunk in np.array_split(audio, 37) for step in analysis.push(chunk)]
    assert sum(step.levels_db.max() > whole.levels_db.max() - 10 for step in steps) == 1
    assert np.array_equal(whole.layout.join(steps).rows, whole[: sum(map(len, steps))].rows)


@pytest.mark.parametrize("name", ["default", "newborn"])
def test_a_second_word_in_an_utterance_that_noise_held_open_is_analysed_in_one_step_too(name):
    audio = np.tile(np.pad(loud_part("kitchen-0"), (RATE // 5, 2 * RATE)), 2)
    steps = ears(name).open().push(audio + hiss(9, 2e-3)[: len(audio)])
    peaks = np.array([step.levels_db.max() for step in steps])
    assert (peaks > peaks.max() - 10).sum() == 2


@pytest.mark.parametrize("frames", range(14, 19))
def test_a_pause_is_noticed_at_its_seventh_frame(frames):
    analysis = ears("newborn").open()
    audio = hiss(2, 1e-4)
    audio[: frames * analysis.hop - 100] *= 1000
    needed = (frames + 6.5) * analysis.hop + 352  # half a window beyond the middle of that frame
    assert not analysis.push(audio[: int(needed) - 1])
    assert analysis.push(audio[int(needed) - 1 :][:1])


@pytest.mark.parametrize("name", ["default", "newborn"])
def test_speech_is_told_from_pauses_and_has_its_pitch(name):
    frames = ears(name).encode(room("banana-0")[RATE - 2560 :])
    loud = frames.levels_db > frames.levels_db.max() - 15
    assert frames.speech[loud].min() > 0.5 > frames.speech[-20:].max()
    assert 50 * 2 ** (np.median(frames.pitch[loud]) / 12) == pytest.approx(200, rel=0.35)


def test_the_trained_ear_hears_a_word_through_beeps_and_takes_them_for_a_pause():
    word = np.pad(loud_part("umbrella-0"), RATE) + hiss(4)[: len(loud_part("umbrella-0")) + 2 * RATE]
    seconds = np.arange(len(word)) / RATE
    beeps = (0.5 * np.abs(word).max() * np.sin(2 * np.pi * 2000 * seconds) * (seconds % 0.25 < 0.12)).astype(np.float32)
    quiet, alarmed = ears("default").encode(word), ears("default").encode(word + beeps)
    assert np.vecdot(quiet.sounds, alarmed.sounds)[quiet.speech > 0.8].mean() > 0.75
    assert alarmed.speech[5:35].max() < 0.5


def test_a_gap_breaks_the_utterance_and_keeps_the_noise_level():
    frontend, audio = Frontend(ears("newborn")), room("banana-0")
    frontend.push(audio[: int(1.4 * RATE)])
    assert [m.state for m in frontend.skip_to(10 * RATE)] == ["broken"]
    assert frontend.push(audio[int(0.8 * RATE) : int(1.5 * RATE)])[0].state == "started"


def test_slvq_merges_within_a_radius_and_founds_a_cluster_beyond_it():
    slvq = Slvq(PLAIN)
    slvq.adapt(np.array([[0, 0], [0.6, 0], [0.6, 0.3], [5, 5]], np.float32))
    book = slvq.snapshot()
    assert book.counts[0, :3].tolist() == [3, 1, 0]
    assert np.allclose(book.centroids[0, :2], [[0.4, 0.1], [5, 5]])


@pytest.mark.parametrize("seed", range(5))
def test_each_frame_gets_its_nearest_label(seed):
    random = np.random.default_rng(seed)
    centroids, frames = (random.normal(0, 10.0 ** (seed - 2), s).astype(np.float32) for s in ((1, 8, 2), (50, 2)))
    labels = PLAIN.label(Codebook(centroids, np.ones((1, 8), np.float32)), frames)
    assert (labels[:, 0] == np.square(frames[:, None] - centroids).sum(axis=2).argmin(axis=1)).all()


def test_radii_follow_equations_2_4_and_2_5():
    places, counts = np.array([0.0, 1, 5]), np.array([2, 1, 1], np.float32)
    # The weights are 6/4, 6/4 and 14/4.
    assert np.allclose(radii(np.abs(places[:, None] - places), counts, 1, 3), [1, 1, 3])
    assert np.allclose(radii(np.zeros((1, 1), np.float32), counts[:1], 1, 3), [2])


def test_sleep_merges_close_clusters_by_their_counts():
    centroids, counts = np.zeros((1, 8, 2), np.float32), np.zeros((1, 8), np.float32)
    centroids[0, :3, 0], counts[0, :3] = [0, 0.4, 9], [3, 1, 2]
    book = Slvq(PLAIN, Codebook(centroids, counts)).snapshot()
    used = book.counts[0] > 0
    assert sorted(zip(book.centroids[0, used, 0].round(3), book.counts[0, used], strict=True)) == [
        (np.float32(0.1), 4),
        (9, 2),
    ]


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 1000), st.floats(0.1, 50))
def test_the_codebook_stays_bounded_and_finite(seed, spread):
    slvq = Slvq(PLAIN)
    slvq.adapt(np.random.default_rng(seed).normal(0, spread, (300, 2)).astype(np.float32))
    slvq.sleep()
    book = slvq.snapshot()
    assert 1 <= (book.counts > 0).sum() <= 8 and book.counts.sum() <= 300 and np.isfinite(book.centroids).all()


def test_a_snapshot_is_published_between_utterances_and_bad_frames_never_reach_it():
    preset = PRESETS["reports"]
    quantizer = preset.quantizer.open(preset.quantizer.blank())
    frames = np.random.default_rng(0).normal(size=(50, 14)).astype(np.float32)
    quantizer.push(Utterance(0, "started", 0))
    assert quantizer.push(Features(0, 0, frames * np.nan)) == []
    assert not quantizer.push(Features(0, 0, frames))[0].values.any()
    book, started = quantizer.push(Utterance(9000, "started", 9000))
    assert book.counts.sum() == 50 and np.isfinite(book.centroids).all() and started.id == 9000
