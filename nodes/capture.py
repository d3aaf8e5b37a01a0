"""The capture node. Emits `audio`, from a microphone or from a file that is paced like one."""

import os
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from acorns.nodes.runtime.lifeline import hand_on
from acorns.nodes.runtime.node import Node
from acorns.nodes.runtime.options import Options
from acorns.nodes.sound import portaudio
from acorns.nodes.sound.batching import PERIOD, Batcher
from acorns.nodes.sound.route import Route
from acorns.protocols.client import CHAIN
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio, Gap
from acorns.protocols.speech import RATE, Utterance

STALL_SECONDS = 3.0
LOST_SECONDS = 0.25
DRIFT = 0.001  # a sound card's clock may differ from the computer's by this much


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
    topics = ("utterance",)

    def __init__(self, options: Options) -> None:
        portaudio.require_pyaudio()
        super().__init__(options)
        self.health.ready, self.health.problem = False, "waiting for audio from the microphone"
        self.health.sample = options.resume_sample or 0
        self.reached_unix = options.resume_unix  # the time of that sample, once the microphone has worked
        self._batcher = Batcher()
        self._route = Route()
        self._alive = time.monotonic() + STALL_SECONDS  # finding the devices takes a while
        self._failure: Exception | None = None
        self._lock = threading.Lock()  # of the bus

    def run(self) -> None:
        """Returns if PortAudio is stuck."""
        threading.Thread(target=self._record, daemon=True).start()
        while time.monotonic() - self._alive < STALL_SECONDS:
            if self._failure:
                raise self._failure
            with self._lock:
                self._catch_up()
            if self.health.ready:
                self._follow_route()
            time.sleep(1 if self.health.ready else 0.05)
        self._lock.acquire()
        self.report("the microphone has stopped giving audio", ready=False)
        time.sleep(0.05)  # for that to be sent

    def handle(self, envelope: Envelope) -> None:
        self._batcher.follow(envelope.message)

    def _catch_up(self) -> None:
        while self.serve(0):
            pass

    def _record(self) -> None:
        try:
            while True:
                self._record_until_lost()
                self._alive = time.monotonic() + STALL_SECONDS
                time.sleep(1)
        except Exception as error:
            self._failure = error

    def _record_until_lost(self) -> None:
        try:
            with portaudio.portaudio() as system:
                device = portaudio.find_device(portaudio.list_devices(system), self.options.device, exact=True)
                self.health.detail |= {"device": device.name, "rate": str(portaudio.recording_rate(system, device))}
                anchor = None
                self._batcher = batcher = Batcher()
                for samples in portaudio.record(system, device, self.options.channel, batcher.wanted):
                    self._alive = time.monotonic()
                    anchor = anchor or Anchor(self._resumed(len(samples)))
                    sample, age = anchor.place(len(samples), self._alive)
                    with self._lock:
                        self._catch_up()
                        self.health.sample = sample + len(samples)
                        self.reached_unix = time.time() - age + len(samples) / RATE
                        batcher.watched = self.bus.wanted("level")
                        self.publish(*batcher.push(Audio(sample, time.time() - age, samples)))
                        self.report()
        except AcornsError as error:
            if self.reached_unix is None:
                raise
            with self._lock:
                self.report(str(error), ready=False)

    def _resumed(self, count: int) -> int:
        """The index of the first block after an outage, through which the stream's time has run on."""
        if self.reached_unix is None:
            return self.health.sample
        return self.health.sample + max(PERIOD, round((time.time() - self.reached_unix) * RATE) - count)

    def _follow_route(self) -> None:
        before = self._route.name
        self._route.follow()
        if (name := self._route.name) != before:
            with self._lock:
                self.health.detail["route"] = name
                if before:
                    self.publish(Gap(self.name, f"the sound server has moved the microphone from {before} to {name}"))


class FileNode(Node):
    name = "capture"
    topics = ("synced", "utterance")

    def __init__(self, options: Options, path: Path) -> None:
        super().__init__(options)
        self._path, self._batcher = path, Batcher()
        self.health.detail["device"] = str(path)[-200:]

    def run(self) -> None:
        from acorns.protocols.audio import read_blocks, rechunk

        while not all(map(self.bus.present, CHAIN)):  # so that the start of the file is heard
            self.serve(0.1)
        skipped = self.options.resume_sample or 0
        start, start_unix = time.monotonic() - skipped / RATE, time.time() - skipped / RATE
        for block in rechunk(read_blocks(self._path), PERIOD):
            sample, self.health.sample = self.health.sample, self.health.sample + len(block)
            if sample >= skipped:
                self._batcher.watched = self.bus.wanted("level")
                for audio in self._batcher.push(Audio(sample, start_unix + sample / RATE, block)):
                    self._serve_until(start + self.health.sample / RATE)
                    self.publish(audio)
        self._serve_until(start + self.health.sample / RATE)
        self.publish(*self._batcher.flush())
        end = Audio(
            self.health.sample, start_unix + self.health.sample / RATE, np.zeros(0, np.float32), end=True, sync=1
        )
        while self.running:
            self.publish(end)
            self._serve_until(time.monotonic() + 2)

    def handle(self, envelope: Envelope) -> None:
        if isinstance(envelope.message, Utterance):
            self._batcher.follow(envelope.message)
        else:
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
    again = replace(options, resume_sample=node.health.sample, resume_unix=node.reached_unix or time.time())
    command = again.command("capture")
    if options.supervised:
        hand_on()
    os.execv(command[0], command)
