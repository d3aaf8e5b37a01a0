"""From unknown words that keep being said to questions, and from their answers to lessons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from acorns.agent.discovery.clips import examples
from acorns.agent.discovery.curiosity import SAYINGS, Curiosity
from acorns.agent.discovery.methods import suited
from acorns.agent.parts.frames import Layout
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Answer, Examples, Reply, Response, Sleep
from acorns.protocols.speech import RATE, Heard
from acorns.protocols.steps import Sound, Step

KEPT_ANSWERS = 32


@dataclass
class Errand:
    """An answer on its way into the brain. Each retry of the answer sends the next step again."""

    question: int
    reply: Reply
    step: Examples | Sleep | None


class Asking:
    """`push` returns the messages to publish. `name` is the source of what it teaches."""

    def __init__(self, brain_preset: str, name: str) -> None:
        preset, self.name = suited(brain_preset), name
        self._ears = None if preset.name == brain_preset else preset.ears()
        self.curiosity = Curiosity(preset.frame_samples, preset.frontend.layout)
        self._waiting: dict[int, tuple[Sound, Heard | None]] = {}  # until the dialogue says what they were
        self._errands: dict[str, Errand] = {}
        _warm_up(preset.frame_samples)

    def push(self, message: Step | Response | Answer | Reply) -> Iterator[object]:
        if isinstance(message, Response):
            yield from self._consider(message)
        elif isinstance(message, Reply):
            yield from self._advance(message)
        elif isinstance(message, Answer):
            errand = self._errands[message.id] = self._errands.get(message.id) or self._begin(message)
            self._errands = dict([*self._errands.items()][-KEPT_ANSWERS:])
            yield from filter(None, [errand.reply, errand.step])
        else:
            for item in message.items:
                if isinstance(item, Sound):
                    self._waiting = dict([*self._waiting.items()][-3:]) | {item.utterance: (item, None)}
                elif isinstance(item, Heard) and item.utterance in self._waiting:
                    self._waiting[item.utterance] = self._waiting[item.utterance][0], item

    def _consider(self, response: Response) -> Iterator[object]:
        sound, heard = self._waiting.pop(response.utterance, (None, None))
        if sound and heard and response.origin == "live" and response.attending:
            sound = replace(sound, features=self._ears.encode(sound.samples).rows) if self._ears else sound
            if question := self.curiosity.hear(sound, heard.words):
                yield question

    def _begin(self, answer: Answer) -> Errand:
        try:
            wonder = self.curiosity.wonder(answer.question)
        except AcornsError as error:
            return Errand(0, Reply(answer.id, "failed", str(error)), None)
        if not answer.tags:
            self.curiosity.close(wonder.number)
            return Errand(wonder.number, Reply(answer.id), None)
        lesson = Examples(examples(wonder.clips, answer.tags, self.name))
        return Errand(wonder.number, Reply(answer.id, "working", tags=answer.tags), lesson)

    def _advance(self, reply: Reply) -> Iterator[object]:
        for errand in self._errands.values():
            if errand.step and errand.step.id == reply.id and reply.state in ("done", "failed"):
                if isinstance(errand.step, Examples) and reply.state == "done":
                    self.curiosity.close(errand.question)
                    errand.reply.episodes, errand.reply.added, errand.step = reply.episodes, reply.added, Sleep()
                else:
                    errand.reply.state, errand.reply.error, errand.step = reply.state, reply.error, None
                yield errand.step or errand.reply


def _warm_up(hop: int) -> None:
    """Compiles the kernels now: a node that did so at work would be taken for hung."""
    scratch, features = Curiosity(hop, Layout(64)), np.random.default_rng(0).standard_normal((30, 65), np.float32)
    for take in range(SAYINGS):
        scratch.hear(Sound(take * RATE, np.zeros(RATE, np.float32), features))
