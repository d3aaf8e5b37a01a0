"""The Wyoming service, through the `wyoming` package's own client."""

import asyncio
import json
import os
import re
import shutil
import signal
import stat
import sys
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

from acorns.nodes.bridges.wyoming.sentences import read_sentences, worded
from acorns.nodes.bridges.wyoming.wire import Place
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE

from harness import ACORNS, KNOWN, PATIENCE, ROOT, Background, acorns, clip, contents, pause, refusal, talk, until
from namespaces import ADDRESSES, cabled
from wyoming_peers import transcriber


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


@pytest.fixture(scope="module")
def assisted(taught, tmp_path_factory):
    """A service with sentences and a fallback, on a unix socket in place of one that a killed service left."""
    with tempfile.TemporaryDirectory() as folder, transcriber("what time is it") as other:
        path, sentences = Path(folder, "socket"), Path(folder, "sentences.toml")
        sentences.write_text('window = "open the window"\ndoor = "open the door"')
        Place(path=path).listen().close()
        brain = shutil.copytree(taught, tmp_path_factory.mktemp("wyoming") / "brain")
        options = ["--uri", f"unix://{path}", "--sentences", sentences, "--fallback", other.uri]
        with Background([*ACORNS, "wyoming", "--brain", brain, *options]) as service:
            service.uri, service.path, service.other = uri_of(service), path, other
            yield service
            assert service.stop() == 0 and not path.exists()


async def live(uri, samples, *first):
    """As Home Assistant, it sends no `audio-stop`, and hangs up at the first answer."""
    async with AsyncClient.from_uri(uri) as client:
        for message in (*first, *audio(samples, size=320)[:-1]):
            await client.write_event(message.event())
        return said([await asyncio.wait_for(client.read_event(), PATIENCE)])[0]


def test_it_ends_a_command_itself_and_words_it_for_assist(assisted):
    async def commands():
        streams = talk("window-0"), talk("banana-0"), pause(9)
        return await asyncio.gather(*(live(assisted.uri, samples, Transcribe()) for samples in streams))

    handed_on = len(assisted.other.heard)
    assert asyncio.run(commands()) == ["open the window", "banana", ""]
    assert len(assisted.other.heard) == handed_on  # neither what it knows, nor silence
    assert asyncio.run(ask(assisted.uri))[1].asr[0].requires_external_vad is False
    assert "line 2: the brain does not know door" in assisted.log[0]


@pytest.mark.parametrize("repeated", [0, RATE])
def test_a_command_right_after_the_wake_word_is_heard_whole_and_once(assisted, repeated):
    lead = np.concatenate([pause(), clip("banana-0")])
    samples = np.concatenate([lead, clip("telephone-0"), pause(2)])
    late = len(lead) + len(clip("telephone-0"))  # all of the command has gone to the first connection

    async def pipeline():
        woken = await live(assisted.uri, samples[:late], Detect(["banana"]))
        return woken, await live(assisted.uri, samples[late - repeated :], Transcribe())

    assert asyncio.run(pipeline()) == ("banana", "telephone")


def test_what_it_does_not_know_goes_to_the_fallback(assisted):
    samples = np.concatenate([talk("umbrella-0"), pause()])
    events, _ = asyncio.run(ask(assisted.uri, Transcribe("newborn", "fi"), *audio(samples)))
    assert said(events) == ["what time is it"]
    asked, *chunks = assisted.other.heard[-1]
    assert asked.data == {"language": "fi"}
    sent = b"".join(chunk.audio for chunk in audio(samples)[1:-1])
    assert b"".join(chunk.payload or b"" for chunk in chunks) == sent

    assisted.other.refusing = True
    (error,), _ = asyncio.run(ask(assisted.uri, Transcribe(), *audio(samples)))
    assisted.other.refusing = False
    assert error.type == "error" and "without a transcript" in error.data["text"]


def test_a_unix_socket_is_private_and_takes_no_ones_place(assisted, tmp_path_factory):
    (other := tmp_path_factory.mktemp("w") / "notes").write_text("mine")
    for taken in (assisted.path, other):
        with pytest.raises(AcornsError, match="already in use"):
            Place(path=taken).listen()
    assert said(asyncio.run(ask(assisted.uri, *audio(talk("banana-0"))))[0]) == ["banana", "banana"]
    assert stat.S_IMODE(assisted.path.stat().st_mode) == 0o600 and other.read_text() == "mine"


def test_sentences(tmp_path):
    wordings = read_sentences(ROOT / "examples" / "home-assistant" / "sentences.toml")
    assert worded(wordings, ["lights_on"]) == ["turn on the lights"]
    assert worded(wordings, ["room=living_room", "lights_on"]) == ["turn on the lights in the living room"]
    assert worded(wordings, ["room=hall"]) == []
    for line, complaint in {
        'b = "to the {room}"': "include room=",
        "b = 1": "must be like",
        'b = "${X}"': "secret",
    }.items():
        (tmp_path / "bad.toml").write_text(f'a = "a"\n{line}')
        with pytest.raises(AcornsError, match=f"line 2: .*{complaint}"):
            read_sentences(tmp_path / "bad.toml")


BROWSE = """
import json, sys, threading, zeroconf
with zeroconf.Zeroconf() as browser:
    def found(name, **_):
        info = browser.get_service_info("_wyoming._tcp.local.", name, 60_000)
        print(json.dumps([info.parsed_addresses(), info.port]), flush=True)
    zeroconf.ServiceBrowser(browser, "_wyoming._tcp.local.", [found])
    threading.Event().wait()
"""


def test_the_add_ons_script_serves_and_is_found_from_another_machine(brain, tmp_path):
    shutil.copy(ROOT / "examples" / "home-assistant" / "sentences.toml", tmp_path)
    (tmp_path / "options.json").write_text('{"fallback": "tcp://127.0.0.1:10300"}')
    environment = os.environ | {"ACORNS_CONFIG": str(tmp_path), "ACORNS_DATA": str(tmp_path)}
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with (
        cabled() as (here, there),
        Background([*here, "sh", ROOT / "examples/home-assistant/run.sh"], env=environment) as service,
        Background([*there, sys.executable, "-c", BROWSE]) as browser,
    ):
        assert json.loads(browser.line()) == [[ADDRESSES[0]], 10400]
        assert service.stop(signal.SIGTERM) == 0
    log = "\n".join(service.log)
    assert "goes to tcp://127.0.0.1:10300" in log and "does not know lights_on" in log and "Traceback" not in log


def test_it_refuses_in_one_line():
    assert "neither tcp" in refusal("wyoming", "--uri", "tcp://127.0.0.1")
    assert "another service" in refusal("wyoming", "--fallback", "tcp://localhost:10400")
    assert "no brain" in refusal("wyoming")
