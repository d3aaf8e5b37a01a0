"""The quantizer node. Hears `features` and `lesson`; emits `labels`."""

from pathlib import Path

from acorns.agent.brain import Brain
from acorns.agent.live.labelling import Labelling
from acorns.nodes.runtime.node import Node, Upstream, following
from acorns.nodes.runtime.options import Options
from acorns.protocols.codec import Envelope
from acorns.protocols.steps import QUANTIZER_STATE, Input, Item, LabelStep, Lesson, Step


class QuantizerNode(Node):
    name = "quantizer"
    topics = ("features",)
    inputs = ("lesson",)

    def __init__(self, options: Options) -> None:
        self._labelling, self._upstream = Labelling(Brain(Path(options.brain))), Upstream()
        super().__init__(options)
        if path := self.saved_state(QUANTIZER_STATE):
            self.health.sample = self._labelling.restore(path)
        self._last = Step(self.health.sample, 0.0)

    def listens_to(self) -> tuple[str, ...]:
        return (*self.topics, *self.inputs) if self.options.replay == "loose" else super().listens_to()

    def handle(self, envelope: Envelope) -> None:
        step = envelope.message
        self._last = Step(step.sample, step.unix, origin=step.origin)
        items = self._upstream.items(envelope, self)
        self._pass_on(step, [new for item in items for new in self._labelling.push(item)])

    def take(self, message: Input, sender: str, unix: float) -> None:
        if isinstance(message, Lesson):
            self._labelling.expect(message)
            if self._upstream.open is None:
                self._pass_on(self._last, [])

    def _pass_on(self, step: Step, items: list[Item]) -> None:
        if self._upstream.open is None:
            items += self._labelling.rest(items, step.sample)
        self.publish(following(LabelStep, step, items))


def main(options: Options) -> None:
    QuantizerNode(options).run()
