"""Audio files, read as blocks of mono samples at the agent's rate."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
import soxr
from av.container import InputContainer

from acorns.protocols.channels import Downmix
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import LOUDEST_SAMPLE, require
from acorns.protocols.speech import RATE, Floats

# Formats that hold their own audio. A playlist could make the decoder open other files, or the network.
FORMATS = "wav,w64,flac,ogg,mp3,aac,aiff,au,caf,matroska,webm,mov,amr,asf,wv,nistsphere"
SLACK_SECONDS = 0.15  # what a sound file may lack: a codec's delay, or a few bad frames
UNKNOWN_SIZE = 0x7FFF0000  # from here up, a WAV's header was written before its length was known


def read_blocks(path: Path) -> Iterator[Floats]:
    """The file's audio, a second or so at a time, whatever its length, format, rate and channels."""
    with _opened(path) as container:
        stream, gain = _choose(path, container)
        rate, downmix = stream.codec_context.sample_rate, Downmix()
        resampler = soxr.ResampleStream(rate, RATE, 1) if rate != RATE else None
        for block in _decoded(path, container, stream):
            mono = downmix(block * np.float32(gain))
            yield _bounded(resampler.resample_chunk(mono) if resampler else mono)
        if resampler:
            yield _bounded(resampler.resample_chunk(np.zeros(0, np.float32), last=True))


def is_audio(path: Path) -> bool:
    try:
        with _opened(path):
            return True
    except AcornsError:
        return False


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


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        path.open("rb").close()  # for the system's own word on what is wrong
        with av.open(_url(path), options={"format_whitelist": FORMATS}) as container:
            require(_tracks(container), f"{path} holds no audio that can be decoded")
            yield container
    except av.FFmpegError, ValueError:
        raise AcornsError(f"{path} cannot be decoded as audio") from None
    except OSError as error:
        raise AcornsError(f"cannot read {path}: {error.strerror}") from None


def _tracks(container: InputContainer) -> list[av.AudioStream]:
    """Those that can be decoded, with the file's default one first."""
    best = container.streams.best("audio")
    usable = [stream for stream in container.streams.audio if stream.codec_context and stream.codec_context.sample_rate]
    return sorted(usable, key=lambda stream: best is None or stream.index != best.index)


def _choose(path: Path, container: InputContainer) -> tuple[av.AudioStream, float]:
    """The track that has the sound, and its gain. No header tells either, so a file that leaves doubt is read twice."""
    tracks = _tracks(container)
    if not path.is_file() or (len(tracks) == 1 and not tracks[0].codec_context.name.startswith("pcm_f")):
        return tracks[0], 1.0
    levels = [_level(path, track.index) for track in tracks]
    track, level = next(pair for pair in zip(tracks, levels, strict=True) if pair[1] >= max(levels) / 3)
    # Some programs write floats on the scale of the integers that they came from.
    bits = 0 if level <= LOUDEST_SAMPLE else 15 if level <= 2**16 else 23 if level <= 2**24 else 31
    return track, 2.0**-bits


def _level(path: Path, track: int) -> float:
    """What a track's loudest second reaches, but for stray samples."""
    with _opened(path) as container:
        stream = container.streams[track]
        assert isinstance(stream, av.AudioStream)
        return max((float(np.quantile(np.abs(block), 0.995)) for block in _decoded(path, container, stream)), default=0)


def _decoded(path: Path, container: InputContainer, stream: av.AudioStream) -> Iterator[Floats]:
    """A track's blocks, with a row for each sample. As a player does, it passes over padding, tags and a bad frame."""
    rate, unit = stream.codec_context.sample_rate, float(stream.time_base or 0)
    floats = av.AudioResampler(format="flt", rate=rate, frame_size=min(rate, 2**17))

    def converted(frames: Iterable[av.AudioFrame | None]) -> Iterator[Floats]:
        for block in (block for frame in frames for block in floats.resample(frame)):
            if not np.isfinite(samples := block.to_ndarray().reshape(block.samples, -1)).all():
                raise AcornsError(f"{path} holds samples that are not numbers")
            yield samples.astype(np.float32, copy=False)

    heard = lost = reached = 0.0
    for packet in container.demux(stream):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            lost += (packet.duration or 0) * unit
            continue
        heard += sum(frame.samples for frame in frames) / rate
        reached = max(reached, ((packet.pts or 0) + (packet.duration or 0)) * unit)
        yield from converted(frames)
    yield from converted([None])
    if max(heard, reached) < (promised := _promised(path, container, stream, heard)) - SLACK_SECONDS:
        raise AcornsError(f"{path} is cut short: it holds {heard:.1f} s of its {promised:.1f} s")
    if container.format.name == "ogg" and path.is_file() and _ends_within_a_page(path):
        raise AcornsError(f"{path} is cut short: it breaks off after {heard:.1f} s")
    if lost > max(SLACK_SECONDS, heard / 100) or (lost and not heard):
        raise AcornsError(f"{path} is damaged: {lost:.1f} s of it cannot be decoded")


def _promised(path: Path, container: InputContainer, stream: av.AudioStream, heard: float) -> float:
    """The seconds that the file's header gives, or 0. The library's figure is at times a guess from the file's size."""
    if not path.is_file():
        return 0.0
    with path.open("rb") as file:
        head, size = file.read(8), path.stat().st_size
    if head.startswith(b"RIFF"):
        declared = int.from_bytes(head[4:], "little")
        return heard * declared / size if declared < UNKNOWN_SIZE else 0.0
    if stream.duration and stream.time_base:
        seconds = float(stream.duration * stream.time_base)
    else:
        seconds = (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0.0
    guessed = (
        container.format.name in ("mp3", "aac", "amr")
        and seconds * (stream.codec_context.bit_rate or 0) / 8 < 1.02 * size
    )
    return 0.0 if guessed else seconds


def _ends_within_a_page(path: Path) -> bool:
    """Ogg gives no length but that of each page, and the library drops a broken last page without a word."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**16))  # no page is longer
        _, mark, page = file.read().rpartition(b"OggS\0")
    return bool(mark) and (len(page) < 22 or len(page) < 22 + page[21] + sum(page[22 : 22 + page[21]]))


def _bounded(samples: Floats) -> Floats:
    return np.clip(samples, -LOUDEST_SAMPLE, LOUDEST_SAMPLE)
