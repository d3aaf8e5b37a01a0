"""The Wyoming service, through the `wyoming` package's own client."""

import asyncio
import re
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soxr
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.wake import Detect, Detection

from acorns.nodes.bridges.wyoming import Place
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE

from harness import ACORNS, KNOWN, PATIENCE, Background, acorns, clip, contents, pause, refusal, talk, until


def uri_of(service):
    return until(lambda: re.search(r"Serving Wyoming on (\S+)\. ", "\n".join(service.log)), "the service")[1]


def audio(samples, rate=RATE, channels=1, size=2048):
    samples = soxr.resample(samples, RATE, rate).clip(-1, 1)
    data = (np.repeat(samples, channels) * 32767).astype("<i2").tobytes()
    chunks = [AudioChunk(rate, 2, channels, data[start : start + size]) for start in range(0, len(data), size)]
    return [AudioStart(rate, 2, channels), *chunks, AudioStop()]


async def answers(client, *messages):
    """All that the service says to these messages. It answers in order, so an `info` marks the end."""
    for message in (*messages, Describe()):
        await client.write_event(message.event())
        await asyncio.sleep(0)
    events = []
    while not Info.is_type((event := await asyncio.wait_for(client.read_event(), PATIENCE)).type):
        events.append(event)
    return events, Info.from_event(event)


async def ask(uri, *messages):
    async with AsyncClient.from_uri(uri) as client:
        return await answers(client, *messages)


def said(events):
    return [event.data.get("name") or event.data.get("text", event.type) for event in events]


def test_wake_words_and_transcripts_for_several_satellites(brain):
    before, three = contents(brain), talk("window-0", "banana-0", "telephone-0")

    async def satellites(uri):
        return await asyncio.gather(
            ask(uri, Detect(["banana"], context={"room": 1}), *audio(three)),
            ask(uri, Detect(), *audio(three, size=320)),
            ask(uri, Detect(["window"]), *audio(talk("banana-0"))),
            ask(uri, Transcribe(language="ar"), *audio(three, 44100, 2, size=4097)),
            ask(uri, Transcribe(), *audio(pause()), Transcribe(), *audio(clip("telephone-0"), size=10**6)),
            ask(uri, Transcribe(), AudioStop()),
        )

    async def refused(uri, *events, raw=b""):
        async with AsyncClient.from_uri(uri) as client:
            for event in events:
                await client.write_event(event)
            client._writer.write(raw)
            error = await asyncio.wait_for(client.read_event(), PATIENCE)
            assert error.type == "error"
            return error.data["text"]

    async def across_a_change(uri):
        async with AsyncClient.from_uri(uri) as client:
            *stream, _ = audio(talk("banana-0", "window-0"))
            heard = said((await answers(client, Detect(), *stream))[0])
            await asyncio.to_thread(acorns, "forget", "banana")
            for _ in range(10 * PATIENCE):
                if len((await answers(client))[1].wake[0].models) == 2:
                    break
                await asyncio.sleep(0.1)
            return heard, said((await answers(client, *stream[1:]))[0])

    with Background([*ACORNS, "wyoming", "--uri", "tcp://127.0.0.1:0"]) as service:
        uri = uri_of(service)
        assert "rate" in asyncio.run(refused(uri, AudioStart(0, 2, 1).event()))
        assert "bytes wide" in asyncio.run(refused(uri, AudioStart(RATE, 3, 1).event()))
        assert "malformed" in asyncio.run(refused(uri, Event("audio-start")))
        assert "over the limit" in asyncio.run(refused(uri, raw=b'{"type": "audio-chunk", "payload_length": 1e12}\n'))
        assert "not a Wyoming event" in asyncio.run(refused(uri, raw=b"GET / HTTP/1.1\r\n"))

        results = asyncio.run(satellites(uri))
        assert [said(events) for events, _ in results] == [
            ["banana"],
            ["window", "banana", "telephone"],
            ["not-detected"],
            ["window banana telephone"],
            ["", "telephone"],
            [""],
        ]
        ((event,), info), detection = results[0], Detection.from_event(results[0][0][0])
        start_ms = 1000 * len(talk("window-0")) / RATE
        assert start_ms < detection.timestamp < start_ms + 1000 * len(clip("banana-0")) / RATE + 200
        assert event.data["context"] == {"room": 1}
        assert Transcript.is_type(results[3][0][0].type)
        assert [model.name for model in info.wake[0].models] == KNOWN
        assert {"en", "ar", "fi"} <= set(info.asr[0].models[0].languages)
        assert contents(brain) == before

        assert asyncio.run(across_a_change(uri)) == (["banana", "window"], ["window"])
        assert service.stop() == 0
        assert not any("Traceback" in line for line in service.log)


def test_a_unix_socket_is_private_and_takes_no_ones_place(brain):
    with tempfile.TemporaryDirectory() as folder:
        path, other = Path(folder, "socket"), Path(folder, "notes")
        other.write_text("mine")
        Place(path=path).listen().close()  # as a service that was killed leaves it
        with Background([*ACORNS, "wyoming", "--uri", f"unix://{path}"]) as service:
            uri = uri_of(service)
            for taken in (path, other):
                with pytest.raises(AcornsError, match="already in use"):
                    Place(path=taken).listen()
            assert said(asyncio.run(ask(uri, *audio(talk("window-0"))))[0]) == ["window", "window"]
            assert stat.S_IMODE(path.stat().st_mode) == 0o600 and other.read_text() == "mine"
            assert service.stop() == 0 and not path.exists()


def test_it_refuses_in_one_line():
    assert "neither tcp" in refusal("wyoming", "--uri", "tcp://127.0.0.1")
    assert "no brain" in refusal("wyoming")
