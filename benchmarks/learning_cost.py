"""The cost of teaching and of forgetting, on 120 lone words and on 319 sentences.

    python benchmarks/learning_cost.py SPEECH [--beside FOLDER] [--times 10]

FOLDER holds the package `acorns` of another release. The larger lessons repeat the recordings at other speeds.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import soxr
from live import Agent
from usage import ACORNS, report, usage, write_rows

from acorns.protocols.audio import write_audio
from acorns.protocols.lessons import read_lesson
from acorns.protocols.messages import Feedback, Forget
from acorns.protocols.speech import RATE

LESSONS = {"words": "own-voice-3/s1.teach.csv", "sentences": "orders-319/a.teach.csv"}


def repeated(lesson, times, folder):
    rows = []
    for row in read_lesson(lesson):
        samples = row.example().samples
        for speed in np.linspace(0.92, 1.08, times):
            path = folder / f"{len(rows)}.wav"
            write_audio(path, [soxr.resample(samples, speed * RATE, RATE).clip(-1, 1)], codec="pcm_s16le")
            rows.append((path, row.tags()))
    return write_rows(folder / "repeated.csv", rows)


def teach(lesson, brain, **variables):
    return vars(usage([*ACORNS, "teach", "--from", lesson, "--brain", brain], **variables))


def change(name, lesson, brain):
    """A running agent answers once the change is in use. The command also waits for the sleep that erases all trace."""
    report(f"{name}: acorns forget", **vars(usage([*ACORNS, "forget", "--episode", 1, "--brain", brain])))
    with Agent(brain) as agent:
        for request in Feedback(tags=list(read_lesson(lesson)[-1].tags()), episode=2), Forget(episode=3):
            start = time.monotonic()
            agent.client.request(request)
            report(f"{name}: {type(request).__name__} in use", wall_s=time.monotonic() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--beside", metavar="FOLDER")
    parser.add_argument("--times", type=int, default=10, help="1 leaves the larger lessons out")
    arguments = parser.parse_args()
    for name, file in LESSONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            place, lesson = partial(Path, scratch), arguments.speech.resolve() / "tasks" / file
            first = write_rows(place("first.csv"), [(row.path(), row.tags()) for row in read_lesson(lesson)[:8]])
            releases = {name: {}} | ({f"{name}, beside": {"PYTHONPATH": arguments.beside}} if arguments.beside else {})
            for release, variables in releases.items():
                teach(first, place(f"{release}, first"), **variables)  # compiles
                report(release, **teach(lesson, place(release), **variables))
            change(name, lesson, place(name))
            if (times := arguments.times) > 1:
                report(f"{name}, {times} times as many", **teach(repeated(lesson, times, place()), place("large")))


if __name__ == "__main__":
    main()
