"""The recognizer node. Hears `labels`; emits `heard` and `activations`. It reads the lessons from the brain."""

import time
from pathlib import Path

from acorns.agent.brain import Brain
from acorns.agent.live.recognising import Recognising
from acorns.nodes.runtime.node import Node, Upstream, following, release_memory
from acorns.nodes.runtime.options import Options
from acorns.protocols.codec import Envelope
from acorns.protocols.speech import Activations
from acorns.protocols.steps import HeardStep

REBUILDING = "the brain's model is missing or damaged, and is being rebuilt from its episodes"


class RecognizerNode(Node):
    name = "recognizer"
    topics = ("labels",)

    def __init__(self, options: Options) -> None:
        self._recognising, self._upstream = Recognising(Brain(Path(options.brain))), Upstream()
        super().__init__(options)
        self.tick(idle=True)

    def handle(self, envelope: Envelope) -> None:
        step, lesson, items = envelope.message, self._recognising.knowledge.lesson, []
        for item in self._upstream.items(envelope, self):
            for new in self._recognising.push(item):
                if isinstance(new, Activations):
                    self.bus.offer(new, self.health.sample)
                else:
                    items.append(new)
        if self._recognising.knowledge.lesson != lesson:
            release_memory()
        if items or step.sync or step.end or self._upstream.open is None:
            self.publish(following(HeardStep, step, items))

    def tick(self, idle: bool) -> None:
        damaged = self._recognising.knowledge.damaged
        self.patience = 1.0 if damaged else Node.patience
        self.report(REBUILDING if damaged else "", ready=not damaged)
        self.publish(*self._recognising.repairs(time.monotonic()))


def main(options: Options) -> None:
    RecognizerNode(options).run()
