"""What all nodes share: the loop, health, logging, and the recording and replaying of inputs."""

import ctypes
import os
import sys
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from acorns.nodes.runtime.options import Options
from acorns.protocols.address import Address
from acorns.protocols.bus import Bus
from acorns.protocols.codec import Envelope, Malformed
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Gap, Health, Ping, Rejected
from acorns.protocols.speech import Utterance
from acorns.protocols.steps import Cue, Event, Input, Item, Step
from acorns.protocols.topics import ORDERS, TOPIC_OF

COMPLAINTS_PER_SECOND = 10


def release_memory() -> None:
    """glibc keeps what loading or learning has freed, unless it is asked to give it back."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class Node:
    """A subclass loads what it needs and then calls this constructor, so that being on the bus means being ready."""

    name: ClassVar[str]
    topics: ClassVar[tuple[str, ...]] = ()
    inputs: ClassVar[tuple[str, ...]] = ()  # the topics whose timing a replay must repeat
    patience = 5.0  # the longest wait for a message before `tick` is called anyway

    def __init__(self, options: Options) -> None:
        self.options = options
        self.health = Health(self.name, os.getpid(), ready=True)
        self.running = True
        self._complaints = (0, 0)  # a second, and how many were made in it
        address = Address.of(options.brain, options.bus, options.keys)
        self.bus = Bus(address, self.name, {"ping", *self.listens_to()}, strict=ORDERS)

    def listens_to(self) -> tuple[str, ...]:
        """In a replay, inputs come only as cues."""
        return (*self.topics, *(["cue"] if self.options.replay else self.inputs))

    def handle(self, envelope: Envelope) -> None:
        """A message of one of `topics`."""

    def handle_input(self, envelope: Envelope) -> None:
        """A live message of one of `inputs`."""
        self.accept(envelope.message, envelope.header.source)

    def take(self, message: Input, sender: str, unix: float) -> None:
        """A message of one of `inputs`, live or replayed."""

    def tick(self, idle: bool) -> None:
        """Called after every message, and when none has come for a while."""

    def run(self) -> None:
        release_memory()
        with self.bus:
            while self.running:
                self.tick(idle=not self.serve(self.patience))

    def serve(self, timeout: float) -> bool:
        """Deals with one message, if one comes in time."""
        linked = self.bus.connected
        try:
            envelope = self.bus.receive(timeout)
        except Malformed as error:
            self.reject(Rejected(error.topic, error.sender, str(error), error.id))
            return True
        if self.bus.connected and not linked:
            self.bus.publish(self.health)
        if envelope is None:
            return False
        if not self.bus.connected:
            self.bus.wait_connected(1.0)  # the two directions come up apart, and an answer must not be lost
        message = envelope.message
        if isinstance(message, Ping):
            self.bus.publish(self.health)
        elif isinstance(message, Cue):
            if message.node == self.name:
                self.take(message.message, message.sender, message.unix)
        elif envelope.topic in self.inputs:
            self.handle_input(envelope)
        else:
            self.handle(envelope)
        return True

    def accept(self, message: Input, sender: str) -> None:
        """Takes a live input, and tells any recorder where in the stream it came."""
        now = time.time()
        try:
            self.bus.offer(Event(self.name, self.health.sample, now, sender, message), self.health.sample)
        except AcornsError as error:  # it only just fitted in a message by itself
            return self.reject(Rejected(TOPIC_OF[type(message)], sender, str(error), getattr(message, "id", "")))
        self.take(message, sender, now)

    def publish(self, *messages: object) -> None:
        for message in messages:
            if isinstance(message, Rejected):
                self.reject(message)
                continue
            if isinstance(message, Gap):
                self.health.gaps += 1
                self.log.warning("gap", reason=message.reason)
            self.bus.publish(message, self.health.sample)

    def reject(self, rejected: Rejected) -> None:
        """Counts a dropped message, and says why, though not so often that garbage could flood the bus or the log."""
        self.health.rejected += 1
        second, (last, count) = int(time.monotonic()), self._complaints
        self._complaints = (second, count + 1 if second == last else 1)
        if self._complaints[1] <= COMPLAINTS_PER_SECOND:
            self.bus.publish(rejected, self.health.sample)
        if self._complaints[1] == 1:
            self.log.warning("dropped a message", topic=rejected.topic, sender=rejected.sender, reason=rejected.reason)

    def report(self, problem: str = "", ready: bool = True) -> None:
        """Publishes the node's health, if this changes it."""
        if (problem, ready) != (self.health.problem, self.health.ready):
            self.health.problem, self.health.ready = problem[:500], ready
            self.bus.publish(self.health)
            if self.options.verbose or not self.options.supervised:
                self.log.warning(problem or "well again")

    def inform(self, event: str, **facts: object) -> None:
        if self.options.verbose:
            self.log.info(event, **facts)

    def saved_state(self, name: str) -> Path | None:
        """The file of this name in the checkpoint that a replay starts from, if it has one."""
        path = Path(self.options.checkpoint, name) if self.options.checkpoint else None
        return path if path and path.exists() else None

    @cached_property
    def log(self) -> Any:
        import structlog  # on first use: most nodes never have anything to say, and it is slow to load

        processors: list[Any] = [
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0, repr_native_str=True),
        ]
        return structlog.wrap_logger(structlog.PrintLogger(sys.stderr), processors).bind(node=self.name)


class Upstream:
    """Follows the steps of the node before, so that its reader only ever sees whole utterances or broken ones."""

    def __init__(self) -> None:
        self.open: int | None = None
        self._run = ""

    def items(self, envelope: Envelope, node: Node) -> list[Item]:
        step: Step = envelope.message
        items: list[Item] = []
        if envelope.missed:
            node.publish(Gap(node.name, f"{envelope.missed} steps from the {envelope.header.source} were lost"))
        if envelope.missed or envelope.header.run != self._run:
            items += self._break(step)
        self._run, node.health.sample = envelope.header.run, step.sample
        for item in step.items:
            if isinstance(item, Utterance):
                if item.state == "started":
                    items += self._break(step)
                elif item.id != self.open:
                    continue
                self.open = item.id if item.state == "started" else None
            elif hasattr(item, "frame") and getattr(item, "utterance", None) != self.open:
                continue
            items.append(item)
        return items

    def _break(self, step: Step) -> list[Item]:
        broken, self.open = self.open, None
        return [] if broken is None else [Utterance(broken, "broken", step.sample)]


def following(kind: type[Step], step: Step, items: Iterable[Item]) -> Step:
    """The step that a node passes on for the one it got."""
    return kind(step.sample, step.unix, list(items), step.origin, step.end, step.sync)
