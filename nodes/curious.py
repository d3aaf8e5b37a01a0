"""The curious node. Hears `heard`, `response` and `answer`; emits `question`, and teaches what it is told."""

from pathlib import Path

from acorns.agent.brain import Brain
from acorns.agent.live.asking import Asking
from acorns.nodes.runtime.node import Node
from acorns.nodes.runtime.options import Options
from acorns.protocols.codec import Envelope
from acorns.protocols.steps import Step


class CuriousNode(Node):
    name = "curious"
    topics = ("heard", "response", "answer", "reply")

    def __init__(self, options: Options) -> None:
        with Brain(Path(options.brain)) as brain:
            self._asking = Asking(brain.preset.name, self.name)
        super().__init__(options)

    def handle(self, envelope: Envelope) -> None:
        if isinstance(envelope.message, Step):
            self.health.sample = envelope.message.sample
        self.publish(*self._asking.push(envelope.message))
        self.health.detail = {"held_seconds": f"{self._asking.curiosity.held_seconds:.0f}"}


def main(options: Options) -> None:
    CuriousNode(options).run()
