"""The command that makes the accuracy tables, on synthetic words laid out as a public collection is."""

import importlib.util
import subprocess
import sys

import pytest

from harness import KNOWN, ROOT, clip, wav

FIGURES = ROOT / "benchmarks" / "figures"


@pytest.fixture(scope="module")
def scoring():
    spec = importlib.util.spec_from_file_location("scoring", FIGURES / "scoring.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_it_builds_a_task_and_writes_its_table_into_a_page(tmp_path):
    for word in KNOWN:
        (folder := tmp_path / "dataset" / word).mkdir(parents=True)
        for take in range(4):
            wav(folder / f"00000001_NO_0{take}.wav", clip(f"{word}-{take}"))
    (page := tmp_path / "page.md").write_text("Kept\n<!-- figures -->\nstale\n<!-- end of figures -->\n", "utf-8")
    options = "--arabic", tmp_path / "dataset", "--tasks", "own-voice-3", "--engines", "newborn", "--page", page
    subprocess.run([sys.executable, FIGURES, tmp_path / "out", *options], check=True)
    text = page.read_text("utf-8")
    assert text.startswith("Kept\n") and "stale" not in text and "| own-voice-3 | 3 | 100.0 |" in text
    lesson, test = (
        (tmp_path / f"out/tasks/own-voice-3/s1.{part}.csv").read_text("utf-8") for part in ("teach", "test")
    )
    assert set(lesson.split()) & set(test.split()) == {"audio,tags"}


def test_only_a_rival_gets_its_best_threshold(scoring):
    trials = [
        scoring.Trial(("go",), [("go", 0.9), ("stop", 0.8)]),
        scoring.Trial(("stop",), [("stop", 0.7)]),
        scoring.Trial((), [("go", 0.6)]),
        scoring.Trial((), [("go", 0.75), ("go", 0.1)], talk_seconds=1800),
    ]
    assert scoring.figures_of(trials, tuned=False) == scoring.Figures(1, 2, 1, 1, 2, 0.5)
    assert scoring.figures_of(trials, tuned=True) == scoring.Figures(2, 2, 0, 1, 1, 0.5)
    assert [round(scoring.upper_bound(events, 2), 2) for events in (0, 1)] == [1.5, 2.37]
