"""The blocking client: follow words, teach, publish a scene, give feedback."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from acorns.protocols import messages as m
from acorns.protocols.address import QUEUE_MESSAGES, Address, PathLike
from acorns.protocols.bus import Bus
from acorns.protocols.closing import Closing
from acorns.protocols.codec import Envelope, Malformed
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Gap, Health, Reply, Response
from acorns.protocols.speech import RATE, Floats, Origin, Word

RETRY_SECONDS = 1.0
CHAIN = ("frontend", "quantizer", "recognizer", "dialogue")


class NoAgent(AcornsError):
    """Nothing answered on the bus."""


def next_message(bus: Bus, deadline: float) -> Envelope | None:
    """The next sound message before a time on the monotonic clock."""
    while (left := deadline - time.monotonic()) > 0:
        try:
            if envelope := bus.receive(left):
                return envelope
        except Malformed:
            continue
    return None


class Subscription[T](Closing):
    """The messages of some topics, from the moment it is made. A `Gap` stands where something may be missing.

    Words and responses pass only if their origin is wanted. They wait, in order, for a reader that is slow, unless
    `max_age` bounds their age in seconds. What a reader loses by being slow is also logged, in case it skips gaps.
    """

    def __init__(self, bus: Bus, origins: Iterable[Origin], max_age: float | None, gaps: bool = True) -> None:
        self.bus, self._origins, self._max_age, self._gaps = bus, set(origins), max_age, gaps
        bus.wait_connected(0.5)
        self._outages = bus.outages
        self._ready: deque[Any] = deque()
        self._open: dict[tuple[int, int], Word] = {}
        self._word_run = ""
        self._backlog = 0  # the messages read since none was waiting

    def get(self, timeout: float) -> T | None:
        """The next message, or None after the time-out."""
        deadline = time.monotonic() + timeout
        while not self._ready:
            if self._overflowed():
                self._miss(f"{QUEUE_MESSAGES} or more messages were waiting, so later ones may have been lost")
                continue
            try:
                envelope = self.bus.receive(deadline - time.monotonic())
            except Malformed:
                continue
            if self._outages != self.bus.outages:
                self._outages = self.bus.outages
                self._lose("the link to the agent went down")
            if envelope:
                self._admit(envelope)
            elif time.monotonic() >= deadline:
                break
        return self._ready.popleft() if self._ready else None

    def _overflowed(self) -> bool:
        """A full queue loses the newest messages, and it may be long before another comes to show that."""
        if self.bus.behind:
            self._backlog += 1
            return False
        backlog, self._backlog = self._backlog, 0
        return backlog >= QUEUE_MESSAGES

    def _admit(self, envelope: Envelope) -> None:
        message = envelope.message
        if envelope.missed:
            self._miss(f"{envelope.missed} messages on {envelope.topic} were lost")
        if isinstance(message, Word | Response | m.Awake) and message.origin not in self._origins:
            return
        if isinstance(message, Word | Response):
            age = time.time() - envelope.header.unix
            if self._max_age is not None and age > self._max_age:
                tags = " ".join(word.tag for word in ([message] if isinstance(message, Word) else message.words))
                return self._miss(f"a {envelope.topic} was dropped, as it was {age:.0f} s old: {tags or 'no words'}")
        if isinstance(message, Word):
            self._admit_word(message, envelope.header.run)
        elif self._gaps or not isinstance(message, Gap):
            self._ready.append(message)

    def _admit_word(self, word: Word, run: str) -> None:
        if run != self._word_run:
            self._revoke()
            self._word_run = run
        key = (word.utterance, word.id)
        if word.state == "added":
            self._open[key] = word
        elif self._open.pop(key, None) is None:
            if word.state == "revoked":
                return
            self._ready.append(replace(word, state="added"))
        self._ready.append(word)

    def _revoke(self) -> None:
        self._ready.extend(replace(word, state="revoked") for word in self._open.values())
        self._open.clear()

    def _miss(self, reason: str) -> None:
        logging.getLogger("acorns").warning("acorns: %s", reason)
        self._lose(reason)

    def _lose(self, reason: str) -> None:
        self._revoke()
        if self._gaps:
            self._ready.append(Gap("client", reason))

    def __iter__(self) -> Iterator[T]:
        while True:
            if (message := self.get(1.0)) is not None:
                yield message

    def close(self) -> None:
        self.bus.close()


class Requests[R](ABC):
    """The requests of both clients. Each gives a `Reply`: in the client for asyncio, once it is awaited."""

    @abstractmethod
    def request(self, request: m.Request) -> R: ...

    def teach(self, *tags: str, timeout: float = 15.0, speaker: str = "") -> R:
        """The next utterance means these tags, and is this speaker's. Returns once the lesson is stored and in use."""
        return self.request(m.Teach(list(tags), timeout, speaker))

    def feedback(
        self, verdict: Literal["yes", "no"] | None = None, *, tags: Iterable[str] = (), utterance: int | None = None
    ) -> R:
        """Says whether a response was right, or gives its right tags. It is about the last utterance by default."""
        return self.request(m.Feedback(verdict, list(tags), utterance))

    def answer(self, *tags: str, question: int | None = None) -> R:
        """Tells a curious agent what the word that it asked about means."""
        return self.request(m.Answer(list(tags), question))

    def forget(self, tag: str | None = None, *, episode: int | None = None, last: bool = False) -> R:
        return self.request(m.Forget(tag, episode, last))

    def sleep(self) -> R:
        return self.request(m.Sleep())

    def attend(self, active: Iterable[str] | None) -> R:
        """Has only these words reported, or all words for None."""
        return self.request(m.Attention(None if active is None else list(active)))

    def mute(self, seconds: float) -> R:
        """Holds the agent's ears shut for this long; 0 lets go. Returns once they are shut."""
        return self.request(m.Mute(seconds))


