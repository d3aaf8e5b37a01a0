"""The Wyoming service. Hears `describe`, `detect`, `transcribe` and audio; emits `info`, `detection`, `transcript`."""

import asyncio
import ipaddress
import locale
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, cast
from urllib.parse import urlsplit

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

from acorns.nodes.bridges.wyoming_stream import Shared, Stream
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.messages import require
from acorns.protocols.speech import Word
from acorns.protocols.tags import clean_tags

VERSION = version("acorns")
MAX_CONNECTIONS = 64
MAX_WORDS = 10_000  # of one transcript
REFRESH_SECONDS = 1.0
# Home Assistant offers a service only for the languages that it lists, and a brain may have been taught any.
LANGUAGES = sorted({name.partition("_")[0] for name in locale.locale_alias.values() if "_" in name})


@dataclass(frozen=True)
class Place:
    """Where to listen: a host and a port, or a socket's path."""

    host: str = ""
    port: int = 0
    path: Path | None = None

    @classmethod
    def of(cls, uri: str) -> "Place":
        if uri.startswith("unix://") and uri != "unix://":
            return cls(path=Path(uri.removeprefix("unix://")).absolute())
        with suppress(ValueError):
            parts = urlsplit(uri)
            if parts.scheme == "tcp" and parts.hostname and parts.port is not None:
                return cls(parts.hostname, parts.port)
        raise AcornsError(f"the URI {uri!r} is neither tcp://HOST:PORT nor unix://PATH")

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
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
            raise AcornsError(f"cannot listen on {self.path or f'{self.host}:{self.port}'}: {cause}") from None


