"""Joins a command to its wake word.

Home Assistant sends its audio for wake words until one is detected, hangs up, and opens a new connection for
speech-to-text. A detection takes a moment, so the start of a prompt command has gone to the first connection.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from acorns.nodes.bridges.wyoming.stream import Remainder

OFFER_SECONDS = 2.0  # from the detection to the new connection
HANG_UP_SECONDS = 1.0  # from then until the old one has been read to its end


@dataclass(eq=False)
class Offer:
    peer: str
    made: float = field(default_factory=time.monotonic)
    remainder: Remainder | None = None
    settled: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def expired(self) -> bool:
        return time.monotonic() > self.made + OFFER_SECONDS

    def settle(self, remainder: Remainder | None) -> None:
        """With None if the client has ended the stream properly, and so means nothing to follow it."""
        self.remainder = remainder
        self.settled.set()


class Handovers:
    def __init__(self) -> None:
        self._offers: list[Offer] = []

    def offer(self, peer: str) -> Offer:
        self._offers.append(offer := Offer(peer))
        asyncio.get_running_loop().call_later(OFFER_SECONDS, self._withdraw, offer)
        return offer

    def _withdraw(self, offer: Offer) -> None:
        with suppress(ValueError):
            self._offers.remove(offer)

    async def claim(self, peer: str) -> Remainder | None:
        """Of several satellites that heard one wake word, Home Assistant goes on with the first."""
        for offer in self._offers:
            if offer.peer == peer and (offer.remainder or not offer.settled.is_set()):
                self._withdraw(offer)
                with suppress(TimeoutError):
                    await asyncio.wait_for(offer.settled.wait(), HANG_UP_SECONDS)
                return offer.remainder
        return None
