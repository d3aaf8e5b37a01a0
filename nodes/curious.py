"""The curious node. Hears `heard`, `response` and `answer`; emits `question`, and teaches what it is told."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.discovery.clips import examples
from acorns.agent.discovery.curiosity import SAYINGS, Curiosity
from acorns.agent.discovery.methods import suited
from acorns.agent.parts.frames import Layout
from acorns.nodes.runtime.node import Node
from acorns.nodes.runtime.options import Options
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Answer, Examples, Reply, Response, Sleep
from acorns.protocols.speech import RATE, Heard
from acorns.protocols.steps import Sound

KEPT_ANSWERS = 32


@dataclass
class Errand:
    """An answer on its way into the brain. Each retry of the answer sends the next step again."""

    question: int
    reply: Reply
    step: Examples | Sleep | None


class CuriousNode(Node):
    name = "curious"
    topics = ("heard", "response", "answer", "reply")

    def __init__(self, options: Options) -> None:
        with Brain(Path(options.brain)) as brain:
            preset = suited(brain.preset.name)
            self._ears = None if preset.name == brain.preset.name else preset.ears()
        self._curiosity = Curiosity(preset.frame_samples, preset.frontend.layout)
        self._waiting: dict[int, tuple[Sound, Heard | None]] = {}  # until the dialogue says what they were
        self._errands: dict[str, Errand] = {}
        self._warm_up(preset.frame_samples)
        super().__init__(options)

    def handle(self, envelope: Envelope) -> None:
        message = envelope.message
        if isinstance(message, Response):
            self._consider(message)
        elif isinstance(message, Answer):
            self._answer(message)
        elif isinstance(message, Reply):
            self._advance(message)
        else:
            self.health.sample = message.sample
            for item in message.items:
                if isinstance(item, Sound):
                    self._waiting = dict([*self._waiting.items()][-3:]) | {item.utterance: (item, None)}
                elif isinstance(item, Heard) and item.utterance in self._waiting:
                    self._waiting[item.utterance] = self._waiting[item.utterance][0], item
        self.health.detail = {"held_seconds": f"{self._curiosity.held_seconds:.0f}"}

    def _consider(self, response: Response) -> None:
        sound, heard = self._waiting.pop(response.utterance, (None, None))
        if sound and heard and response.origin == "live" and response.attending:
            sound = replace(sound, features=self._ears.encode(sound.samples).rows) if self._ears else sound
            if question := self._curiosity.hear(sound, heard.words):
                self.publish(question)

    def _answer(self, answer: Answer) -> None:
        if answer.id not in self._errands:
            self._errands = dict([*self._errands.items()][-KEPT_ANSWERS:]) | {answer.id: self._begin(answer)}
        errand = self._errands[answer.id]
        self.publish(errand.reply, *filter(None, [errand.step]))

    def _begin(self, answer: Answer) -> Errand:
        try:
            wonder = self._curiosity.wonder(answer.question)
        except AcornsError as error:
            return Errand(0, Reply(answer.id, "failed", str(error)), None)
        if not answer.tags:
            self._curiosity.close(wonder.number)
            return Errand(wonder.number, Reply(answer.id), None)
        lesson = Examples(examples(wonder.clips, answer.tags, self.name))
        return Errand(wonder.number, Reply(answer.id, "working", tags=answer.tags), lesson)

    def _advance(self, reply: Reply) -> None:
        for errand in self._errands.values():
            if errand.step and errand.step.id == reply.id and reply.state in ("done", "failed"):
                if isinstance(errand.step, Examples) and reply.state == "done":
                    self._curiosity.close(errand.question)
                    errand.reply.episodes, errand.reply.added, errand.step = reply.episodes, reply.added, Sleep()
                    self.publish(errand.step)
                else:
                    errand.reply.state, errand.reply.error, errand.step = reply.state, reply.error, None
                    self.publish(errand.reply)

    @staticmethod
    def _warm_up(hop: int) -> None:
        """Compiles the kernels now: a node that did so at work would be taken for hung."""
        scratch, features = Curiosity(hop, Layout(64)), np.random.default_rng(0).standard_normal((30, 65), np.float32)
        for take in range(SAYINGS):
            scratch.hear(Sound(take * RATE, np.zeros(RATE, np.float32), features))


def main(options: Options) -> None:
    CuriousNode(options).run()
