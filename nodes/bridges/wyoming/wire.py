"""Wyoming's addresses, and its events off a socket."""

import asyncio
import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

from wyoming.event import Event, async_read_event

from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.messages import require

MALFORMED = (AssertionError, AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Place:
    """A host and a port, or a socket's path."""

    host: str = ""
    port: int = 0
    path: Path | None = None

    @classmethod
    def of(cls, uri: str) -> Place:
        if uri.startswith("unix://") and uri != "unix://":
            return cls(path=Path(uri.removeprefix("unix://")).absolute())
        with suppress(ValueError):
            parts = urlsplit(uri)
            if parts.scheme == "tcp" and parts.hostname and parts.port is not None:
                return cls(parts.hostname, parts.port)
        raise AcornsError(f"the URI {uri!r} is neither tcp://HOST:PORT nor unix://PATH")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"unix://{self.path}" if self.path else f"tcp://{host}:{self.port}"

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self.path:
            return await asyncio.open_unix_connection(self.path)
        return await asyncio.open_connection(self.host, self.port)

    def listen(self) -> socket.socket:
        try:
            if self.path is None:
                family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
                listener = socket.create_server((self.host, self.port), family=family)
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # an unplugged satellite closes nothing
                return listener
            with socket.socket(socket.AF_UNIX) as probe:
                if self.path.is_socket() and probe.connect_ex(str(self.path)):
                    self.path.unlink()  # left by a service that was killed
            listener = socket.socket(socket.AF_UNIX)
            listener.bind(str(self.path))
            self.path.chmod(0o600)
            listener.listen()
            return listener
        except OSError as error:
            raise AcornsError(f"cannot listen on {self}: {reason(error)}") from None


def reason(error: OSError) -> object:
    return os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error


class Bounded:
    """A reader that refuses an oversized event before it has been sent."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, count: int) -> bytes:
        require(count <= MAX_MESSAGE_BYTES, f"an event of {count} bytes is over the limit of {MAX_MESSAGE_BYTES}")
        return await self._reader.readexactly(count)


async def read_event(reader: asyncio.StreamReader) -> Event | None:
    return await async_read_event(cast(asyncio.StreamReader, Bounded(reader)))
