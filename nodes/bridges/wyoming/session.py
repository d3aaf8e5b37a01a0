"""One connection. Hears `describe`, `detect`, `transcribe` and audio; emits `info`, `detection`, `transcript`."""

import asyncio
import locale
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from typing import Any, Literal

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

from acorns.nodes.bridges.wyoming import fallback
from acorns.nodes.bridges.wyoming.handover import Handovers, Offer
from acorns.nodes.bridges.wyoming.knowledge import Shared
from acorns.nodes.bridges.wyoming.sentences import Wording
from acorns.nodes.bridges.wyoming.stream import Stream
from acorns.nodes.bridges.wyoming.transcription import Transcription
from acorns.nodes.bridges.wyoming.wire import Place, read_event
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Response, require
from acorns.protocols.speech import Word
from acorns.protocols.tags import clean_tags

VERSION = version("acorns")
# Home Assistant offers a service only for the languages that it lists, and a brain may have been taught any.
LANGUAGES = sorted({name.partition("_")[0] for name in locale.locale_alias.values() if "_" in name})
LIVE_SHARE = 1 / 8  # a client that keeps us waiting for less of its audio's length is sending a recording
WAKE_KEEP_SECONDS = 8


@dataclass
class Service:
    """What all connections share."""

    shared: Shared
    log: Callable[[str], None]
    wordings: Sequence[Wording] = ()
    fallback: Place | None = None
    handovers: Handovers = field(default_factory=Handovers)


