"""What the page and the Wyoming service cost, with a brain of 40 words and with one at the limits.

    python benchmarks/outlets.py SPEECH page|wyoming [--brains DIR] [--seconds 30]

SPEECH is a folder with tasks/own-voice-3/s1.teach.csv, and audio/talk. The page needs Chromium.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from wyoming.asr import Transcribe
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.info import Describe

from acorns.agent.brain import locked
from acorns.agent.brain.derived import Generations, retire
from acorns.agent.brain_model import load_model
from acorns.protocols.audio import read_audio
from acorns.protocols.lessons import read_lesson
from acorns.protocols.limits import MAX_EPISODES, MAX_VOCABULARY
from acorns.protocols.messages import Audio, Example, Slept
from acorns.protocols.speech import RATE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from browsing import chromium, page_address

from harness import ACORNS, Agent, Background, acorns, pause, until

BLOCK = 768  # as the microphone sends during speech


def inflate(small, large):
    """Fills a copy of a brain to its limits with scrambled copies of its words. It is as costly as a real one."""
    shutil.copytree(small, large)
    with locked(large, None) as brain:
        model, entries, random = load_model(brain), brain.entries(), np.random.default_rng(0)
        known, sound = model.learner.vocabulary.concepts, brain.audio(entries[0].id)[RATE // 4 :][: RATE // 8]
        tags = [f"word{n}" for n in range(MAX_VOCABULARY - len(model.tags))]
        copies = [
            replace(c := known[n % len(known)], tags=(tag,), matrix=random.permuted(c.matrix, axis=1))
            for n, tag in enumerate(tags)
        ]
        model.learner.vocabulary = replace(model.learner.vocabulary, concepts=[*known, *copies])
        with brain.writing():
            for n in range(MAX_EPISODES - len(entries)):
                brain.add(Example(sound + np.float32(n * 1e-7), {tags[n % len(tags)]: 1.0}))
        generation = Generations(brain).latest + 1
        Generations(brain).save(Slept(generation, brain.change), model.preset.ears_key, model.arrays())
        retire(brain, generation)


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def page(brain, talk):
    with Agent(brain) as agent, Background([*ACORNS, "ui", "--brain", brain]) as ui, chromium() as browser:
        tab, fed = browser.new_page(viewport={"width": 1280, "height": 720}), 0

        def feed(samples):
            nonlocal fed
            began = time.time()
            for start in range(0, len(samples), BLOCK):
                time.sleep(max(0.0, began + (start + BLOCK) / RATE - time.time()))
                agent.client.publish(Audio(fed + start, began + start / RATE, samples[start : start + BLOCK]))
            fed += len(samples)

        def shares(samples):
            chrome = [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name()]
            groups = {"agent": agent.family(), "server": [psutil.Process(ui.process.pid)], "browser": chrome}
            before = {name: cpu_seconds(group) for name, group in groups.items()}
            feed(samples)
            scale = 100 * RATE / len(samples)
            return {name: round(scale * (cpu_seconds(group) - before[name]), 1) for name, group in groups.items()}

        def timed(action, selector):
            start = time.monotonic()
            action()
            tab.locator(selector).first.wait_for(state="attached")
            return round(time.monotonic() - start, 2)

        feed(talk[: 3 * RATE])
        result = {"closed_percent": shares(talk)}
        result["open_s"] = timed(lambda: tab.goto(page_address(ui)), "#rows li")
        feed(talk[: 3 * RATE])
        result["open_percent"] = shares(talk)
        feed(pause(10))  # until the speech has scrolled out of the picture
        result["open_quiet_percent"] = shares(pause(10))
        result["gaps"] = sum(health.gaps for health in agent.status().values())
        result["server_mb"] = round(psutil.Process(ui.process.pid).memory_info().rss / 2**20)
        result["words_s"] = timed(lambda: tab.click("nav >> text=Words"), "#word .strip")
        result["stretches_s"] = timed(lambda: None, "#word .stretch")
        before, address = cpu_seconds([psutil.Process(ui.process.pid)]), page_address(ui)
        for _ in range(10):
            tab.request.get(f"{address}words")
        result["words_cpu_ms"] = round(100 * (cpu_seconds([psutil.Process(ui.process.pid)]) - before))
        return result


def wyoming(brain, talk, word):
    async def exchange(uri, messages):
        async with AsyncClient.from_uri(uri) as client:
            for message in messages:
                await client.write_event(message.event())
            await client.read_event()

    def cost(messages, clients=1, times=1):
        async def together():
            for _ in range(times):
                await asyncio.gather(*(exchange(uri, messages) for _ in range(clients)))

        before = cpu_seconds([process])
        asyncio.run(together())
        return (cpu_seconds([process]) - before) / clients / times

    def stream(samples, ms=64):
        data, size = (samples.clip(-1, 1) * 32767).astype("<i2").tobytes(), 2 * RATE * ms // 1000
        chunks = [AudioChunk(RATE, 2, 1, data[start : start + size]) for start in range(0, len(data), size)]
        return [Transcribe(), AudioStart(RATE, 2, 1), *chunks, AudioStop()]

    def percent(samples, ms=64, clients=1):
        return round(100 * cost(stream(samples, ms), clients) * RATE / len(samples), 2)

    with Background([*ACORNS, "wyoming", "--brain", brain, "--uri", "tcp://127.0.0.1:0"]) as service:
        uri = until(lambda: re.search(r"on (tcp\S+)\. ", "\n".join(service.log)))[1]
        process = psutil.Process(service.process.pid)
        return {
            "start_cpu_s": round(cpu_seconds([process]), 1),
            "first_word_cpu_ms": round(1000 * cost(stream(word))),
            "word_cpu_ms": round(1000 * cost(stream(word), times=10)),
            "describe_cpu_ms": round(1000 * cost([Describe()], times=10)),
            "quiet_percent": percent(pause(120)),
            "quiet_10ms_chunks_percent": percent(pause(120), 10),
            "talk_percent": percent(talk),
            "talk_10ms_chunks_percent": percent(talk, 10),
            "talk_5_minutes_percent": percent(np.resize(talk, 300 * RATE), 30_000),
            "talk_16_streams_percent_each": percent(talk[: 10 * RATE], clients=16),
            "memory_mb": round(process.memory_info().rss / 2**20),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("what", choices=["page", "wyoming"])
    parser.add_argument("--brains", type=Path, help="keep the two brains here, for the next run")
    parser.add_argument("--seconds", type=int, default=30, help="of talk")
    arguments = parser.parse_args()
    lesson = arguments.speech / "tasks" / "own-voice-3" / "s1.teach.csv"
    talk = read_audio(min((arguments.speech / "audio" / "talk").iterdir()), 3600)[: arguments.seconds * RATE]
    word = read_lesson(lesson)[0].example().samples
    with tempfile.TemporaryDirectory() as scratch:
        small, large = ((arguments.brains or Path(scratch)) / name for name in ("small", "large"))
        if not large.exists():
            acorns("teach", "--from", lesson, "--brain", small)
            inflate(small, large)
        for brain in (small, large):
            result = page(brain, talk) if arguments.what == "page" else wyoming(brain, talk, word)
            print(json.dumps({"brain": brain.name, **result, "load": round(os.getloadavg()[0], 1)}), flush=True)


if __name__ == "__main__":
    main()
