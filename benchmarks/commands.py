"""How long the commands and the client take on a small and a large brain, and what a two-hour file costs.

    python benchmarks/commands.py SPEECH [--preset NAME]

The small brain has the 120 words of own-voice-3, and the large one grid's 500 sentences.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from live import talk_in
from usage import usage

from acorns.protocols.audio import write_audio
from acorns.protocols.speech import RATE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from harness import ACORNS, Agent, Background, acorns, clip, pause, until, wav


def timed(name, work, runs=5, audio=None):
    walls = []
    for _ in range(runs):
        start = time.monotonic()
        work()
        walls.append(time.monotonic() - start)
    result = {"what": name, "median_s": round(float(np.median(walls)), 3), "load": round(os.getloadavg()[0], 1)}
    print(json.dumps(result | ({"times_real_time": round(audio / np.median(walls))} if audio else {})), flush=True)


def command(*words, runs=5, audio=None):
    name = " ".join(word.name if isinstance(word, Path) else word for word in words)
    timed(name, partial(acorns, *words), runs, audio)


def live(folder, talk):
    """With an agent running. Leaves a recording of the talk."""
    starts = []
    timed("run, until every node is ready", lambda: starts.append(Agent(folder / "brain")), 1)
    with starts[0] as agent:
        command("status")
        timed("a request of the client", lambda: agent.client.attend(None), 21)
        with agent.client.listen("checkpoint") as parts, Background([*ACORNS, "record", folder / "run.mcap"]) as record:
            until(lambda: agent.play(pause(0.2)) or getattr(parts.get(0.1), "last", False))
            agent.play(talk)
            record.stop()
        command("record", folder / "last.mcap", "--last", runs=1)
        timed("a live lesson, its audio fed flat out", lambda: agent.teach("banana", "banana-0"), 1)
        timed("the client's sleep after it", agent.client.sleep, 1)


def on_a_brain(folder, lesson, preset, talk):
    os.environ["ACORNS_BRAIN"] = str(folder / "brain")
    word, minutes = wav(folder / "word.wav", clip("banana-0")), wav(folder / "talk.wav", talk)
    seconds, recording = len(talk) / RATE, folder / "run.mcap"
    command("teach", "--from", lesson, "--preset", preset, runs=1)
    for words in ["words"], ["settings"], ["recognize", word]:
        command(*words)
    command("recognize", minutes, runs=1, audio=seconds)
    command("evaluate", lesson.with_name(lesson.name.replace("teach", "test")), runs=1)
    command("export", folder / "exported", runs=1)
    live(folder, talk)
    for source in minutes, recording:
        command("replay", source, "--speed", "max", runs=1, audio=seconds)
    for words in ["summary", recording], ["convert", recording, folder / "run.wav"], ["forget", "banana"], ["sleep"]:
        command(*words, runs=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--preset", default="default")
    arguments = parser.parse_args()
    talk = talk_in(arguments.speech, 300)
    importing = [sys.executable, "-P", "-c", "import acorns.protocols.client"]
    timed("start Python and import the client", lambda: subprocess.run(importing, check=True))
    command("--help")
    with tempfile.TemporaryDirectory() as name:
        for size, lesson in ("large", "grid/a.teach.csv"), ("small", "own-voice-3/s1.teach.csv"):
            print(json.dumps({"brain": size}))
            (folder := Path(name, size)).mkdir()
            on_a_brain(folder, arguments.speech / "tasks" / lesson, arguments.preset, talk)
        for hours in (1 / 60, 2):  # mostly quiet, to keep it short
            minute = np.concatenate([talk[: 3 * RATE], pause(57)])
            write_audio(folder / "long.wav", (minute for _ in range(round(60 * hours))), codec="pcm_s16le")
            peak = usage([*ACORNS, "recognize", folder / "long.wav"]).peak_mb
            print(json.dumps({"what": f"recognize, {60 * hours:.0f} minutes", "peak_rss_mb": int(peak)}))


if __name__ == "__main__":
    main()
