"""Plays audio to an agent at any speed. It stays only a little ahead of the dialogue, so nothing is ever dropped."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from acorns.protocols.address import Address
from acorns.protocols.bus import Bus
from acorns.protocols.client import NoAgent, next_message
from acorns.protocols.closing import Closing
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio, Rejected
from acorns.protocols.speech import RATE, Floats, Origin
from acorns.protocols.steps import Synced

SYNC_BLOCKS = 25  # the most between two acknowledgements
NO_SAMPLES = np.zeros(0, np.float32)


class Player(Closing):
    """`hear` gets every message of `topics`. `check` is called while waiting, and may raise to give up."""

    def __init__(
        self,
        address: Address,
        origin: Origin,
        topics: Iterable[str] = (),
        hear: Callable[[Envelope], None] = lambda _: None,
        check: Callable[[], None] | None = None,
        name: str = "player",
    ) -> None:
        self.bus = Bus(address, name, {"synced", "rejected", *topics})
        self.speed: float | None = None  # times real time; None is flat out
        self.window = 4  # the acknowledgements, one a second of audio, that may be outstanding
        self.sample, self.unix = 0, 0.0
        self._origin, self._hear, self._check = origin, hear, check
        self._sync = random.getrandbits(48) + 2
        self._pending: deque[int] = deque()
        self._unsynced_samples = self._unsynced_blocks = 0
        self._due = 0.0
        if not self.bus.wait_connected(10):
            self.bus.close()
            raise NoAgent(f"no agent is running on {address.url}")

    def send(self, audio: Audio) -> None:
        """Sends a block with its own place and time."""
        if self.speed is not None:
            self._due = max(self._due, time.monotonic() - 0.5) if self._due else time.monotonic()
            self._due += len(audio.samples) / RATE / self.speed
            self.idle(self._due - time.monotonic())
        self.sample, self.unix = audio.sample + len(audio.samples), audio.unix + len(audio.samples) / RATE
        self._unsynced_samples += len(audio.samples)
        self._unsynced_blocks += 1
        self._publish(audio, self._unsynced_samples >= RATE or self._unsynced_blocks >= SYNC_BLOCKS)
        self._await(self.window)

    def play(self, blocks: Iterable[Floats], resume: bool = False) -> None:
        """Sends blocks that follow the last. Their clock runs with the audio; unless resumed, not behind the wall."""
        self.unix = self.unix if resume else max(self.unix, time.time())
        for block in blocks:
            self.send(Audio(self.sample, self.unix, block))

    def settle(self, end: bool = False) -> None:
        """Returns once all that was sent has been dealt with. With `end`, an open utterance ends here."""
        self._publish(Audio(self.sample, self.unix, NO_SAMPLES, end=end), sync=True)
        self._await(0)

    def idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._receive(deadline)

    def _publish(self, audio: Audio, sync: bool) -> None:
        if sync:
            self._sync += 1
            self._pending.append(self._sync)
            self._unsynced_samples = self._unsynced_blocks = 0
        self.bus.publish(replace(audio, origin=self._origin, sync=self._sync if sync else 0), self.sample)

    def _await(self, outstanding: int) -> None:
        give_up = time.monotonic() + 60
        while len(self._pending) > outstanding:
            self._receive(time.monotonic() + 0.5)
            if self._check is None and time.monotonic() > give_up:
                raise NoAgent(f"the agent on {self.bus.address.url} has stopped answering")

    def _receive(self, deadline: float) -> None:
        if self._check:
            self._check()
        if (envelope := next_message(self.bus, deadline)) is None:
            return
        message = envelope.message
        if isinstance(message, Synced):
            while message.sync in self._pending:
                self._pending.popleft()
        elif not isinstance(message, Rejected):
            self._hear(envelope)
        elif (message.sender, message.topic) == (self.bus.name, "audio"):
            raise AcornsError(f"the agent refused the {self.bus.name}'s audio: {message.reason}")

    def close(self) -> None:
        self.bus.close()
