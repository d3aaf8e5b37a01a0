"""The capture node for a microphone, which outlasts its being unplugged, moved or stuck."""

import threading
import time

from acorns.agent.live.anchor import Anchor
from acorns.nodes.runtime.node import Node
from acorns.nodes.runtime.options import Options
from acorns.nodes.sound import portaudio
from acorns.nodes.sound.batching import PERIOD, Batcher
from acorns.nodes.sound.route import Route
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio, Gap
from acorns.protocols.speech import RATE

STALL_SECONDS = 3.0
STAND_IN = "browser"  # while a sender of this name is on the bus, its microphone is heard and this one is not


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
        self._route.close()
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
                        blocks = batcher.push(Audio(sample, time.time() - age, samples))
                        self.publish(*([] if self.bus.present(STAND_IN) else blocks))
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
