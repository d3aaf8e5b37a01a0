"""The quantizer node. Hears `features` and `lesson`; emits `labels`.

It decides at which utterance a lesson takes effect and says so in its steps, so that the recognizer's matrices and
this codebook always belong together.
"""

from pathlib import Path

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import Generations, current_lesson, load_arrays, pack_arrays
from acorns.agent.brain_model import load_codebook
from acorns.nodes.runtime.node import Node, Upstream, following
from acorns.nodes.runtime.options import Options
from acorns.protocols.codec import Envelope
from acorns.protocols.speech import Codebook, Features, Utterance
from acorns.protocols.steps import FRONTEND_STATE, QUANTIZER_STATE, Input, Item, LabelStep, Lesson, Part, Step


class QuantizerNode(Node):
    name = "quantizer"
    topics = ("features",)
    inputs = ("lesson",)

    def __init__(self, options: Options) -> None:
        self._brain = Brain(Path(options.brain))
        self._lesson = self._next = current_lesson(self._brain)
        self._load()
        self._warm_up()
        self._upstream = Upstream()
        self._last = Step(0, 0.0)
        super().__init__(options)
        if path := self.saved_state(QUANTIZER_STATE):
            state = load_arrays(path)
            generation, change, self.health.sample = state.pop("lesson").tolist()
            self._lesson = self._next = Lesson(generation, change)
            self._last.sample = self.health.sample
            self._quantizer.restore(state)

    def listens_to(self) -> tuple[str, ...]:
        return (*self.topics, *self.inputs) if self.options.replay == "loose" else super().listens_to()

    def handle(self, envelope: Envelope) -> None:
        step, items = envelope.message, []
        for item in self._upstream.items(envelope, self):
            items += self._push(item)
        if self._upstream.open is None:
            items.append(self._adopt())
            for part in [item for item in items if isinstance(item, Part) and item.name == FRONTEND_STATE]:
                place = np.array([self._lesson.generation, self._lesson.change, step.sample])
                items.append(
                    Part(part.checkpoint, QUANTIZER_STATE, pack_arrays(self._quantizer.state() | {"lesson": place}))
                )
        self._last = Step(step.sample, step.unix, origin=step.origin)
        self.publish(following(LabelStep, step, items))

    def take(self, message: Input, sender: str, unix: float) -> None:
        if isinstance(message, Lesson):
            # It can only be one that the brain has reached.
            known = message.generation in {0, *Generations(self._brain).files()}
            reached = current_lesson(self._brain)
            self._next = Lesson(
                message.generation if known else reached.generation, min(message.change, reached.change)
            )
            if self._upstream.open is None:
                self.publish(following(LabelStep, self._last, [self._adopt()]))

    def _push(self, item: Item) -> list[Item]:
        if isinstance(item, Utterance) and item.state == "started":
            # Each utterance names its lesson and codebook, so a recognizer that has just started needs nothing more.
            lesson = self._adopt()
            pushed = [message for message in self._quantizer.push(item) if not isinstance(message, Codebook)]
            return [lesson, self._quantizer.codebook, *pushed]
        return [*self._quantizer.push(item)] if isinstance(item, Utterance | Features) else [item]

    def _adopt(self) -> Lesson:
        before, self._lesson = self._lesson, self._next
        if self._lesson.generation != before.generation:
            self._load()
        return self._lesson

    def _load(self) -> None:
        self._quantizer = self._brain.preset.quantizer.open(load_codebook(self._brain, self._lesson.generation))

    def _warm_up(self) -> None:
        """Loads the compiled kernels now, and not in the middle of the first word."""
        streams, _, values = self._quantizer.codebook.centroids.shape
        scratch = self._brain.preset.quantizer.open(self._quantizer.codebook)
        scratch.push(Utterance(0, "started", 0))
        scratch.push(Features(0, 0, np.ones((4, 1 + streams * values), np.float32)))


def main(options: Options) -> None:
    QuantizerNode(options).run()
