"""Hands speech that is not ours to another Wyoming service."""

import asyncio
from contextlib import closing

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import async_write_event

from acorns.nodes.bridges.wyoming.wire import MALFORMED, Place, read_event, reason
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Floats

MAX_SECONDS = 60  # of audio
PATIENCE_SECONDS = 60
CHUNK_BYTES = 2048


async def transcribe_elsewhere(place: Place, asked: Transcribe, samples: Floats) -> str:
    """Raises AcornsError if it gives no transcript."""
    data = (samples * 32768).clip(-32768, 32767).astype("<i2").tobytes()
    chunks = [AudioChunk(RATE, 2, 1, data[at : at + CHUNK_BYTES]) for at in range(0, len(data), CHUNK_BYTES)]
    hints = Transcribe(
        language=asked.language, transcript_names=asked.transcript_names, transcript_terms=asked.transcript_terms
    )
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            reader, writer = await place.connect()
            with closing(writer):
                for message in (hints, AudioStart(RATE, 2, 1), *chunks, AudioStop()):
                    await async_write_event(message.event(), writer)
                while event := await read_event(reader):
                    if Transcript.is_type(event.type):
                        return str(Transcript.from_event(event).text)
                    if Error.is_type(event.type):
                        raise AcornsError(str(Error.from_event(event).text)[:200])
    except TimeoutError:
        raise AcornsError(f"it did not answer in {PATIENCE_SECONDS} s") from None
    except OSError as error:
        raise AcornsError(str(reason(error))) from None
    except (*MALFORMED, asyncio.IncompleteReadError):
        raise AcornsError("its answer is malformed") from None
    raise AcornsError("it closed the connection without a transcript")
