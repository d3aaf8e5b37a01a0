"""Processor time beside a rival's, and how it grows with the vocabulary and the episodes.

    python benchmarks/scale.py SPEECH [PYTHON]

PYTHON is an interpreter that has local-wake, as SPEECH/peers.py describes. The live agent needs PulseAudio.
The 500 "words" are the 40 of own-voice-3 and 460 stretches of talk, each with one example.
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
    """The difference between two minutes and one second of talk leaves start-up out."""
    files = folder / "long.wav", folder / "short.wav"
    write_audio(files[0], [talk[: 121 * RATE]])
    write_audio(files[1], [talk[:RATE]])
    engines = {"default": (ACORNS, []), "newborn": (ACORNS, ["--preset", "newborn"])}
    if sys.argv[2:]:
        engines["local-wake"] = [sys.argv[2], SPEECH / "peers.py", "local-wake"], []
    for name, (engine, options) in engines.items():
        brain = "--brain", folder / name
        teaching = cpu_of(*engine, "teach", "--from", SPEECH / "tasks/own-voice-3/s1.teach.csv", *brain, *options)
        _, long, short = (cpu_of(*engine, "recognize", file, *brain, "--json") for file in (files[1], *files))
        report(name, teach_cpu_s=round(teaching, 1), share_of_a_core=round((long - short) / 120, 4))
    with ExitStack() as stack:
        stack.callback((pulse := Pulse(folder)).stop)
        agent = stack.enter_context(Agent(folder / "default", "--device", "vmic", env=pulse.env))
        report("default, live, all processes", share_of_a_core=cost(agent, pulse, talk[: 60 * RATE])["cores"])


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def vocabulary(folder, talk):
    lesson, source = task(SPEECH, "own-voice-3", "s1")[0], audio(SPEECH / "audio/talk/02.opus")
    more = [Row(folder / f"{n}.wav", (f"word{n}",)) for n in range(461)]
    for n, row in enumerate(more):
        write_audio(row.path, [source[n * 10_000 :][:10_000]])
    small = teach(lesson)
    large, whole = timed(lambda: teach(lesson + more[:-1]))
    _, patch = timed(lambda: teach(lesson + more, large))
    seconds = np.split(talk[: 120 * RATE], 120)  # as a file is read
    costs = np.median([[timed(partial(recognize, m, ears(), seconds))[1] for m in (small, large)] for _ in range(5)], 0)
    figures = {"listening_against_40": round(costs[1] / costs[0], 2), "first_sleep_cpu_s": round(whole)}
    report(f"{len(large.tags)} words", **figures, sleep_after_one_more_cpu_s=round(patch, 1))


def episodes(folder, talk):
    for name, few in ("orders-319", 32), ("grid", 50):
        lesson, costs = task(SPEECH, name)[0], []
        for rows in lesson[:few], lesson[: 10 * few]:
            Features.made.clear()
            costs.append(timed(partial(teach, rows))[1])
        report(f"teaching {few} of {name}, and ten times as many", cpu_s=np.round(costs, 1).tolist())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (side_by_side, vocabulary, episodes):
            measure(Path(scratch), audio(SPEECH / "audio/talk/01.opus"))
