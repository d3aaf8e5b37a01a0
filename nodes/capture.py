"""The capture node. Emits `audio`, from a microphone or from a file that is paced like one."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from acorns.nodes.runtime.lifeline import hand_on
from acorns.nodes.runtime.node import Node
from acorns.nodes.runtime.options import Options
from acorns.nodes.sound import portaudio
from acorns.nodes.sound.batching import PERIOD, Batcher
from acorns.nodes.sound.microphone import MicrophoneNode
from acorns.protocols.client import CHAIN
from acorns.protocols.codec import Envelope
from acorns.protocols.messages import Audio
from acorns.protocols.speech import RATE, Utterance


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
        length = self.health.sample
        end = Audio(length, start_unix + length / RATE, np.zeros(0, np.float32), end=True, sync=1)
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
