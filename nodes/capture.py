"""The capture node. Emits `audio`, from a microphone or from a file that is paced like one."""

import json
import os
import queue
import shutil
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from acorns.nodes import portaudio
from acorns.nodes.node import Node
from acorns.nodes.options import Options
from acorns.protocols.client import CHAIN
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio, Gap
from acorns.protocols.speech import RATE, Floats

STALL_SECONDS = 3.0
LOST_SECONDS = 0.25
DRIFT = 0.001  # a sound card's clock may differ from the computer's by this much
ROUTE_SECONDS = 5.0


class Anchor:
    """Ties samples to the clock. A sound server loses audio without a word, so only the clock can tell."""

    def __init__(self, sample: int) -> None:
        self.sample = sample
        self._origin: float | None = None  # when sample 0 was in the air, on the monotonic clock
        self._behind: tuple[float, float] | None = None  # since when blocks have been late, and by how little

    def place(self, count: int, now: float) -> tuple[int, float]:
        """The index of a block that has just come, and how long ago it began."""
        implied = now - (self.sample + count) / RATE
        self._origin = implied if self._origin is None else min(implied, self._origin + DRIFT * count / RATE)
        late = implied - self._origin
        since, least = self._behind or (now, late)
        self._behind = (since, min(least, late)) if late > LOST_SECONDS else None
        if self._behind and now - since > 1 and late > least - 0.005:  # a backlog would have been shrinking
            self.sample += round(self._behind[1] * RATE)
            late, self._behind = late - self._behind[1], None
        self.sample += count
        return self.sample - count, late + count / RATE


class MicrophoneNode(Node):
    """PortAudio can hang for good, so it has a thread of its own, and the process starts anew if that is stuck."""

    name = "capture"

    def __init__(self, options: Options) -> None:
        portaudio.require_pyaudio()
        super().__init__(options)
        self.health.ready, self.health.problem = False, "waiting for audio from the microphone"
        self.health.sample = options.resume_sample or 0
        self._blocks: queue.Queue[tuple[Floats, float] | portaudio.Device | AcornsError | str] = queue.Queue(200)
        self._anchor = Anchor(self.health.sample)
        self._worked = options.resume_sample is not None

    def run(self) -> None:
        """Returns if PortAudio is stuck."""
        threading.Thread(target=self._record, daemon=True).start()
        threading.Thread(target=self._watch_route, daemon=True).start()
        alive = time.monotonic() + STALL_SECONDS  # finding the devices takes a while
        while time.monotonic() - alive < STALL_SECONDS or not self._blocks.empty():
            with suppress(queue.Empty):
                self._deal_with(self._blocks.get(timeout=0.2))
                alive = max(alive, time.monotonic()) if not self.health.ready else time.monotonic()
            while self.serve(0):
                pass
        self.report("the microphone has stopped giving audio", ready=False)
        time.sleep(0.05)  # for that to be sent

    def _deal_with(self, news: tuple[Floats, float] | portaudio.Device | AcornsError | str) -> None:
        if isinstance(news, tuple):
            samples, arrived = news
            sample, age = self._anchor.place(len(samples), arrived)
            self.health.sample, self._worked = sample + len(samples), True
            self.publish(Audio(sample, time.time() - (time.monotonic() - arrived) - age, samples))
            self.report()
        elif isinstance(news, portaudio.Device):
            self.health.detail |= {"device": news.name, "rate": str(news.rate)}
            self._anchor = Anchor(self.health.sample + (RATE if self._worked else 0))
        elif isinstance(news, str):
            if (before := self.health.detail.get("route", news)) != news:
                self.publish(Gap(self.name, f"the sound server has moved the microphone from {before} to {news}"))
            self.health.detail["route"] = news
        elif self._worked:
            self.report(str(news), ready=False)
        else:
            raise news

    def _record(self) -> None:
        while True:
            try:
                with portaudio.portaudio() as system:
                    device = portaudio.find_device(portaudio.list_devices(system), self.options.device, exact=True)
                    self._blocks.put(device)
                    for samples in portaudio.record(system, device, self.options.channel):
                        self._blocks.put((samples, time.monotonic()))
            except AcornsError as error:
                self._blocks.put(error)
            time.sleep(1)

    def _watch_route(self) -> None:
        """PulseAudio and PipeWire silently move a stream whose source is unplugged."""
        failures = 0
        while shutil.which("pactl") and failures < 3:
            time.sleep(ROUTE_SECONDS if "route" in self.health.detail else 1)
            if self.health.ready:
                route = _pulse_source()
                failures = 0 if route else failures + ("route" not in self.health.detail)
                if route and route != self.health.detail.get("route"):
                    self._blocks.put(route)


def _pulse_source() -> str | None:
    def listed(kind: str) -> list[dict[str, dict[str, str]]]:
        done = subprocess.run(["pactl", "-f", "json", "list", kind], capture_output=True, timeout=2, check=True)
        return list(json.loads(done.stdout))

    with suppress(subprocess.SubprocessError, OSError, ValueError, KeyError):
        for stream in listed("source-outputs"):
            if stream["properties"].get("application.process.id") == str(os.getpid()):
                return next((str(s["name"]) for s in listed("sources") if s["index"] == stream["source"]), None)
    return None


class FileNode(Node):
    name = "capture"
    topics = ("synced",)

    def __init__(self, options: Options, path: Path) -> None:
        super().__init__(options)
        self._path = path
        self.health.detail["device"] = str(path)[-200:]

    def run(self) -> None:
        from acorns.protocols.audio import read_blocks, rechunk

        while not all(map(self.bus.present, CHAIN)):  # so that the start of the file is heard
            self.serve(0.1)
        skipped = self.options.resume_sample or 0
        start, start_unix = time.monotonic() - skipped / RATE, time.time() - skipped / RATE
        for block in rechunk(read_blocks(self._path), round(portaudio.BLOCK_SECONDS * RATE)):
            sample, self.health.sample = self.health.sample, self.health.sample + len(block)
            if sample >= skipped:
                self._serve_until(start + self.health.sample / RATE)
                self.publish(Audio(sample, start_unix + sample / RATE, block))
        end = Audio(
            self.health.sample, start_unix + self.health.sample / RATE, np.zeros(0, np.float32), end=True, sync=1
        )
        while self.running:
            self.publish(end)
            self._serve_until(time.monotonic() + 2)

    def handle(self, envelope: Envelope) -> None:
        self.running = envelope.message.sync != 1

    def _serve_until(self, deadline: float) -> None:
        while self.running and (left := deadline - time.monotonic()) > 0:
            self.serve(left)


def main(options: Options) -> None:
    if options.source:
        return FileNode(options, Path(options.source)).run()
    with portaudio.quiet_libraries():
        node = MicrophoneNode(options)
        node.run()
    command = replace(options, resume_sample=node.health.sample).command("capture")
    os.execv(command[0], command)
