"""Recordings: MCAP files with a channel for each topic, holding the messages as they were on the bus."""

import os
import struct
import time
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import zstandard
from mcap.exceptions import McapError
from mcap.records import Channel, Header, Message
from mcap.stream_reader import CRCValidationError, StreamReader
from mcap.writer import Writer

from acorns.protocols.closing import Closing
from acorns.protocols.codec import Envelope, Malformed, decode, encode
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.messages import require

FORMAT_VERSION = 1
PROFILE = "acorns"
MAGIC = b"\x89MCAP0\r\n"
FLUSH_SECONDS = 0.5
DAMAGE = (McapError, CRCValidationError, struct.error, ValueError, OverflowError, MemoryError, zstandard.ZstdError)


def is_recording(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except OSError as error:
        raise AcornsError(f"cannot read {path}: {error.strerror}") from None


class RecordingWriter(Closing):
    """Writes a new recording that only its owner can read. Call `flush` often: all before it outlives a crash."""

    def __init__(self, path: Path, overwrite: bool = False) -> None:
        try:
            if overwrite:
                path.unlink(missing_ok=True)
            self._file = open(path, "xb", opener=partial(os.open, mode=0o600))  # noqa: SIM115
        except FileExistsError:
            raise AcornsError(f"{path} exists already; --force replaces it") from None
        except OSError as error:
            raise AcornsError(f"cannot write {path}: {error.strerror}") from None
        self._writer = Writer(self._file)
        self._writer.start(f"{PROFILE}/{FORMAT_VERSION}", "acorns")
        self._channels: dict[str, int] = {}
        self._flushed = 0.0
        self.count = 0

    def write(self, envelope: Envelope) -> None:
        if envelope.topic not in self._channels:
            self._channels[envelope.topic] = self._writer.register_channel(envelope.topic, "msgpack", schema_id=0)
        header = envelope.header
        sent = min(max(0, int(header.unix * 1e9)), 2**63)
        payload = encode(envelope.message, header)[1]
        self._writer.add_message(self._channels[envelope.topic], sent, payload, sent, header.seq % 2**32)
        self.count += 1

    def flush(self, now: bool = False) -> None:
        if now or time.monotonic() - self._flushed >= FLUSH_SECONDS:
            self._writer.flush()
            self._flushed = time.monotonic()

    def close(self) -> None:
        with self._file:
            self._writer.finish()


class Recording:
    """Reads a recording from its start, in constant memory. One that was cut off or damaged is read up to there."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cut_off = False  # known once it has been read to its end
        require(is_recording(path), f"{path} is not a recording made by `acorns record`")

    def read(self, topics: Collection[str] | None = None) -> Iterator[Envelope]:
        channels: dict[int, str] = {}
        with self.path.open("rb") as file:
            try:
                records = StreamReader(file, validate_crcs=True, record_size_limit=4 * MAX_MESSAGE_BYTES).records
                self._check(next(records))
                for record in records:
                    if isinstance(record, Channel):
                        channels[record.id] = record.topic
                    elif isinstance(record, Message):
                        topic = channels.get(record.channel_id, "")
                        if topics is None or topic in topics:
                            yield decode([topic.encode(), record.data])
            except (*DAMAGE, Malformed):
                self.cut_off = True

    def _check(self, header: object) -> None:
        name, _, version = header.profile.partition("/") if isinstance(header, Header) else ("", "", "")
        require(name == PROFILE, f"{self.path} is an MCAP file, but not one made by `acorns record`")
        if version != str(FORMAT_VERSION):
            raise AcornsError(f"{self.path} has format {version!r}, and this version of acorns reads {FORMAT_VERSION}")
