"""Runs acorns or a rival on one fold. Each gives, for every recording, the tags that it heard, with their scores."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from acorns.protocols.errors import AcornsError

ACORNS = sys.executable, "-P", "-m", "acorns.launch"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def _output(command, text=None, **options):
    environment = os.environ | ONE_THREAD | NO_TELEMETRY
    command = list(map(str, command))
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", env=environment, **options)
    if done.returncode:
        raise AcornsError(f"{' '.join(command[:5])} failed: {done.stderr.strip()[-500:]}")
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith(("{", "["))]


def write_lesson(path, clips):
    """In the form that `acorns teach --from` and `acorns evaluate` read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [(os.path.relpath(clip.path, path.parent), " ".join(dict.fromkeys(clip.tags))) for clip in clips]
        csv.writer(file).writerows([("audio", "tags"), *rows])


@dataclass(frozen=True)
class Acorns:
    preset: str
    tuned = False  # it decides for itself

    def suits(self, fold):
        return True

    def hear(self, fold, recordings, *_):
        with tempfile.TemporaryDirectory() as scratch:
            lesson, brain = Path(scratch, "lesson.csv"), ("--brain", Path(scratch, "brain"))
            write_lesson(lesson, fold.lesson)
            _output([*ACORNS, "teach", "--from", lesson, "--preset", self.preset, *brain])
            answers = _output([*ACORNS, "recognize", *recordings, "--json", *brain])
        return [[(word["tag"], word["confidence"]) for word in answer["words"]] for answer in answers]


@dataclass(frozen=True)
class Rival:
    """A program under rivals/. It reads one order, and prints a line a recording."""

    program: str
    spelled: bool = False  # it is told how each tag is written, and does not hear the lesson
    lone_words: bool = False  # it cannot learn from a sentence
    tuned = True  # its threshold is picked afterwards

    def suits(self, fold):
        sentences = any(len(clip.tags) > 1 for clip in fold.lesson)
        return not (self.spelled and fold.language != "en") and not (self.lone_words and sentences)

    def hear(self, fold, recordings, python, cache):
        order = {
            "lesson": [] if self.spelled else [(str(clip.path), clip.tags) for clip in fold.lesson],
            "spellings": {t.rpartition("=")[2].replace("_", " "): t for clip in fold.lesson for t in clip.tags},
            "recordings": list(map(str, recordings)),
            "language": fold.language,
            "grammar": fold.grammar,
            "cache": str(cache),
        }
        return _output([python, Path(__file__).with_name("rivals") / self.program], json.dumps(order))


ENGINES = {
    "default": Acorns("default"),
    "newborn": Acorns("newborn"),
    "local-wake": Rival("with_local_wake.py", lone_words=True),
    "whisper-nearest": Rival("with_whisper.py"),
    "whisper-spelled": Rival("with_whisper.py", spelled=True),
    "pocketsphinx": Rival("with_pocketsphinx.py", spelled=True),
}
