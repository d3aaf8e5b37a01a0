"""The learner in-process, and the snippets of the README and the manual."""

import re
import shlex
import sys

import numpy as np
import pytest
import soxr

from acorns.agent.library import Pupil
from acorns.launch.cli import build_parser
from acorns.protocols.errors import AcornsError
from acorns.protocols.lessons import read_lesson
from acorns.protocols.speech import RATE

from harness import ACORNS, KNOWN, ROOT, Background, acorns, clip, lesson_csv, pause, talk, until, wav


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def commands(page):
    """The arguments of each acorns command in a page's shell snippets."""
    lines = "".join(snippets(page, "sh")).replace("\\\n", " ").replace("&&", "\n").splitlines()
    words = [shlex.split(line, comments=True) for line in lines]
    return [line[1:] for line in words if line and re.fullmatch(r"(\S*/)?acorns", line[0])]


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


def test_the_snippets_of_the_library_page(brain, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wav(tmp_path / "ball.wav", clip("banana-0"))
    wav(tmp_path / "some.wav", talk("banana-0"))
    for snippet in snippets("docs/library.md", "python"):
        exec(snippet, {})
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["ball", "banana"]


def test_the_snippets_of_the_readme(agent, tmp_path):
    """The demo is run by .ci/run, and the commands that need a microphone by test_microphone.py."""
    teach, echo, *rest = (line for line in commands("README.md") if line[0] not in ("demo", "devices", "run"))
    lesson_csv(tmp_path / "lesson.csv", ["umbrella"])
    wav(tmp_path / "some.wav", talk("umbrella-0"))
    (code,) = snippets("README.md", "python")
    with Background([*ACORNS, *teach]) as teaching:
        teaching.await_log("Listening")
        agent.say("kitchen-0")
        assert teaching.wait() == 0
    with Background([*ACORNS, *echo]) as echoing, Background([sys.executable, "-uPc", code]) as program:
        until(lambda: agent.say("kitchen-0") and not (program._lines.empty() or echoing._lines.empty()), "a word")
        assert f"tag={teach[1]}" in echoing.line() and program.line().split()[0] == teach[1]
    assert "umbrella" in [acorns(*line, cwd=tmp_path).stdout for line in rest][-1]


@pytest.mark.parametrize("page", ["README.md", "docs/page.md", "docs/home-assistant.md", "docs/ros.md"])
def test_the_commands_of_a_page_exist(page):
    assert [build_parser().parse_args(line).module for line in commands(page)]


def test_every_example_is_run_by_a_test():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [path.name for path in (ROOT / "examples").glob("*.*") if path.name not in tests] == []


def test_responses_follow_the_settings():
    pupil = Pupil("newborn")
    for word in KNOWN:
        for take in range(3):
            pupil.teach(clip(f"{word}-{take}"), word)
    heard = pupil.respond([talk("banana-3", "window-3", "banana-3")], wake=["window", "telephone"])
    assert [(response.wake, len(response.commands)) for response in heard] == [(None, 0), ("window", 0), ("window", 1)]
