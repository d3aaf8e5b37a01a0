"""Processor time beside a rival's, and how it grows with the vocabulary and the episodes.

    python benchmarks/scale.py SPEECH [PYTHON]

PYTHON is an interpreter that has local-wake, as SPEECH/peers.py describes. The live agent needs PulseAudio.
The 500 "words" are the 40 of own-voice-3 and 460 stretches of talk, each with one example.
A pair of seconds is processor time, and time on the clock.
"""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from accuracy_common import Features, Row, audio, ears, report, task, teach
from live import Agent, Pulse, cost

from acorns.agent.pipeline import recognize
from acorns.protocols.audio import write_audio
from acorns.protocols.speech import RATE

SPEECH = Path(sys.argv[1])
ACORNS = [sys.executable, "-P", "-m", "acorns.launch"]


def cpu_of(*command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def side_by_side(folder, talk):
    """A shared host's speed drifts, so the engines take turns, three times over."""
    files = folder / "long.wav", folder / "short.wav"
    write_audio(files[0], [talk[: 121 * RATE]])
    write_audio(files[1], [talk[:RATE]])
    engines = {"default": (ACORNS, []), "newborn": (ACORNS, ["--preset", "newborn"])}
    if sys.argv[2:]:
        engines["local-wake"] = [sys.argv[2], SPEECH / "peers.py", "local-wake"], []
    lesson = "teach", "--from", SPEECH / "tasks/own-voice-3/s1.teach.csv"
    for name, (engine, options) in engines.items():
        report(name, teach_cpu_s=round(cpu_of(*engine, *lesson, "--brain", folder / name, *options), 1))

    def listening(name):
        """The difference between two minutes and one second of talk leaves start-up out."""
        engine, options = engines[name][0], ("--brain", folder / name, "--json")
        _, long, short = (cpu_of(*engine, "recognize", file, *options) for file in (files[1], *files))
        return round((long - short) / 120, 4)

    with ExitStack() as stack:
        stack.callback((pulse := Pulse(folder)).stop)
        for turn in range(3):
            shares = {name: listening(name) for name in engines}
            with Agent(folder / "default", "--device", "vmic", env=pulse.env) as agent:
                live = cost(agent, pulse, talk[40 * turn * RATE :][: 40 * RATE])["cores"]
            report("share of a core in talk", **shares, live=live)


def timed(work):
    """Its result, and the seconds that it took of the processor and of the clock."""
    began = np.array([time.process_time(), time.monotonic()])
    return work(), [time.process_time(), time.monotonic()] - began


def vocabulary(folder, talk):
    lesson, source = task(SPEECH, "own-voice-3", "s1")[0], audio(SPEECH / "audio/talk/02.opus")
    more = [Row(folder / f"{n}.wav", (f"word{n}",)) for n in range(461)]
    for n, row in enumerate(more):
        write_audio(row.path, [source[n * 10_000 :][:10_000]])
    small = teach(lesson)
    large, whole = timed(lambda: teach(lesson + more[:-1]))
    _, again = timed(lambda: teach(lesson + more, large))
    models, seconds = (small, large), np.split(talk[: 120 * RATE], 120)  # as a file is read
    costs = np.median([[timed(partial(recognize, m, ears(), seconds))[1][0] for m in models] for _ in range(5)], 0)
    figures = {"listening_against_40": round(costs[1] / costs[0], 2), "first_sleep_s": whole.round().tolist()}
    report(f"{len(large.tags)} words", **figures, sleep_after_one_more_s=again.round(1).tolist())


def episodes(folder, talk):
    for name, few in ("orders-319", 32), ("grid", 50):
        lesson, costs = task(SPEECH, name)[0], []
        for rows in lesson[:few], lesson[: 10 * few]:
            Features.made.clear()
            costs.append(timed(partial(teach, rows))[1])
        report(f"teaching {few} of {name}, and ten times as many", seconds=np.round(costs, 1).tolist())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (side_by_side, vocabulary, episodes):
            measure(Path(scratch), audio(SPEECH / "audio/talk/01.opus"))