class Bounded:
    """A reader that refuses an oversized event before it has been sent."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, count: int) -> bytes:
        require(count <= MAX_MESSAGE_BYTES, f"an event of {count} bytes is over the limit of {MAX_MESSAGE_BYTES}")
        return await self._reader.readexactly(count)


class Session:
    """One connection. Audio that follows neither `detect` nor `transcribe` gets the answers to both."""

    def __init__(self, shared: Shared, writer: asyncio.StreamWriter) -> None:
        self._shared, self._writer = shared, writer
        self._job: Literal["detect", "transcribe", "both"] = "both"
        self._names: list[str] = []
        self._context: dict[str, Any] | None = None
        self._stream: Stream | None = None
        self._words: list[Word] = []
        self._detected = False
        self._origin_ms: int | None = None  # the client's time for the start of the stream

    async def send(self, message: Eventable) -> None:
        await async_write_event(message.event(), self._writer)

    async def take(self, event: Event) -> None:
        if AudioChunk.is_type(event.type):
            await self._hear(AudioChunk.from_event(event))
        elif AudioStart.is_type(event.type):
            self._begin(AudioStart.from_event(event))
        elif AudioStop.is_type(event.type):
            await self._end()
        elif Detect.is_type(event.type):
            detect = Detect.from_event(event)
            require(isinstance(detect.names or [], list), "names must be a list")
            self._job, self._names, self._context = "detect", clean_tags(detect.names or []), detect.context
        elif Transcribe.is_type(event.type):
            self._job, self._context = "transcribe", Transcribe.from_event(event).context
        elif Describe.is_type(event.type):
            model = self._shared.known.model
            await async_write_event(describe(model.preset.name, tuple(model.tags)), self._writer)
        elif Ping.is_type(event.type):
            await self.send(Pong(Ping.from_event(event).text))

    def _begin(self, audio: AudioStart | AudioChunk) -> Stream:
        self._stream = Stream(self._shared, audio.rate, audio.width, audio.channels)
        self._words, self._detected, self._origin_ms = [], False, None
        return self._stream

    async def _hear(self, chunk: AudioChunk) -> None:
        stream = self._stream or self._begin(chunk)
        require(stream.format == (chunk.rate, chunk.width, chunk.channels), "the audio format changed in mid-stream")
        if self._origin_ms is None:
            self._origin_ms = int(chunk.timestamp or 0)
        stream.add(chunk.audio)
        while stream.due:
            await self._report(await asyncio.to_thread(stream.step))

    async def _report(self, words: list[Word]) -> None:
        if self._job != "detect":
            self._words += words
            require(len(self._words) <= MAX_WORDS, f"a transcript has at most {MAX_WORDS} words")
        if self._job != "transcribe":
            wake = self._shared.known.settings.wake
            wanted = self._names or ([wake] if wake else [])
            for word in (word for word in words if word.tag in wanted or not wanted):
                self._detected = True
                milliseconds = (self._origin_ms or 0) + round(1000 * word.end)
                await self.send(Detection(word.tag, milliseconds, context=self._context))

    async def _end(self) -> None:
        if self._stream:
            await self._report(await asyncio.to_thread(self._stream.step, last=True))
        if self._job != "detect":
            text = " ".join(word.tag for word in sorted(self._words, key=lambda word: word.start))
            await self.send(Transcript(text, context=self._context))
        if self._job != "transcribe" and not self._detected:
            await self.send(NotDetected(self._context))
        self._stream, self._words, self._detected = None, [], False


@lru_cache(1)
def describe(preset: str, known: tuple[str, ...]) -> Event:
    about: dict[str, Any] = {"attribution": Attribution("acorns", ""), "installed": True, "version": VERSION}
    words = [WakeModel(tag, description=tag, languages=[], phrase=tag.replace("_", " "), **about) for tag in known]
    tags = AsrModel(preset, description="The taught words", languages=LANGUAGES, **about)
    return Info(
        asr=[AsrProgram("acorns", description="The tags of the taught words", models=[tags], **about)],
        wake=[WakeProgram("acorns", description="Taught words as wake words", models=words, **about)],
    ).event()


def serve(shared: Shared, place: Place, log: Callable[[str], None]) -> None:
    """Runs until it is interrupted."""
    with place.listen() as listener:
        if place.path:
            log(f"Serving Wyoming on unix://{place.path}. Ctrl-C stops.")
        else:
            host, port = listener.getsockname()[:2]
            log(f"Serving Wyoming on tcp://{f'[{host}]' if ':' in host else host}:{port}. Ctrl-C stops.")
            if not ipaddress.ip_address(host).is_loopback:
                log("Wyoming has no passwords: whoever can reach this port can list the words, and send audio.")
        try:
            asyncio.run(_serve(shared, listener, log))
        finally:
            if place.path:
                place.path.unlink(missing_ok=True)


async def _serve(shared: Shared, listener: socket.socket, log: Callable[[str], None]) -> None:
    sessions: set[Session] = set()
    # More threads than cores would only fight over the interpreter.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max(2, min(4, os.cpu_count() or 1))))

    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sessions.add(session := Session(shared, writer))
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                if complaint := await _converse(session, reader, len(sessions)):
                    log(f"Closed a connection: {complaint}")
                    await session.send(Error(complaint, "refused"))
        finally:
            sessions.remove(session)
            writer.close()

    server, problem = await asyncio.start_server(connected, sock=listener), ""
    try:
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                await asyncio.to_thread(shared.refresh)
                problem = ""
            except AcornsError as error:
                if problem != (problem := str(error)):
                    log(f"Keeping the words known so far: {problem}")
    finally:
        server.close()


async def _converse(session: Session, reader: asyncio.StreamReader, connections: int) -> str:
    """Serves a client until it leaves, or gives cause to be sent away."""
    bounded = cast(asyncio.StreamReader, Bounded(reader))
    try:
        require(connections <= MAX_CONNECTIONS, f"the service takes at most {MAX_CONNECTIONS} connections")
        while event := await async_read_event(bounded):
            await session.take(event)
    except AcornsError as error:
        return str(error)
    except (AssertionError, AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        return f"an event is malformed ({type(error).__name__}: {str(error)[:100]})"
    return "" if reader.at_eof() else "that is not a Wyoming event"
