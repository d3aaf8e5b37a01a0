"""The clients, against a real proxy and a publisher that stands where the dialogue would."""

import asyncio
import re
import sys
import time
import tomllib
from dataclasses import replace

import msgpack
import pytest

from acorns.protocols.address import Address
from acorns.protocols.aio import AsyncClient
from acorns.protocols.bus import Bus
from acorns.protocols.client import Client
from acorns.protocols.codec import Header, encode
from acorns.protocols.messages import Gap
from acorns.protocols.speech import Word

from harness import ACORNS, PATIENCE, ROOT, Background, first, until

STOP = Word(0, 0, "stop", 0.0, 0.5, 0.9, "committed")


@pytest.fixture
def bus():
    with Background([*ACORNS, "node", "proxy"]), Bus(Address.of(), "dialogue") as bus:
        assert bus.wait_connected(PATIENCE)
        yield bus


def send(bus, word, seq=0, age=0.0, **more):
    """A word that has already waited for this many seconds."""
    until(lambda: bus.receive(0) or bus.present("client"))
    topic, payload = encode(word, Header("dialogue", "run", seq, 0, time.time() - age))
    plain = msgpack.unpackb(payload)
    bus.sockets[0].send_multipart([topic, msgpack.packb(plain | more | {"body": plain["body"] | more})])


def test_the_readme_program_gets_a_word_that_waited_and_is_told_of_a_lost_one(bus):
    program = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.S)[1]
    with Background([sys.executable, "-uPc", program]) as reader:
        send(bus, STOP, age=60)
        assert reader.line() == "stop 0.9"
        send(bus, replace(STOP, id=1), seq=5)
        assert "were lost" in reader.line()


def test_the_asyncio_client_gets_a_word_that_waited_and_has_a_new_field(bus):
    async def follow():
        async with AsyncClient() as client, await client.words() as words:
            send(bus, STOP, age=60, speaker="Ann")
            return [await asyncio.wait_for(anext(words), PATIENCE) for _ in range(2)]

    assert asyncio.run(follow()) == [replace(STOP, state="added"), STOP]


def test_a_reader_is_told_when_the_last_words_did_not_fit_its_queue(bus, caplog):
    with Client().words() as words:
        for number in range(10_000):
            send(bus, replace(STOP, id=number), number)
        first(words, lambda message: isinstance(message, Gap))
    assert "lost" in caplog.text


def test_windows_gets_what_pyzmq_needs_for_asyncio_there():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert any(re.fullmatch("tornado.*win32.*", requirement) for requirement in project["dependencies"])
