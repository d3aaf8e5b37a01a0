"""The live agent's cost and delay, through a virtual microphone, with a brain of 40 words.

    python benchmarks/live.py SPEECH [--preset NAME] [--seconds 60]

SPEECH is a folder that benchmarks/figures has filled. It needs PulseAudio.
"""

import argparse
import json
import os
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from acorns.agent.hearing.endpoints import HOP, LEAD, WINDOW, frames_of, levels_db
from acorns.agent.hearing.frontend import trimmed
from acorns.protocols.audio import read_audio
from acorns.protocols.lessons import read_lesson
from acorns.protocols.messages import Audio, Response
from acorns.protocols.speech import RATE, Word

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from harness import Agent, acorns, memory_mb, pause
from sound_server import Pulse


def talk_in(speech, seconds):
    """This much of a folder's talk, if it has that."""
    talk = np.zeros(0, np.float32)
    for path in sorted((speech / "audio" / "talk").iterdir()):
        if len(talk) < seconds * RATE:
            talk = np.concatenate([talk, read_audio(path, 3600)])
    return talk[: seconds * RATE]


def _lasts(process):
    """Not a passing `pactl`, whose time is counted with its parent's."""
    with suppress(psutil.Error):
        return process.name() != "pactl" or "subscribe" in process.cmdline()


def cost(agent, pulse, samples):
    """The share of one core that each process uses while this is played, and the memory of all of them."""
    processes = [psutil.Process(agent.process.pid), *agent.family()]
    processes = [process for process in processes if _lasts(process)]
    names = ["supervisor", "forker", *(process.name() for process in processes[2:])]

    def used():
        return np.array([sum(process.cpu_times()[:4]) for process in processes])

    playing = threading.Thread(target=pulse.play, args=(np.concatenate([pause(4), samples]),))
    playing.start()
    time.sleep(4)  # for the agent to get used to the room
    before, start = used(), time.monotonic()
    playing.join()
    shares = (used() - before) / (time.monotonic() - start)
    gaps = sum(health.gaps for health in agent.status().values())  # a starved agent skips audio, and so looks cheap
    each = dict(zip(names, shares.round(4).tolist(), strict=True))
    return {"cores": round(shares.sum(), 4), "memory_mb": memory_mb(processes), "gaps": gaps, "each": each}


def speech_end(samples):
    """The end of the last frame within 25 dB of the loudest: a word's end, found without asking the agent."""
    levels = levels_db(frames_of(samples, WINDOW, HOP))
    return int(np.flatnonzero(levels > levels.max() - 25)[-1]) * HOP + WINDOW // 2


def arrivals_of(agent, pulse, samples, *topics):
    """The messages that come while this is played, each with its time."""
    arrivals, playing = [], True
    with agent.client.listen(*topics, max_age=None, gaps=False) as news:

        def collect():
            while playing:
                if message := news.get(0.2):
                    arrivals.append((time.time(), message))

        collector = threading.Thread(target=collect)
        collector.start()
        pulse.play(samples)
        playing = False
        collector.join()
    return arrivals


def delays(agent, pulse, clips):
    """From each word's end at the sound device to the arrival of the messages about it."""
    samples = np.concatenate([pause(2), *(part for clip in clips for part in (clip, pause(1))), pause(1)])
    arrivals = arrivals_of(agent, pulse, samples, "audio", "word", "response")
    blocks = [message for _, message in arrivals if isinstance(message, Audio)]
    heard = np.concatenate([block.samples for block in blocks])
    clock = np.concatenate([block.unix + np.arange(len(block.samples)) / RATE for block in blocks])
    words = [(when, word) for when, word in arrivals if isinstance(word, Word)]
    added = {(word.utterance, word.id): when for when, word in words if word.state == "added"}
    found = {"added": [], "committed": [], "response": []}
    for when, response in arrivals:
        if isinstance(response, Response) and len(response.words) == 1:
            first, last = np.searchsorted(clock, [response.start_unix, response.end_unix])
            end, key = clock[first + speech_end(heard[first:last])], (response.utterance, response.words[0].id)
            found["added"].append(added[key] - end)
            found["committed"] += [t - end for t, w in words if (w.utterance, w.id) == key and w.state == "committed"]
            found["response"].append(when - end)
    result = {name: np.percentile(1000 * np.array(values), [50, 99]).round().tolist() for name, values in found.items()}
    revoked = sum(word.state == "revoked" for _, word in words)
    return {"median_and_p99_ms": result, "words": len(found["added"]), "revoked_of_added": [revoked, len(added)]}


def in_talk(agent, pulse, clips, talk, first=False):
    """From a word's end, as the agent places it, to `added`, where the word is spliced into unbroken talk.

    If it comes `first`, a pause lies before it.
    """
    parts = []
    for number, clip in enumerate(clips):
        word, around = trimmed(clip)[LEAD * HOP :], talk[(2 * number + 2) * RATE :][: 2 * RATE]
        word = word[: speech_end(word)]
        around = around * word.std() / around.std()
        parts += [pause(1.5) if first else around[:RATE], word, around[RATE:]]
    words = arrivals_of(agent, pulse, np.concatenate([pause(2), *parts, pause(2)]).clip(-1, 1), "word")
    added = {(word.utterance, word.id): when for when, word in words if word.state == "added"}
    late = [1000 * (added[w.utterance, w.id] - w.end_unix) for _, w in words if w.state == "committed"]
    return {"added_median_and_p99_ms": np.percentile(late, [50, 99]).round().tolist(), "words": [len(late), len(added)]}


@contextmanager
def always_asleep(agent):
    done = threading.Event()

    def sleep():
        while not done.is_set():
            agent.client.sleep()

    sleeper = threading.Thread(target=sleep)
    sleeper.start()
    try:
        yield
    finally:
        done.set()
        sleeper.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seconds", type=int, default=60, help="of each measurement")
    arguments = parser.parse_args()
    task, count = arguments.speech / "tasks" / "own-voice-3", arguments.seconds * RATE
    talk = talk_in(arguments.speech, 600)
    clips = [row.example().samples for row in read_lesson(task / "s1.test.csv")[: arguments.seconds]]
    with tempfile.TemporaryDirectory() as folder:
        brain, pulse = Path(folder, "brain"), Pulse(Path(folder))
        try:
            acorns("teach", "--from", task / "s1.teach.csv", "--brain", brain, "--preset", arguments.preset)
            with Agent(brain, "--device", "vmic", env=pulse.env):
                pass  # warms the caches
            start = time.monotonic()
            with Agent(brain, "--device", "vmic", env=pulse.env) as agent:
                print(json.dumps({"run_to_ready_s": round(time.monotonic() - start, 2), "load": os.getloadavg()[0]}))
                print(json.dumps({"quiet": cost(agent, pulse, pause(arguments.seconds))}))
                print(json.dumps({"talk": cost(agent, pulse, talk[:count])}))
                print(json.dumps({"delay": delays(agent, pulse, clips), "load": os.getloadavg()[0]}))
                print(json.dumps({"delay_in_talk": in_talk(agent, pulse, clips[::2], talk)}))
                print(json.dumps({"delay_first_word": in_talk(agent, pulse, clips[::2], talk, first=True)}))
                with always_asleep(agent):
                    print(json.dumps({"delay_asleep": delays(agent, pulse, clips), "load": os.getloadavg()[0]}))
        finally:
            pulse.stop()


if __name__ == "__main__":
    main()
