"""The learner in-process."""

import re
import sys

import numpy as np
import pytest
import soxr
from threadpoolctl import ThreadpoolController

from acorns.agent.library import Pupil
from acorns.agent.pipeline import Pipeline
from acorns.protocols.errors import AcornsError
from acorns.protocols.lessons import read_lesson
from acorns.protocols.speech import RATE

from harness import KNOWN, ROOT, Background, clip, pause, talk


def test_a_pupil_takes_any_common_array_and_streams_the_same_words():
    pupil = Pupil("newborn")
    for take in range(3):
        pupil.teach(clip(f"banana-{take}"), "banana")
        stereo = np.repeat(soxr.resample(clip(f"window-{take}"), RATE, 44100)[:, None], 2, axis=1)
        pupil.teach((stereo * 30000).astype(np.int16), "نافذة", rate=44100)
    audio = talk("window-0", "banana-1")
    assert [word.tag for word in pupil.recognize(audio)] == ["نافذة", "banana"]
    pupil.sleep()
    words = pupil.recognize(audio.astype(np.float64))
    assert [word.tag for word in words] == ["نافذة", "banana"]
    streamed = [(w.tag, w.start, w.end) for w in pupil.listen(np.array_split(audio, 37)) if w.state == "committed"]
    assert streamed == [(w.tag, w.start, w.end) for w in words]

    word = clip("kitchen-0")
    for cause, samples, tags, rate in [
        ("no speech", pause(), ["a"], RATE),
        ("at least one tag", word, [], RATE),
        ("white space", word, ["a b"], RATE),
        ("from -1 to 1", word * 32768, ["a"], RATE),
        ("from -1 to 1", word * np.nan, ["a"], RATE),
        ("shape", np.stack([word, word]), ["a"], RATE),
        ("longer than 30", np.tile(word, 60), ["a"], RATE),
        ("rate", word, ["a"], 16),
    ]:
        with pytest.raises(AcornsError, match=cause):
            pupil.teach(samples, *tags, rate=rate)
    assert pupil.model.tags == ["banana", "نافذة"]


def test_the_in_process_example():
    rows, path = (
        read_lesson(ROOT / "launch" / "demo_lesson" / "test.csv"),
        ROOT / "examples" / "in_process.py",
    )
    assert sum(map(bool, path.read_text("utf-8").splitlines())) <= 10
    with Background([sys.executable, "-P", path]) as example:
        heard = [set(re.findall(r"'(\w+=\w+)'", example.line())) for _ in rows]
        assert example.wait() == 0
    assert sum(tags == set(row.tags()) - {"-"} for tags, row in zip(heard, rows, strict=True)) >= 7


def test_responses_follow_the_settings():
    pupil = Pupil("newborn")
    for word in KNOWN:
        for take in range(3):
            pupil.teach(clip(f"{word}-{take}"), word)
    heard = pupil.respond([talk("banana-3", "window-3", "banana-3")], wake=["window", "telephone"])
    assert [(response.wake, len(response.commands)) for response in heard] == [(None, 0), ("window", 0), ("window", 1)]


def test_blas_has_one_thread_while_a_pupil_works_and_its_own_in_between(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in blas.info()}

    blas, pupil, inside = ThreadpoolController().select(user_api="blas"), Pupil("newborn"), []
    monkeypatch.setattr(Pipeline, "push", lambda *_: inside.append(threads()) or [])
    with blas.limit(limits=2):
        between = []
        assert not list(pupil.listen(between.append(threads()) or pause() for _ in range(2)))
    assert (inside, between) == ([{1}] * 3, [{2}] * 2)
