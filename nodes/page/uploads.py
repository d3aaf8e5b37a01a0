"""Audio files that the browser sends."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import BodyPartReader, web

from acorns.nodes.page.web import MAX_BODY_BYTES
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS, Floats

MOST_FILES = 100


async def recordings(request: web.Request) -> AsyncIterator[Floats | AcornsError]:
    """Each file of a form, in order: its samples, or what is wrong with it."""
    require(request.content_type == "multipart/form-data", "the files must come as a form")
    try:
        reader, count = await request.multipart(), 0
        while isinstance(part := await reader.next(), BodyPartReader):
            require((count := count + 1) <= MOST_FILES, f"at most {MOST_FILES} files can be sent at once")
            try:
                yield await asyncio.to_thread(_decode, await _contents(part))
            except AcornsError as error:
                yield error
    except ValueError, KeyError:
        raise AcornsError("the form cannot be read") from None


async def _contents(part: BodyPartReader) -> bytes:
    data = bytearray()
    while chunk := await part.read_chunk(2**16):
        data += chunk
        require(len(data) <= MAX_BODY_BYTES, f"it is over {MAX_BODY_BYTES // 2**20} MiB")
    return bytes(data)


def _decode(data: bytes) -> Floats:
    from acorns.protocols.audio import read_audio

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(data)
        try:
            return read_audio(path, MAX_UTTERANCE_SECONDS)
        except AcornsError as error:
            raise AcornsError(str(error).replace(str(path), "it")) from None