class Session:
    """Audio that follows neither `detect` nor `transcribe` gets the answers to both."""

    def __init__(self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._service, self._reader, self._writer = service, reader, writer
        self._peer = str((writer.get_extra_info("peername") or [""])[0])
        self._job: Literal["detect", "transcribe", "both"] = "both"
        self._names: list[str] = []
        self._asked = Transcribe()
        self._context: dict[str, Any] | None = None
        self._woken: tuple[Offer, Word] | None = None
        self._reset()

    def _reset(self, wake: Sequence[str] = ()) -> None:
        settings = self._service.shared.known.settings
        self._stream: Stream | None = None
        self._transcription = Transcription([*settings.wake_words, *wake], settings.wake_seconds)
        self._detected = self._answered = False
        self._origin_ms: int | None = None  # the client's time for the start of the stream
        self._waited = 0.0  # for the client, during this stream
        if self._woken:
            self._woken[0].settle(None)
        self._woken = None

    async def send(self, message: Eventable) -> None:
        await async_write_event(message.event(), self._writer)

    async def run(self) -> None:
        """Until the client leaves, or sends what is no event."""
        try:
            while event := await self._next_event():
                await self._take(event)
        finally:
            if self._woken and self._stream:
                offer, word = self._woken
                offer.settle(self._stream.leave(word))

    async def _next_event(self) -> Event | None:
        """A live command is answered once it is over. A recording is heard to its end, whatever pauses it has."""
        stream, began = self._stream, time.monotonic()
        open_ended = stream and self._job == "transcribe" and not self._answered
        if not (stream and open_ended and self._transcription.is_over(stream.seconds, stream.speaking)):
            event = await read_event(self._reader)
        else:
            owed = LIVE_SHARE * stream.seconds - self._waited
            reading = asyncio.create_task(read_event(self._reader))
            try:
                await asyncio.sleep(0)  # an event that has arrived is read without a wait
                began = time.monotonic()
                if owed <= 0 or not (reading.done() or (await asyncio.wait([reading], timeout=owed))[0]):
                    await self._finish(stream)
                event = await reading
            finally:
                reading.cancel()
        self._waited += time.monotonic() - began
        return event

    async def _take(self, event: Event) -> None:
        if AudioChunk.is_type(event.type):
            await self._hear(AudioChunk.from_event(event))
        elif AudioStart.is_type(event.type):
            await self._begin(AudioStart.from_event(event))
        elif AudioStop.is_type(event.type):
            await self._finish(self._stream)
            self._reset()
        elif Detect.is_type(event.type):
            detect = Detect.from_event(event)
            require(isinstance(detect.names or [], list), "names must be a list")
            self._ask("detect", detect.context)
            self._names = clean_tags(detect.names or [])
        elif Transcribe.is_type(event.type):
            self._asked = Transcribe.from_event(event)
            self._ask("transcribe", self._asked.context)
        elif Describe.is_type(event.type):
            model = self._service.shared.known.model
            await async_write_event(describe(model.preset.name, tuple(model.tags)), self._writer)
        elif Ping.is_type(event.type):
            await self.send(Pong(Ping.from_event(event).text))

    def _ask(self, job: Literal["detect", "transcribe"], context: dict[str, Any] | None) -> None:
        if self._answered or self._woken:  # that stream is over, though it had no `audio-stop`
            self._reset()
        self._job, self._context = job, context

    async def _begin(self, audio: AudioStart | AudioChunk) -> Stream:
        keep = WAKE_KEEP_SECONDS if self._job == "detect" else fallback.MAX_SECONDS if self._service.fallback else 0
        stream = Stream(self._service.shared, audio.rate, audio.width, audio.channels, keep)
        remainder = await self._service.handovers.claim(self._peer) if self._job == "transcribe" else None
        self._reset([remainder.wake] if remainder else [])
        if remainder:
            stream.resume(remainder)
        self._stream = stream
        return stream

    async def _hear(self, chunk: AudioChunk) -> None:
        if self._answered:
            return
        stream = self._stream or await self._begin(chunk)
        require(stream.format == (chunk.rate, chunk.width, chunk.channels), "the audio format changed in mid-stream")
        if self._origin_ms is None:
            self._origin_ms = int(chunk.timestamp or 0)
        stream.add(chunk.audio)
        while stream.due:
            await self._report(await asyncio.to_thread(stream.step))

    async def _report(self, said: list[Word | Response]) -> None:
        wanted = self._names or self._service.shared.known.settings.wake_words
        for one in said:
            if isinstance(one, Response):
                if self._job != "detect":
                    self._transcription.add(one)
            elif self._job != "transcribe" and (one.tag in wanted or not wanted):
                self._detected = True
                if self._job == "detect" and (not self._woken or self._woken[0].expired):
                    self._woken = self._service.handovers.offer(self._peer), one
                milliseconds = (self._origin_ms or 0) + round(1000 * one.end)
                await self.send(Detection(one.tag, milliseconds, context=self._context))

    async def _finish(self, stream: Stream | None) -> None:
        if self._answered:
            return
        if stream:
            await self._report(await asyncio.to_thread(stream.step, last=True))
        self._answered = True
        if self._job != "detect":
            await self.send(await self._transcript(stream))
        if self._job != "transcribe" and not self._detected:
            await self.send(NotDetected(self._context))

    async def _transcript(self, stream: Stream | None) -> Transcript | Error:
        text, other = self._transcription.text(self._service.wordings), self._service.fallback
        if other and stream and self._job == "transcribe" and self._transcription.is_unknown:
            try:
                require(stream.seconds <= fallback.MAX_SECONDS, f"it is given at most {fallback.MAX_SECONDS} s")
                text = await fallback.transcribe_elsewhere(other, self._asked, stream.kept)
            except AcornsError as error:
                self._service.log(complaint := f"The fallback {other} failed: {error}")
                return Error(complaint, "fallback")
        return Transcript(text, context=self._context)


@lru_cache(1)
def describe(preset: str, known: tuple[str, ...]) -> Event:
    about: dict[str, Any] = {"attribution": Attribution("acorns", ""), "installed": True, "version": VERSION}
    words = [WakeModel(tag, description=tag, languages=[], phrase=tag.replace("_", " "), **about) for tag in known]
    tags = AsrModel(preset, description="The taught words", languages=LANGUAGES, **about)
    asr = AsrProgram("acorns", description="The taught words", models=[tags], requires_external_vad=False, **about)
    wake = WakeProgram("acorns", description="Taught words as wake words", models=words, **about)
    return Info(asr=[asr], wake=[wake]).event()
