"""What the commands, the client and the library cost, on a small and a large brain.

    python benchmarks/commands.py SPEECH [--preset NAME] [--brains DIR]

The small brain has the 120 words of own-voice-3, and the large one the sentences of orders-319.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from live import talk_in
from usage import report, usage

from acorns.agent.brain import Brain
from acorns.agent.brain_model import load_model
from acorns.agent.library import Pupil
from acorns.protocols.audio import rechunk, write_audio
from acorns.protocols.lessons import read_lesson
from acorns.protocols.speech import RATE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from harness import ACORNS, Agent, Background, clip, pause, until, wav

LESSONS = {"small": "own-voice-3/s1", "large": "orders-319/a"}


@contextmanager
def timed(name, agent=None):
    """In this process, and in the agent's."""
    processes = [psutil.Process(), *(agent.family() if agent else ())]

    def used():
        return sum(sum(process.cpu_times()[:4]) for process in processes if process.is_running())

    before, start = used(), time.monotonic()
    yield
    report(name, cpu_s=used() - before, wall_s=time.monotonic() - start)


def command(*words):
    name = " ".join(word.name if isinstance(word, Path) else word for word in words)
    report(name, **vars(usage([*ACORNS, *words])))


def live(folder, talk):
    """Leaves a recording of the talk."""
    start = time.monotonic()
    with Agent(folder / "brain") as agent:
        report("run, until every node is ready", wall_s=time.monotonic() - start)
        command("status")
        with timed("100 requests of the client", agent):
            for _ in range(100):
                agent.client.attend(None)
        with agent.client.listen("checkpoint") as parts, Background([*ACORNS, "record", folder / "run.mcap"]) as record:
            until(lambda: agent.play(pause(0.2)) or getattr(parts.get(0.1), "last", False))
            agent.play(talk)
            record.stop()
        command("record", folder / "last.mcap", "--last")
        command("why")
        with timed("a live lesson, its audio fed flat out", agent):
            agent.teach("banana", "banana-0")


def library(folder, said, talk):
    with Brain(folder / "brain") as brain:
        pupil = Pupil(brain.preset.name)
        pupil.model = load_model(brain)
    with timed("Pupil.recognize, 10 times"):
        for _ in range(10):
            pupil.recognize(said)
    with timed("Pupil.respond to the talk"):
        list(pupil.respond(rechunk([talk], RATE // 10)))
    with timed("Pupil.teach"):
        pupil.teach(clip("banana-0"), "banana")


def on_a_brain(folder, test, talk):
    os.environ["ACORNS_BRAIN"] = str(folder / "brain")
    samples, recording = read_lesson(test)[0].example().samples, folder / "run.mcap"
    said, minute = wav(folder / "said.wav", samples), wav(folder / "talk.wav", talk)
    for words in (
        *(["words"], ["settings"], ["check"], ["why", said], ["evaluate", test]),
        *(["recognize", said], ["recognize", minute], ["recognize", said, "--plot", folder / "said.png"]),
        *(["export", folder / "exported"], ["backup", folder / "backup"], ["restore", folder / "backup", "--force"]),
    ):
        command(*words)
    library(folder, samples, talk)
    command("replay", minute, "--speed", "max")
    live(folder, talk)
    for words in ["summary", recording], ["convert", recording, folder / "run.wav"]:
        command(*words)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--brains", type=Path, help="keep the two brains here, for the next run")
    arguments = parser.parse_args()
    talk, tasks = talk_in(arguments.speech, 60), arguments.speech / "tasks"
    command("--help")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size, fold in LESSONS.items():
            report(f"the {size} brain")
            if not (taught := (arguments.brains or folder / "taught") / size).exists():
                command("teach", "--from", tasks / f"{fold}.teach.csv", "--preset", arguments.preset, "--brain", taught)
            shutil.copytree(taught, folder / size / "brain")
            on_a_brain(folder / size, tasks / f"{fold}.test.csv", talk)
        minute = np.concatenate([talk[: 3 * RATE], pause(57)])  # mostly quiet, to keep it short
        write_audio(folder / "two hours.wav", (minute for _ in range(120)), codec="pcm_s16le")
        command("recognize", folder / "two hours.wav")


if __name__ == "__main__":
    main()
