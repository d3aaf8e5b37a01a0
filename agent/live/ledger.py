"""Holds back the reply to a request until the recognizer has its change, and keeps it for a retry."""

from collections.abc import Iterator
from contextlib import suppress

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import retire
from acorns.agent.learning.advice import warnings_of
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Reply
from acorns.protocols.steps import Item, Lesson, Reviewed

KEPT_REPLIES = 200


class Ledger:
    def __init__(self, brain: Brain) -> None:
        self._brain, self.in_use = brain, Lesson(-1, -1)
        self._held: dict[str, Reply] = {}
        self._final: dict[str, Reply] = {}

    def again(self, request: str) -> Reply | None:
        """The answer to a request that has been carried out already."""
        return Reply(request, "working") if request in self._held else self._final.get(request)

    def hold(self, reply: Reply) -> None:
        self._held[reply.id] = reply

    def follow(self, items: list[Item]) -> None:
        """Takes the recognizer's news: what it made of a lesson, and which lesson is in use."""
        for item in items:
            if isinstance(item, Reviewed):
                for reply in self._held.values():
                    if item.episode in reply.episodes:
                        reply.takes = item.takes
                        reply.warnings += warnings_of(item.takes)
            elif isinstance(item, Lesson):
                if item.generation != self.in_use.generation:
                    with suppress(AcornsError):  # on a full disk; the next generation brings another chance
                        retire(self._brain, item.generation)
                self.in_use = item

    def release(self) -> Iterator[Reply]:
        for request, reply in list(self._held.items()):
            generation = reply.slept.generation if reply.slept else 0
            in_use = self.in_use.change >= reply.change and self.in_use.generation >= generation
            if in_use or not (reply.change or generation):
                del self._held[request]
                if reply.samples is None:  # untaught audio must not outlast the dialogue's own memory of it
                    self._final = dict([*self._final.items(), (request, reply)][-KEPT_REPLIES:])
                yield reply
