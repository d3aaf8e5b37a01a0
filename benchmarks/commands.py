"""How long the commands and the client take, on a brain of 40 words, and what a two-hour file costs.

    python benchmarks/commands.py SPEECH [--preset NAME]

SPEECH is a folder with tasks/own-voice-3/s1.teach.csv and audio/talk.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from acorns.protocols.audio import read_audio, write_audio
from acorns.protocols.speech import RATE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "platform"))
from harness import ACORNS, Agent, acorns, clip, pause, wav

PEAK = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
PEAK += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000)"


def timed(name, work, runs=5, audio=None):
    walls = []
    for _ in range(runs):
        start = time.monotonic()
        work()
        walls.append(time.monotonic() - start)
    result = {"what": name, "median_s": round(float(np.median(walls)), 3), "load": round(os.getloadavg()[0], 1)}
    print(json.dumps(result | ({"times_real_time": round(audio / np.median(walls))} if audio else {})), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--preset", default="default")
    arguments = parser.parse_args()
    talk = np.concatenate([read_audio(path, 3600) for path in sorted((arguments.speech / "audio" / "talk").iterdir())])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["ACORNS_BRAIN"] = str(folder / "brain")
        acorns("teach", "--from", arguments.speech / "tasks/own-voice-3/s1.teach.csv", "--preset", arguments.preset)
        word, minutes = wav(folder / "word.wav", clip("banana-0")), wav(folder / "talk.wav", talk[: 300 * RATE])
        importing = [sys.executable, "-P", "-c", "import acorns.protocols.client"]
        timed("start Python and import the client", lambda: subprocess.run(importing, check=True))
        timed("--help", lambda: acorns("--help"))
        timed("words", lambda: acorns("words"))
        timed("recognize, one word", lambda: acorns("recognize", word))
        timed("replay --speed max, five minutes of talk", lambda: acorns("replay", minutes, "--speed", "max"), 1, 300)
        starts = []
        timed("run, until every node is ready", lambda: starts.append(Agent(folder / "brain")), 1)
        with starts[0] as agent:
            timed("status", lambda: acorns("status"))
            timed("a request of the client", lambda: agent.client.attend(None), 21)
        for hours in (1 / 60, 2):  # mostly quiet, to keep it short
            minute = np.concatenate([talk[: 3 * RATE], pause(57)])
            write_audio(folder / "long.wav", (minute for _ in range(round(60 * hours))), codec="pcm_s16le")
            peak = subprocess.check_output([sys.executable, "-c", PEAK, *ACORNS, "recognize", folder / "long.wav"])
            print(json.dumps({"what": f"recognize, {60 * hours:.0f} minutes", "peak_rss_mb": int(peak)}))


if __name__ == "__main__":
    main()
