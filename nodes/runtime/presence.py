"""Whether the sender of a request is still there to want it."""

import time

from acorns.protocols.bus import Bus
from acorns.protocols.codec import Header

SILENT_SECONDS = 3.0  # a request is repeated every second


class Asker:
    """Its marker leaves the bus the moment that it dies. One without a marker has gone when its repeats stop."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self._request, self._who = bus, "", ("", "")
        self._marked, self._copies, self._last = False, 0, 0.0

    def asked(self, request: str, header: Header) -> None:
        if (self._request, self._who) != (request, (header.source, header.run)):
            self._request, self._who, self._marked, self._copies = request, (header.source, header.run), False, 0
        self._copies, self._last = self._copies + 1, time.monotonic()

    def has_left(self, request: str) -> bool:
        """True once, for the request that was last asked."""
        if request != self._request or self._bus.present(*self._who):
            self._marked = True
            return False
        silent = self._copies > 1 and time.monotonic() - self._last > SILENT_SECONDS
        if left := self._marked or (silent and not self._bus.behind):
            self._request = ""
        return left
