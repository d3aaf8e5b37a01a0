"""Learning from little, and hearing in hard conditions, on real speech.

python benchmarks/robustness.py SPEECH [MEASURE...]
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr
from accuracy_common import (
    PRESET,
    audio,
    ears,
    episodes,
    exact,
    listen,
    listen_to,
    percent,
    report,
    tags_in,
    task,
    teach,
)
from scipy.signal import fftconvolve

from acorns.agent.hearing.frontend import speech_features
from acorns.agent.parts.model import Model
from acorns.agent.pipeline import Pipeline
from acorns.protocols.speech import RATE

SPEECH = Path(sys.argv[1])
random = np.random.default_rng(0)


def hush(seconds, level=1e-4):
    return (level * random.standard_normal(int(seconds * RATE))).astype(np.float32)


def taught_awake(rows):
    model, seconds = Model.blank(PRESET), []
    for episode in episodes([replace(row, kind="teach") for row in rows]):
        features, began = speech_features(ears(), episode.audio()), time.process_time()
        model.learn(episode, features)
        seconds.append(time.process_time() - began)
    return model, seconds


def spoken_part(samples):
    start, end = np.flatnonzero(ears().encode(samples).speech > 0.8)[[0, -1]] + [0, 1]
    return samples[start * PRESET.frame_samples : end * PRESET.frame_samples]


def first_word():
    """Each of 40 words as the only one, from one example, before any sleep."""
    lesson, test = task(SPEECH, "own-voice-1", "s1")
    found, false = [], []
    for row in lesson:
        model, _ = taught_awake([row])
        found += [tags_in(model, listen_to(t.path)) == list(row.tags) for t in test if t.tags == row.tags]
        false += [bool(tags_in(model, listen_to(t.path))) for t in test[::4] if t.tags != row.tags]
    report("first word", found=percent(found), other_words_accepted=percent(false))


def in_and_out_of_sentences():
    lesson, test = task(SPEECH, "own-voice-3", "s1")
    model, talk, found = teach(lesson), audio(SPEECH / "audio/talk/01.opus"), []
    for n, row in enumerate(test):
        word, around = spoken_part(audio(row.path)), talk[(2 * n + 2) * RATE :][: 2 * RATE]
        around = around * word.std() / around.std()
        joined = np.concatenate([hush(0.5), around[:RATE], word, around[RATE:], hush(0.6)])
        found.append(tags_in(model, listen(joined)) == list(row.tags))
    report("taught alone, spliced into talk", exact=percent(found))

    lesson, test = task(SPEECH, "grid")
    model, found = teach(lesson), {}
    for row in test[:60]:
        for tag, span in zip(row.tags, row.times.split(), strict=True):
            start, end = (int(float(seconds) * RATE) for seconds in span.split("-"))
            alone = np.concatenate([hush(0.5), audio(row.path)[start:end], hush(0.6)])
            found.setdefault(tag.split("=")[0], []).append(tags_in(model, listen(alone)) == [tag])
    report("taught in sentences, cut out", **{slot: percent(flags) for slot, flags in found.items()})


def unknown_words_in_other_voices():
    """What leniency to a strange voice costs: 25 of one person's words are taught, and others say all 40."""
    known, unknown = [], []
    for fold in ("s1", "s3"):
        lesson, test = task(SPEECH, "other-voices", fold)
        words = set(np.random.default_rng(0).permutation(sorted({row.tags[0] for row in lesson}))[:25])
        model = teach([row for row in lesson if row.tags[0] in words])
        known += [tags_in(model, listen_to(r.path)) == list(r.tags) for r in test if r.tags[0] in words]
        unknown += [bool(tags_in(model, listen_to(r.path))) for r in test if r.tags[0] not in words]
    report("other voices", exact=percent(known), unknown_words_accepted=percent(unknown))


def half_phrases():
    lesson, test = task(SPEECH, "wake")
    model, fired = teach(lesson), []
    for row in (row for row in test if row.tags == ("smart_mirror",)):
        for half in np.array_split(spoken_part(audio(row.path)), 2):
            fired.append(
                [bool(tags_in(model, listen(np.concatenate([hush(0.5), *[half] * n, hush(0.6)])))) for n in (1, 2)]
            )
    report(
        "half of 'smart mirror'", **dict(zip(("once", "twice"), map(percent, zip(*fired, strict=True)), strict=True))
    )


def one_at_a_time():
    for name, fold in (("own-voice-1", "s1"), ("own-voice-3", "s3"), ("orders-100", "a")):
        lesson, test = task(SPEECH, name, fold)
        awake, seconds = taught_awake(lesson)
        slept = teach([replace(row, kind="teach") for row in lesson], awake)
        figures = {
            "awake": exact(awake, test),
            "after_sleep": exact(slept, test),
            "at_once": exact(teach(lesson), test),
        }
        report(f"one lesson at a time, {name}", **figures, slowest_lesson_cpu_s=round(max(seconds[1:]), 2))


def forgetting():
    lesson, test = task(SPEECH, "own-voice-3", "s1")
    first = teach(lesson)
    more = task(SPEECH, "strangers")[0] + task(SPEECH, "orders-100")[0]
    later = teach(lesson + more, first)
    pipeline = Pipeline(later, ears())
    for path in sorted((SPEECH / "audio/talk").iterdir())[:12]:
        pipeline.follow(listen_to(path))
    moved = float(np.abs(pipeline.quantizer.codebook.centroids - first.codebook.centroids).mean())
    figures = {"before": exact(first, test), "after": exact(later, test, pipeline)}
    report("42 more words and an hour of talk", **figures, centroids_moved=round(moved, 3))


def channels():
    rooms = {path.stem: audio(path) for path in (SPEECH / "audio/background/rooms").iterdir()}
    changes = {
        "as_recorded": lambda x: x,
        "30_dB_quieter": lambda x: np.round(x * 10**-1.5 * 32768) / 32768,
        "clipped": lambda x: (4 * x / np.abs(x).max()).clip(-1, 1),
        "8_kHz": lambda x: soxr.resample(soxr.resample(x, RATE, 8000), 8000, RATE),
        **{
            name: lambda x, r=r: fftconvolve(x, r / np.linalg.norm(r))[: len(x) + RATE // 2]
            for name, r in rooms.items()
        },
    }
    right, noises = {name: [] for name in changes}, {}
    seconds = np.arange(20 * RATE) / RATE
    hum = sum(np.sin(2 * np.pi * 50 * n * seconds) / n for n in range(1, 20)) * 0.05 * (seconds > 3)
    sounds = [audio(path) for path in sorted((SPEECH / "audio/background/sounds").iterdir())]
    heard = {"silence": [listen(np.zeros(20 * RATE))], "hum": [listen(hum)], "household": list(map(listen, sounds))}
    for fold in ("s1", "s3", "s5", "s7"):
        lesson, test = task(SPEECH, "own-voice-3", fold)
        model = teach(lesson)
        for name, change in changes.items():
            right[name] += [tags_in(model, listen(change(audio(row.path)))) == list(row.tags) for row in test]
        for name, recordings in heard.items():
            noises[name] = noises.get(name, 0) + sum(len(tags_in(model, recording)) for recording in recordings)
    report("own-voice-3 through other channels", **{name: percent(flags) for name, flags in right.items()})
    report("words heard by those four brains", **noises, household_minutes=round(sum(map(len, sounds)) / RATE / 60))


if __name__ == "__main__":
    measures = first_word, in_and_out_of_sentences, unknown_words_in_other_voices, half_phrases, one_at_a_time
    for measure in (*measures, forgetting, channels):
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            measure()