class Client(Requests[Reply], Closing):
    """Talks to the agent that runs on a brain, or on a named bus. It may be shared between threads.

    A request is sent again until it is answered, so it outlasts a restart of the agent. It raises `AcornsError` if
    it fails, and `NoAgent` if nothing answers for `patience` seconds.
    """

    def __init__(
        self,
        brain: PathLike | None = None,
        *,
        bus: str | None = None,
        keys: PathLike | None = None,
        name: str = "client",
        patience: float = 15.0,
    ) -> None:
        self.address, self.name, self.patience = Address.of(brain, bus, keys), name, patience
        self._outlet: Bus | None = None
        self._lock = threading.Lock()
        self._fed_samples, self._fed_until, self._playing_until = 0, 0.0, 0.0

    def listen(
        self, *topics: str, origins: Iterable[Origin] = ("live",), max_age: float | None = None, gaps: bool = True
    ) -> Subscription[Any]:
        """The messages of these topics, and every `Gap` unless `gaps` is false."""
        return Subscription(Bus(self.address, self.name, {*topics, "gap"}), origins, max_age, gaps)

    def words(self, origins: Iterable[Origin] = ("live",), max_age: float | None = None) -> Subscription[Word | Gap]:
        """Every word as it is added, and then revoked or committed."""
        return self.listen("word", origins=origins, max_age=max_age)

    def responses(
        self, origins: Iterable[Origin] = ("live",), max_age: float | None = None
    ) -> Subscription[Response | Gap]:
        """What the agent made of each utterance."""
        return self.listen("response", origins=origins, max_age=max_age)

    def configure(self, /, **settings: Any) -> m.Settings:
        """Changes the named settings of the brain, and returns them all. `wake` may be a list of words."""
        settings = m.with_wake_words(settings)
        return self.request(m.Configure(list(settings), m.Settings(**settings))).settings or m.Settings()

    def scene(self, tags: Mapping[str, float], start_unix: float | None = None, end_unix: float | None = None) -> None:
        """Says what was in view, each tag with its certainty. The default span is the last second."""
        end = time.time() if end_unix is None else end_unix
        self.publish(m.Scene(dict(tags), end - 1 if start_unix is None else start_unix, end))

    def feed(self, samples: Floats, end: bool = False) -> None:
        """Sends mono 16 kHz audio in place of the capture node, no faster than real time."""
        for start in range(0, max(len(samples), 1), RATE // 10):
            block = samples[start : start + RATE // 10]
            now, seconds = time.time(), len(block) / RATE
            began = self._fed_until if now - self._fed_until < 0.5 else now - seconds
            time.sleep(max(0.0, began + seconds - now))
            self.publish(m.Audio(self._fed_samples, began, block, end=end and start + len(block) == len(samples)))
            self._fed_samples, self._fed_until = self._fed_samples + len(block), began + seconds

    def playing(self, samples: Floats, start_unix: float | None = None) -> None:
        """Says what the robot's loudspeaker is about to play, mono at 16 kHz, so that its echo is cancelled.

        By default it starts now, or after what was announced before. No samples: the loudspeaker falls silent now.
        """
        samples = np.asarray(samples)
        m.require(samples.dtype.kind == "f" or not samples.size, "audio samples must be numbers from -1 to 1")
        if start_unix is None:
            start_unix = max(time.time(), self._playing_until) if len(samples) else time.time()
        self.publish(m.Playback(start_unix, samples.astype(np.float32)))
        self._playing_until = start_unix + len(samples) / RATE

    def publish(self, message: object) -> None:
        """Sends any message once. While the agent is away it is lost, so that it cannot arrive stale."""
        with self._lock:
            patience = 0.0 if self._outlet else 2.0
            self._outlet = self._outlet or Bus(self.address, self.name)
            self._outlet.wait_connected(patience)
            self._outlet.publish(message)

    def request(self, request: m.Request, watch: Callable[[Reply | m.Progress], None] | None = None) -> Reply:
        """Sends a request until it is done. `watch` sees the replies before that, and the progress of a sleep."""
        with Bus(self.address, self.name, ["reply", "rejected", "progress"]) as bus:
            try:
                return self._pursue(bus, request, watch or (lambda _: None))
            except BaseException:
                if isinstance(request, m.Teach):
                    bus.publish(m.Cancel(request.id))
                raise

    def _pursue(self, bus: Bus, request: m.Request, watch: Callable[[Reply | m.Progress], None]) -> Reply:
        give_up = time.monotonic() + self.patience
        while time.monotonic() < give_up:
            if not bus.wait_connected(min(RETRY_SECONDS, self.patience)):
                continue
            bus.publish(request)
            retry = time.monotonic() + RETRY_SECONDS
            while envelope := next_message(bus, retry):
                message = envelope.message
                if isinstance(message, m.Progress):
                    watch(message)
                elif message.id != request.id:
                    continue
                elif isinstance(message, m.Rejected):
                    raise AcornsError(message.reason)
                elif message.state == "failed":
                    raise AcornsError(message.error)
                elif message.state == "done":
                    reply: Reply = message
                    return reply
                else:
                    give_up = time.monotonic() + max(self.patience, 2 * RETRY_SECONDS)
                    watch(message)
        raise NoAgent(f"no agent answered on {self.address.url}; start one with `acorns run`")

    def status(self, wait: float = 0.0) -> dict[str, Health]:
        """The health of each process, by name. It waits up to `wait` seconds for all of them to be ready."""
        deadline = time.monotonic() + wait
        with Bus(self.address, self.name, ["health"]) as bus:
            while True:
                found = _roll_call(bus) if bus.wait_connected(2.0 if self.address.is_tcp else 0.5) else {}
                if (found and all(health.ready for health in found.values())) or time.monotonic() >= deadline:
                    break
                time.sleep(0.05)
        if not found:
            raise NoAgent(f"no agent is running on {self.address.url}; start one with `acorns run`")
        return found

    def close(self) -> None:
        with self._lock:
            if self._outlet:
                self._outlet.close()
            self._outlet = None


def _roll_call(bus: Bus) -> dict[str, Health]:
    """Asks who is there. The supervisor says which nodes should be; without one, the hearing path should."""
    found: dict[str, Health] = {}
    expected = set(CHAIN)

    def awaited() -> bool:
        return any(bus.present(name) and name not in found for name in {*expected, "supervisor", "capture"})

    for _ in range(4):  # a process that was only just joining has missed the last ping
        bus.publish(m.Ping())
        deadline = time.monotonic() + 0.5
        while awaited() and (envelope := next_message(bus, deadline)):
            found[envelope.message.name] = health = envelope.message
            if health.name == "supervisor":
                expected |= set(health.detail.get("nodes", "").split())
        if not awaited():
            break
    for name in expected - set(found):
        found[name] = Health(name, 0, False, "not answering" if bus.present(name) else "not started yet")
    return found
