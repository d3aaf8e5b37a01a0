"""Recovery times, many kills, and a long run, on the tests' synthetic words.

python benchmarks/faults.py recovery
python benchmarks/faults.py hangs
python benchmarks/faults.py kills [--kills 200]
python benchmarks/faults.py endurance [--hours 8] [--preset NAME]
"""

import argparse
import json
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import Generations
from acorns.protocols.audio import write_audio
from acorns.protocols.client import CHAIN, Client
from acorns.protocols.speech import RATE, Utterance

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from hangs import hang
from harness import (
    ACORNS,
    KNOWN,
    Agent,
    Background,
    acorns,
    clip,
    first,
    is_gone,
    lesson_csv,
    memory_mb,
    pause,
    recognized,
    talk,
    until,
    wav,
)
from kills import kill_while_teaching


def talked_to(brain):
    """An agent that is said a word every 1.3 s."""
    word = np.concatenate([clip("banana-3"), pause(0.2)])
    return Agent(brain, "--source", wav(brain.with_name("talk.wav"), np.concatenate([pause(), np.tile(word, 400)])))


def recovery(brain, _):
    """From kill -9 to the start of the first utterance whose word is committed."""
    with talked_to(brain) as agent, agent.client.responses(max_age=None) as responses:
        for name in ("capture", "frontend", "quantizer", "recognizer", "dialogue", "proxy"):
            ready, heard = [], []
            for _ in range(3):
                pid, killed = agent.pid(name), time.time()
                os.kill(pid, signal.SIGKILL)
                until(lambda name=name, pid=pid: agent.pid(name) not in (pid, 0))
                agent.wait_ready()
                ready.append(round(time.time() - killed, 2))
                response = first(responses, lambda r, t=killed: getattr(r, "words", None) and r.start_unix > t)
                heard.append(round(response.start_unix - killed, 2))
            yield {"killed": name, "ready_after_s": ready, "first_utterance_heard_began_after_s": heard}


def hangs(brain, _):
    """From SIGSTOP until all are replaced and the next word is committed, or for the sleep worker a sleep is done."""
    everything = ["capture", *CHAIN, "proxy", "forker", "sleep"]
    for names in (["frontend"], ["quantizer", "recognizer"], ["proxy"], ["sleep"], everything):
        with talked_to(brain) as agent, agent.client.responses() as responses:
            seconds = []
            for _ in range(3):
                hung, stopped = hang(agent, names), time.time()
                until(lambda hung=hung: all(map(is_gone, hung)))
                if names == ["sleep"]:
                    agent.client.sleep()
                else:
                    first(responses, lambda r, t=stopped: getattr(r, "words", None) and r.start_unix > t + 1)
                seconds.append(round(time.time() - stopped, 1))
        yield {"stopped": names, "back_after_s": seconds}


def kills(brain, arguments):
    """Ten kills on each copy of the brain, which must then sleep and still know its first words."""
    totals = Counter()
    for seed, done in enumerate(range(0, arguments.kills, 10)):
        copy, count = Path(shutil.copytree(brain, brain.with_name("copy"))), min(10, arguments.kills - done)
        acknowledged, lost = kill_while_teaching(copy, count, seed, longest=4)
        with Brain(copy) as opened:
            totals["sleeps_finished"] += Generations(opened).latest - 1
        acorns("sleep", "--brain", copy)
        totals.update(kills=count, acknowledged=len(acknowledged), lost=len(lost))
        totals["brains_that_forgot"] += recognized(copy, "banana-3") != ["banana"]
        shutil.rmtree(copy)
        yield dict(totals)


def endurance(brain, arguments):
    """Replays hours of words, known and not, flat out, and reports on each eighth of them."""
    minute = talk(*[f"{word}-{take}" for word in [*KNOWN, "kitchen", "umbrella"] for take in range(4)])
    file, total = brain.with_name("long.wav"), arguments.hours * 3600 * RATE
    write_audio(file, (minute for _ in range(int(total // len(minute)) + 2)), codec="pcm_s16le")
    bus = f"ipc://{brain.with_name('bus')}"
    command = [*ACORNS, "replay", file, "--brain", brain, "--speed", "max", "--bus", bus, "--wait-for", "watcher"]
    client = Client(bus=bus, name="watcher")
    with (
        client.listen("utterance", "response", origins=["replay"], max_age=None) as news,
        Background(command) as replay,
    ):
        first(news)
        for eighth in range(1, 9):
            start, ended, delays, words, gaps = time.monotonic(), {}, [], 0, 0
            while not ended or max(ended) < eighth * total / 8:
                message = first(news)
                if isinstance(message, Utterance):
                    ended[message.id] = time.monotonic()
                elif hasattr(message, "words"):
                    delays.append(time.monotonic() - ended.get(message.utterance, time.monotonic()))
                    words += len(message.words)
                else:
                    gaps += 1
            player = psutil.Process(replay.process.pid)
            yield {
                "hours": eighth * arguments.hours / 8,
                "times_real_time": round(total / 8 / RATE / (time.monotonic() - start)),
                "memory_mb": memory_mb([player, *player.children()]),
                "median_end_to_response_ms": round(1000 * np.median(delays), 1),
                "words": words,
                "gaps": gaps,
            }


def main():
    benchmarks = {benchmark.__name__: benchmark for benchmark in (recovery, hangs, kills, endurance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=benchmarks)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--hours", type=float, default=8)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        brain = Path(folder, "brain")
        acorns(
            "teach", "--from", lesson_csv(Path(folder, "a.csv"), KNOWN), "--brain", brain, "--preset", arguments.preset
        )
        for result in benchmarks[arguments.which](brain, arguments):
            print(json.dumps(result | {"load": round(os.getloadavg()[0], 1)}), flush=True)


if __name__ == "__main__":
    main()
