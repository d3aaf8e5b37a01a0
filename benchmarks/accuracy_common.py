"""What the accuracy benchmarks share: tasks from a speech folder, taught and tested in this process."""

import csv
import json
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from acorns.agent.hearing.frontend import Frontend
from acorns.agent.learning.sleep import sleep
from acorns.agent.parts.episode import Belief, Episode
from acorns.agent.pipeline import UNHEARD, Pipeline, Recognition
from acorns.agent.presets import PRESETS
from acorns.protocols.audio import read_audio

PRESET = PRESETS["default"]
ears = cache(PRESET.ears)


@dataclass(frozen=True)
class Row:
    path: Path
    tags: tuple
    kind: str = "lesson"
    times: str = ""


@cache
def audio(path):
    return read_audio(path, 3600)


def task(speech, name, fold="a"):
    """The lesson and the test."""
    folder, parts = Path(speech, "tasks", name), []
    for part in ("teach", "test"):
        with open(folder / f"{fold}.{part}.csv", encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        parts.append(
            [Row((folder / r["audio"]).resolve(), tuple(r["tags"].split()), times=r.get("times")) for r in rows]
        )
    return parts


class Features:
    """A feature cache by file, so that every lesson of a benchmark shares it."""

    made = {}  # noqa: RUF012

    def __init__(self, rows):
        self.rows = rows

    def get(self, episode, key):
        return self.made.get((self.rows[episode].path, key))

    def put(self, episode, key, features):
        self.made[self.rows[episode].path, key] = features


def episodes(rows):
    return [Episode(n, partial(audio, row.path), dict.fromkeys(row.tags, 1.0), row.kind) for n, row in enumerate(rows)]


def teach(rows, previous=None, **belief):
    return sleep(PRESET, episodes(rows), previous=previous, cache=Features(rows), belief=Belief(**belief))[0]


def listen(samples):
    return Frontend(ears()).push(samples, last=True)


@cache
def listen_to(path):
    return listen(audio(path))


def tags_in(model, heard, pipeline=None):
    """The tags committed for what a frontend gave."""
    result = Recognition([], dict.fromkeys(model.tags, UNHEARD))
    result.add((pipeline or Pipeline(model, ears())).follow(heard))
    return sorted(word.tag for word in result.words)


def percent(flags):
    flags = list(flags)
    return round(100 * sum(flags) / len(flags), 1)


def exact(model, rows, pipeline=None):
    return percent(tags_in(model, listen_to(row.path), pipeline) == sorted(row.tags) for row in rows)


def report(name, **figures):
    print(json.dumps({"measure": name, **figures}), flush=True)
