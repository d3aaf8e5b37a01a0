"""Audio files, read as blocks of mono samples at the agent's rate."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr

from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import LOUDEST_SAMPLE
from acorns.protocols.speech import RATE, Floats

# Formats that hold their own audio. A playlist could make the decoder open other files, or the network.
FORMATS = "wav,w64,flac,ogg,mp3,aac,aiff,au,caf,matroska,webm,mov,amr,asf,wv,nistsphere"
# Before version 19, which needs a newer Python, PyAV refuses a file whose title is not UTF-8 unless told otherwise.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


def read_blocks(path: Path) -> Iterator[Floats]:
    """The file's audio, a second or so at a time, whatever its length, format, rate and channels."""
    try:
        path.open("rb").close()  # for the system's own word on what is wrong
        with av.open(_url(path), options={"format_whitelist": FORMATS}, **_ANY_TITLE) as container:
            if not container.streams.audio:
                raise AcornsError(f"{path} holds no audio")
            stream = container.streams.audio[0]
            if not (rate := stream.codec_context.sample_rate):
                raise AcornsError(f"{path} cannot be decoded as audio: it has no sample rate")
            floats = av.AudioResampler(format="flt", rate=rate, frame_size=min(rate, 2**17))
            resampler = soxr.ResampleStream(rate, RATE, 1) if rate != RATE else None
            for frame in _then_none(container.decode(stream)):
                for block in floats.resample(frame):
                    mono = block.to_ndarray().reshape(block.samples, -1).mean(axis=1, dtype=np.float32)
                    if not np.isfinite(mono).all():
                        raise AcornsError(f"{path} holds samples that are not numbers")
                    yield _bounded(resampler.resample_chunk(mono) if resampler else mono)
            if resampler:
                yield _bounded(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
    except av.FFmpegError:
        raise AcornsError(f"{path} cannot be decoded as audio") from None
    except OSError as error:
        raise AcornsError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise AcornsError(f"{path} cannot be decoded as audio") from None


def read_audio(path: Path, max_seconds: float) -> Floats:
    """The whole of a short file."""
    blocks, length = [np.zeros(0, np.float32)], 0
    for block in read_blocks(path):
        blocks.append(block)
        length += len(block)
        if length > max_seconds * RATE:
            raise AcornsError(f"{path} is longer than {max_seconds:g} s, the most that an utterance may last")
    return np.concatenate(blocks)


def rechunk(blocks: Iterable[Floats], size: int) -> Iterator[Floats]:
    """The same samples in blocks of one size, but for the last."""
    rest = np.zeros(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if len(rest):
        yield rest


def write_audio(path: Path, blocks: Iterable[Floats], format: str = "wav", codec: str = "pcm_f32le") -> None:
    """Writes a mono file; by default a WAV that reads back exactly."""
    with av.open(_url(path), "w", format=format) as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        container.start_encoding()
        for block in rechunk(blocks, RATE):
            frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
            frame.rate = RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def _url(path: Path) -> str:
    """A name that no other protocol can claim. A Python file would do, but PyAV loses a Ctrl-C in its reads."""
    return f"file:{path}"


def _then_none(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    yield from frames
    yield None


def _bounded(samples: Floats) -> Floats:
    return np.clip(samples, -LOUDEST_SAMPLE, LOUDEST_SAMPLE)
