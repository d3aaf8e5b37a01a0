"""The voice node. Hears `response` and `question`, and speaks.

It emits `mute` and `playback` first, so that the agent never hears itself, and can still hear a stop.
"""

import time
from pathlib import Path
from typing import Any

from acorns.agent.brain import Brain
from acorns.agent.dialogue.voice import Voice, asking
from acorns.nodes.runtime.node import Node
from acorns.nodes.runtime.options import Options
from acorns.nodes.sound import portaudio
from acorns.protocols.client import Client
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MUTE_SECONDS
from acorns.protocols.messages import Playback, Question, Response
from acorns.protocols.speech import RATE, Floats

TOO_LATE_SECONDS = 3.0
SPARE_SECONDS = 5.0  # the ears open by themselves after this much longer, should this process die while it speaks


class VoiceNode(Node):
    name = "voice"
    topics = ("response", "question")

    def __init__(self, options: Options) -> None:
        self._voice = Voice(Brain(Path(options.brain)))
        self._client = Client(options.brain, bus=options.bus, keys=options.keys, name=self.name, patience=2)
        portaudio.require_pyaudio()
        super().__init__(options)

    def handle(self, envelope: Envelope) -> None:
        message: Response | Question = envelope.message
        unwanted = isinstance(message, Response) and (message.origin != "live" or not message.attending)
        if unwanted or time.time() - envelope.header.unix > TOO_LATE_SECONDS:
            return
        try:
            said = self._voice.answer(message) if isinstance(message, Response) else asking(message.samples)
            samples = said[: int((MAX_MUTE_SECONDS - SPARE_SECONDS) * RATE)]
            with portaudio.portaudio() as system:
                device = portaudio.find_device(portaudio.list_devices(system), self.options.speaker, output=True)
                self._client.mute(len(samples) / RATE + SPARE_SECONDS)
                try:
                    self._play(system, device, samples)
                finally:
                    self._client.mute(0)
            self.report()
        except AcornsError as error:
            self.report(f"cannot answer aloud: {error}")

    def _play(self, system: Any, device: portaudio.Device, samples: Floats) -> None:
        unannounced = [samples]

        def meanwhile() -> None:
            if unannounced:  # only now that the device is open, which may take long
                self.publish(Playback(time.time(), unannounced.pop()))
            self.publish(self.health)  # so as not to seem hung

        portaudio.play(system, device, samples, meanwhile)


def main(options: Options) -> None:
    with portaudio.quiet_libraries():
        VoiceNode(options).run()
