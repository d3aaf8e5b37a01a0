"""Responses for a stream that is heard in one process, with no brain to teach and no voices to tell apart."""

from collections.abc import Iterator
from dataclasses import replace

from acorns.agent.dialogue.floor import Floor, FloorNews
from acorns.agent.dialogue.gate import Wakefulness
from acorns.agent.pipeline import Message, Pipeline
from acorns.protocols.messages import Response, Settings
from acorns.protocols.speech import RATE, Floats, Heard, Utterance, Word
from acorns.protocols.steps import Near, Step

BLOCK = RATE // 5  # a turn is found to be over only between blocks


class Responder:
    """Returns the words and responses that the live agent would publish. Their Unix times count from 0."""

    def __init__(self, pipeline: Pipeline, settings: Settings) -> None:
        self._pipeline, self._settings = pipeline, replace(settings, voices=None)
        self._floor = Floor(Wakefulness(), lambda _: None)

    def push(self, samples: Floats) -> list[Word | Response]:
        blocks = (samples[start : start + BLOCK] for start in range(0, len(samples), BLOCK))
        return [said for block in blocks for said in self._follow(self._pipeline.push(block), end=False)]

    def finish(self) -> list[Word | Response]:
        return self._follow(self._pipeline.finish(), end=True)

    def _follow(self, messages: list[Message], end: bool) -> list[Word | Response]:
        return [news for news in self._news(messages, end) if isinstance(news, Word | Response)]

    def _news(self, messages: list[Message], end: bool) -> Iterator[FloorNews]:
        floor, frontend = self._floor, self._pipeline.frontend
        floor.step = Step(frontend.sample, frontend.sample / RATE, end=end)
        yield from floor.push(Near(frontend.near_until))
        for message in messages:
            if isinstance(message, Utterance) and message.state == "started":
                yield from floor.begin(message, self._settings, ())
            elif isinstance(message, Word | Heard):
                yield from floor.push(message)
        yield from floor.pass_time()
