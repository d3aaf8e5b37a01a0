"""The recognizer node. Hears `labels`; emits `heard` and `activations`. It reads the lessons from the brain."""

import time
from pathlib import Path

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import current_lesson
from acorns.agent.brain_model import Knowledge
from acorns.agent.decoding.recognizer import Recognizer
from acorns.nodes.runtime.node import Node, Upstream, following, release_memory
from acorns.nodes.runtime.options import Options
from acorns.protocols.codec import Envelope
from acorns.protocols.messages import Sleep
from acorns.protocols.speech import Activations, Codebook, Labels, Utterance
from acorns.protocols.steps import HeardStep, Item, Lesson

REBUILDING = "the brain's model is missing or damaged, and is being rebuilt from its episodes"


class RecognizerNode(Node):
    name = "recognizer"
    topics = ("labels",)
    patience = 1.0

    def __init__(self, options: Options) -> None:
        brain = Brain(Path(options.brain))
        self._knowledge = Knowledge(brain, current_lesson(brain))
        self._recognizer = Recognizer(self._knowledge.model)
        self._upstream = Upstream()
        self._asked, self._asks = 0.0, 0
        self._rebuild = Sleep()
        self._warm_up()
        super().__init__(options)
        self.tick(idle=True)

    def handle(self, envelope: Envelope) -> None:
        items: list[Item] = []
        for item in self._upstream.items(envelope, self):
            if isinstance(item, Lesson):
                items += [*self._follow(item), item]
            elif isinstance(item, Codebook | Utterance | Labels):
                items += self._push(item)
            else:
                items.append(item)
        step = envelope.message
        if items or step.sync or step.end or self._upstream.open is None:
            self.publish(following(HeardStep, step, items))

    def tick(self, idle: bool) -> None:
        damaged = self._knowledge.damaged
        self.report(REBUILDING if damaged else "", ready=not damaged)
        if not damaged:
            self._asks = 0
        elif time.monotonic() - self._asked > 1:
            if self._asks % 60 == 0:  # now and then under a new id, in case that sleep failed
                self._rebuild = Sleep()
            self._asked, self._asks = time.monotonic(), self._asks + 1
            self.publish(self._rebuild)

    def _push(self, message: Codebook | Utterance | Labels) -> list[Item]:
        items: list[Item] = [message] if isinstance(message, Utterance) else []
        for output in self._recognizer.push(message):
            if isinstance(output, Activations):
                self.bus.offer(output, self.health.sample)
            else:
                items.append(output)
        return items

    def _follow(self, lesson: Lesson) -> list[Item]:
        if lesson == self._knowledge.lesson:
            return []
        alike = self._knowledge.follow(lesson)
        self._recognizer.model = self._knowledge.model
        release_memory()
        return [*alike]

    def _warm_up(self) -> None:
        """Loads the compiled kernels now, and not in the middle of the first word."""
        model = self._knowledge.model
        labels = Labels(0, 0, np.zeros((40, len(model.codebook.centroids)), np.uint8), np.full(40, -20, np.float32))
        scratch = Recognizer(model)
        for message in (model.codebook, Utterance(0, "started", 0), labels, Utterance(0, "ended", 16000, True)):
            scratch.push(message)


def main(options: Options) -> None:
    RecognizerNode(options).run()
