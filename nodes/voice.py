"""The voice node. Hears `response` and answers aloud; emits `mute` first, so that the agent never hears itself."""

import time
from pathlib import Path

from acorns.agent.brain import Brain
from acorns.agent.voice import Voice
from acorns.nodes import portaudio
from acorns.nodes.node import Node
from acorns.nodes.options import Options
from acorns.protocols.client import Client
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MUTE_SECONDS
from acorns.protocols.messages import Response
from acorns.protocols.speech import RATE

TOO_LATE_SECONDS = 3.0
SPARE_SECONDS = 5.0  # the ears open by themselves after this much longer, should this process die while it speaks


class VoiceNode(Node):
    name = "voice"
    topics = ("response",)

    def __init__(self, options: Options) -> None:
        self._voice = Voice(Brain(Path(options.brain)))
        self._client = Client(options.brain, bus=options.bus, keys=options.keys, name=self.name, patience=2)
        portaudio.require_pyaudio()
        super().__init__(options)

    def handle(self, envelope: Envelope) -> None:
        response: Response = envelope.message
        if response.origin != "live" or not response.attending or time.time() - envelope.header.unix > TOO_LATE_SECONDS:
            return
        try:
            samples = self._voice.answer(response)[: int((MAX_MUTE_SECONDS - SPARE_SECONDS) * RATE)]
            with portaudio.portaudio() as system:
                device = portaudio.find_device(portaudio.list_devices(system), self.options.speaker, output=True)
                self._client.mute(len(samples) / RATE + SPARE_SECONDS)
                try:
                    portaudio.play(system, device, samples)
                finally:
                    self._client.mute(0)
            self.report()
        except AcornsError as error:
            self.report(f"cannot answer aloud: {error}")


def main(options: Options) -> None:
    with portaudio.quiet_libraries():
        VoiceNode(options).run()
