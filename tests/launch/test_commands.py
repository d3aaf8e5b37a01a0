"""The command line with no agent running."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from acorns.agent.brain import Brain, locked
from acorns.agent.dialogue.voice import Voice
from acorns.protocols.speech import RATE

from harness import (
    KNOWN,
    ROOT,
    SPEECH,
    acorns,
    clip,
    contents,
    importing_from,
    json_lines,
    lesson_csv,
    pause,
    recognized,
    refusal,
    talk,
    wav,
)


def episodes(brain):
    return json_lines("words", "--episodes", "--brain", brain)


def test_recognize_gives_words_and_scores_and_writes_nothing(brain, tmp_path):
    before = contents(brain)
    file = wav(tmp_path / "two words.wav", talk("window-3", "banana-3"))
    (answer,) = json_lines("recognize", file)
    assert (answer["audio"], sorted(answer["scores"])) == (str(file), KNOWN)
    assert [word["tag"] for word in answer["words"]] == ["window", "banana"]
    assert 1.4 < answer["words"][0]["start"] < answer["words"][0]["end"] < answer["words"][1]["start"]
    assert contents(brain) == before
    assert all(path.stat().st_mode & 0o077 == 0 for path in [brain, *brain.rglob("*")])


def test_recognize_goes_on_past_a_bad_file(brain):
    done = acorns("recognize", "missing.wav", SPEECH / "banana-3.opus", ok=False)
    assert done.stderr == "acorns: cannot read missing.wav: No such file or directory\n"
    assert "banana-3.opus: banana (" in done.stdout


def test_a_lesson_taught_twice_is_stored_once_and_exports_and_imports(brain, tmp_path):
    before = episodes(brain)
    assert "9 of them stored already" in acorns("teach", "--from", lesson_csv(tmp_path / "again.csv", KNOWN)).stdout
    assert episodes(brain) == before
    acorns("export", tmp_path / "out")
    acorns("teach", "--from", tmp_path / "out", "--brain", tmp_path / "copy", "--preset", "newborn")
    assert episodes(tmp_path / "copy") == before
    assert recognized(tmp_path / "copy", "window-3") == ["window"]


def test_a_folder_lesson_warns_of_clipped_and_empty_recordings(tmp_path):
    folder = tmp_path / "lesson" / "the [red] kitchen"
    folder.mkdir(parents=True)
    shutil.copy(SPEECH / "kitchen-0.opus", folder)
    wav(folder / "loud.wav", (30 * clip("kitchen-1")).clip(-1, 1))
    wav(folder / "nothing.wav", pause())
    done = acorns("teach", "--from", folder.parent, "--preset", "reports")
    assert "loud.wav: it is clipped" in done.stderr
    assert "nothing.wav: there is no speech" in done.stderr
    assert [(row["tag"], row["episodes"]) for row in json_lines("words")] == [("the_[red]_kitchen", 2)]
    assert "the_[red]_kitchen" in acorns("words").stdout


def test_a_lesson_with_bad_rows_names_them_all_and_teaches_nothing(brain, tmp_path):
    good, before = SPEECH / "kitchen-0.opus", contents(brain)
    lesson = tmp_path / "bad.csv"
    lesson.write_text(f"audio,tags\n{good},kitchen\ngone.wav,a\nbad.csv,b\n{good},a=b=c\n{good},\n")
    lines = acorns("teach", "--from", lesson, ok=False).stderr.splitlines()
    assert [line.partition(":")[0] for line in lines] == ["row 3", "row 4", "row 5", "row 6", "acorns"]
    assert contents(brain) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["teach", "two words"], "white space"),
        (["teach", "ball"], "needs a running agent"),
        (["teach", "--from", "missing.csv"], "cannot read missing.csv"),
        (["teach", "--from", SPEECH / "banana-0.opus"], "a lesson is a folder, or a file saved as CSV"),
        (["forget", "kitchen"], "not known"),
        (["forget", "--episode", "99"], "no episode 99"),
        (["words", "--preset", "default"], "has the preset newborn"),
        (["words", "--brain", "nowhere"], "no brain in"),
        (["settings", "--theta", "2"], "from 0 to 1"),
        (["run", "--source", "missing.wav"], "cannot read"),
        (["run", "--no-capture", "--preset", "best"], "no preset 'best'"),
        (["run", "--no-capture", "--bus", "udp://x"], "neither ipc"),
        (["run", "--no-capture", "--bus", "tcp://127.0.0.1:45871"], "acorns keys"),
        (["run", "--no-capture", "--brain", SPEECH], "not an empty folder"),
        (["fit-prior", "--talk", SPEECH, "--sounds", SPEECH], "give --out FILE"),
        (["echo", "words"], "no topic 'words'"),
        (["status"], "no agent is running"),
        (["replay", __file__], "cannot be decoded"),
        (["summary", __file__], "not a recording"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_brain_alone(brain, tmp_path, arguments, cause):
    before = contents(brain)
    assert cause in refusal(*arguments, cwd=tmp_path)
    assert contents(brain) == before


def test_without_pyaudio_run_says_what_to_install(tmp_path):
    (tmp_path / "pyaudio.py").write_text("raise ImportError")
    assert "pip install pyaudio" in refusal("run", env=importing_from(tmp_path))
    assert not (tmp_path / "brain").exists()


def test_without_the_encoder_teach_names_the_ways_out_and_the_demo_uses_newborn(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "ACORNS_ENCODER": ""}
    offline |= {name: str(tmp_path) for name in ("HOME", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")}
    line = refusal("teach", "--from", lesson_csv(tmp_path / "lesson.csv", KNOWN), env=offline)
    assert "ACORNS_ENCODER" in line and "--preset newborn" in line
    done = acorns("demo", env=offline)
    assert "goes on with newborn" in done.stderr
    assert "I don't know that" in done.stdout.splitlines()[5]
    (score,) = (line for line in done.stdout.splitlines() if "new sentences" in line)
    assert int(score.split()[0]) >= 7
    assert not (tmp_path / "brain").exists()


def test_forget_erases_the_audio_and_all_that_came_from_it(brain):
    with Brain(brain) as opened:
        audio = opened.audio(1).tobytes()[20000:20064]
    assert audio in b"".join(contents(brain).values())
    assert acorns("forget", "banana").stdout == "Forgot banana, and erased 3 episodes.\n"
    assert audio not in b"".join(contents(brain).values())
    assert b"banana" not in b"".join(contents(brain).values())
    with Brain(brain) as opened:
        assert {path.name for path in (brain / "cache").iterdir()} == set(opened.digests().values())
    assert len(list((brain / "generations").iterdir())) == 1
    assert sorted(json_lines("recognize", SPEECH / "banana-3.opus")[0]["scores"]) == KNOWN[1:]
    assert acorns("forget", "--last").stdout == "Forgot episode 9 (window).\n"


@pytest.mark.parametrize("damage", ["truncate", "flip", "delete"])
def test_damaged_derived_files_lose_nothing(brain, damage):
    for path in brain.rglob("*.npz"):
        data = path.read_bytes()
        middle = len(data) // 2
        path.write_bytes(data[:middle] + (b"" if damage == "truncate" else bytes(b ^ 255 for b in data[middle:])))
        if damage == "delete":
            path.unlink()
    assert recognized(brain, "banana-3") == ["banana"]
    acorns("sleep")
    assert recognized(brain, "window-3") == ["window"]


def test_a_brain_from_a_newer_version_is_refused_untouched(brain, tmp_path):
    with closing(sqlite3.connect(brain / "episodes.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    before = contents(brain)
    for command in (["run", "--no-capture"], ["sleep"], ["teach", "--from", lesson_csv(tmp_path / "l.csv", KNOWN)]):
        assert "newer version" in refusal(*command)
    assert contents(brain) == before


def test_a_brain_has_one_writer(brain):
    with locked(brain, None):
        assert "in use" in refusal("forget", "banana")


def test_a_brain_changes_its_ears(brain):
    acorns("sleep", "--preset", "reports")
    scores = json_lines("recognize", SPEECH / "window-3.opus", "--preset", "reports")[0]["scores"]
    assert max(scores, key=scores.get) == "window"


def test_evaluate_lists_the_confusions(brain, tmp_path):
    lesson = lesson_csv(tmp_path / "test.csv", KNOWN, takes=[3])
    lesson.write_text(lesson.read_text().replace(",window", ",kitchen") + f"{wav(tmp_path / 'hush.wav', pause())},-\n")
    (result,) = json_lines("evaluate", lesson)
    assert (result["recordings"], result["exact"], result["untaught"]) == (4, 75, ["kitchen"])
    assert result["confusions"] == [{"said": "kitchen", "heard": "window", "count": 1}]


def test_settings_are_remembered_and_apply_to_recognize(brain):
    assert not json.loads(acorns("settings", "--json").stdout)["scene"]
    acorns("settings", "--scene", "--require", "banana", "0.5", "--active", "window")
    (settings,) = json_lines("settings", "--require", "window", "0.25")
    assert (settings["scene"], settings["min_confidence"]) == (True, {"banana": 0.5, "window": 0.25})
    assert recognized(brain, "banana-3") == []


def test_silence_and_an_empty_file_give_no_words(brain, tmp_path):
    files = [wav(tmp_path / f"{length}.wav", np.zeros(length, np.float32)) for length in (0, 10, 48000)]
    assert [answer["words"] for answer in json_lines("recognize", *files)] == [[], [], []]


def test_the_voice_cuts_a_word_out_of_the_sentence_that_taught_it(tmp_path):
    acorns("teach", "--from", ROOT / "launch" / "demo_lesson" / "teach.csv", "--preset", "newborn")
    with Brain(tmp_path / "brain") as brain:
        word = Voice(brain).clip("thing=basket")
        sentences = [brain.audio(entry.id) for entry in brain.entries() if "thing=basket" in entry.tags]
    (sentence,) = (audio for audio in sentences if word.tobytes() in audio.tobytes())
    assert 0.2 * RATE < len(word) < 0.6 * len(sentence)


def test_a_lesson_that_retags_the_wake_word_away_says_so(brain, tmp_path):
    acorns("settings", "--wake", "banana")
    lesson = lesson_csv(tmp_path / "lesson.csv", ["banana"])
    lesson.write_text(lesson.read_text().replace(",banana", ",fruit"))
    assert "the wake word has no examples left" in acorns("teach", "--from", lesson).stderr
