"""The frontend, the quantizer and the recognizer in one process."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from acorns.agent.decoding.recognizer import Recognizer
from acorns.agent.hearing.frontend import Frontend
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.model import Model
from acorns.protocols.speech import RATE, Activations, Codebook, Features, Floats, Heard, Labels, Utterance, Word

type Message = Utterance | Features | Codebook | Labels | Activations | Word | Heard
UNHEARD = -60.0  # the score of every tag in a recording with no sound in it


class Pipeline:
    """One stream. It returns the messages that the live processes would publish, in order."""

    def __init__(self, model: Model, ears: Ears) -> None:
        self.frontend = Frontend(ears)
        self.quantizer = model.preset.quantizer.open(model.codebook)
        self.recognizer = Recognizer(model)

    def push(self, samples: Floats) -> list[Message]:
        return self.follow(self.frontend.push(samples))

    def finish(self) -> list[Message]:
        return self.follow(self.frontend.finish())

    def follow(self, heard: Iterable[Utterance | Features]) -> list[Message]:
        """Take what a frontend gave through the later stages."""
        messages: list[Message] = []
        for message in heard:
            if isinstance(message, Features):
                messages.append(message)
            for quantized in self.quantizer.push(message):
                messages += [quantized, *self.recognizer.push(quantized)]
        return messages


def warm_up(model: Model) -> None:
    """Loads the compiled kernels now, and not in the middle of the first word."""
    rows = np.ones((40, model.preset.frontend.layout.columns), np.float32)
    quantizer, recognizer = model.preset.quantizer.open(model.codebook), Recognizer(model)
    for message in (Utterance(0, "started", 0), Features(0, 0, rows), Utterance(0, "ended", RATE, True)):
        for quantized in quantizer.push(message):
            recognizer.push(quantized)


@dataclass
class Recognition:
    words: list[Word]  # committed, in order
    scores: dict[str, float]  # every known tag's best evidence

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if isinstance(message, Heard):
                self.words += message.words
                self.scores.update({tag: max(score, self.scores[tag]) for tag, score in message.scores.items()})


def recognize(model: Model, ears: Ears, blocks: Iterable[Floats]) -> Recognition:
    """What the live agent would have committed for this audio. The model is not changed."""
    pipeline, result = Pipeline(model, ears), Recognition([], dict.fromkeys(model.tags, UNHEARD))
    for block in blocks:
        result.add(pipeline.push(block))
    result.add(pipeline.finish())
    return result
