"""Backups, exports by tag, and what version 0.1.0 wrote."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from acorns.agent.brain import DATABASE, Brain

from harness import ROOT, acorns, contents, json_lines, recognized, refusal

RELEASED = ROOT / "tests" / "support" / "released-0.1.0"  # made by that version, from synthetic speech


def held(folder):
    with Brain(folder) as brain:
        episodes = [
            (entry.tags, entry.kind, entry.source, brain.audio(entry.id).tobytes()) for entry in brain.entries()
        ]
        return brain.preset.name, brain.settings, sorted(episodes, key=lambda episode: episode[-1])


def test_a_backup_is_taken_and_restored_while_the_agent_runs(agent, tmp_path):
    file = tmp_path / "my.backup"
    agent.client.configure(wake_seconds=3.0, min_confidence={"window": 0.2})
    before = held(agent.brain)
    assert "9 episodes" in acorns("backup", file).stdout
    assert file.stat().st_mode & 0o077 == 0
    agent.client.configure(wake_seconds=5.0, min_confidence={})
    agent.client.forget("banana")
    agent.teach("kitchen", "kitchen-0")
    assert "--force" in refusal("restore", file)
    acorns("restore", file, "--force")
    assert held(agent.brain) == before
    assert agent.client.configure() == before[1]
    assert agent.say("banana-3", "kitchen-0") == ["banana"]
    assert b"kitchen" not in b"".join(contents(agent.brain).values())


def test_a_brain_of_0_1_0_opens_whole_and_moves_to_a_new_folder(tmp_path):
    old, new, file = shutil.copytree(RELEASED / "brain", tmp_path / "old"), tmp_path / "new", tmp_path / "file"
    preset, settings, episodes = held(old)
    assert (preset, settings.min_confidence, settings.cap_minutes) == ("newborn", {"window": 0.3}, 30)
    assert sorted(tag for tags, *_ in episodes for tag in tags) == sorted(
        ["banana", "banana", "window", "window", "telephone", "kitchen"]
    )
    assert recognized(old, "kitchen-0") == ["kitchen"]
    acorns("forget", "--episode", 1, "--brain", old)
    assert [len(list((old / name).iterdir())) for name in ("generations", "cache")] == [1, 5]
    acorns("backup", file, "--brain", old)
    acorns("restore", file, "--brain", new)
    assert held(new) == held(old)
    assert [row["episode"] for row in json_lines("words", "--episodes", "--brain", new)] == [2, 3, 4, 5, 6]
    assert recognized(new, "banana-1") == ["banana"]


def test_a_recording_of_0_1_0_plays_with_its_brain_and_its_lesson():
    (summary,) = json_lines("summary", RELEASED / "run.mcap")
    assert (summary["has_brain"], summary["cut_off"], sum(summary["topics"].values())) == (True, False, 139)
    responses = json_lines("replay", RELEASED / "run.mcap", "--speed", "max")
    heard = [word["tag"] for response in responses if response["origin"] == "replay" for word in response["words"]]
    assert heard == ["banana", "telephone"]


@pytest.mark.parametrize("damage", ["cut", "audio", "text"])
def test_a_damaged_backup_is_refused_and_changes_nothing(brain, tmp_path, damage):
    file, before = shutil.copy(brain / DATABASE, tmp_path / "file"), contents(brain)
    if damage == "audio":
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            database.execute("UPDATE audio SET samples = zeroblob(length(samples)) WHERE episode = 9")
    else:
        file.write_bytes(file.read_bytes()[:200_000] if damage == "cut" else b"audio,tags\n" * 100)
    assert "is not a whole backup" in refusal("restore", file, "--force")
    assert contents(brain) == before


def test_forget_erases_what_a_killed_restore_has_left(brain):
    shutil.copy(brain / DATABASE, brain / "restoring.1")
    acorns("forget", "banana")
    assert b"banana" not in b"".join(contents(brain).values())


def test_export_by_tag(brain, tmp_path):
    assert "kitchen is not known" in refusal("export", tmp_path / "out", "--tags", "kitchen")
    assert "6 episodes" in acorns("export", tmp_path / "out", "--tags", "window", "banana").stdout
    assert "telephone" not in (tmp_path / "out" / "lesson.csv").read_text("utf-8")
