"""Exports a recording as audio, JSON Lines or Audacity labels."""

import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from acorns.agent.hearing.timeline import Timeline
from acorns.launch.commands.live.echo import flatten
from acorns.launch.terminal import plain, say
from acorns.protocols.codec import jsonable
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio
from acorns.protocols.recording import Recording
from acorns.protocols.speech import RATE, Floats
from acorns.protocols.topics import TOPICS

LONGEST_SILENCE_SECONDS = 60  # that stands for a gap in an exported file


def convert(arguments: Namespace) -> None:
    recording, out = Recording(arguments.file), Path(arguments.out)
    kind = out.suffix.lower()
    if kind not in (".wav", ".jsonl", ".txt"):
        raise AcornsError(f"{out} must end in .wav for audio, .jsonl for JSON Lines, or .txt for Audacity labels")
    if out.exists() and (not arguments.force or out.samefile(arguments.file)):
        raise AcornsError(f"{out} exists already; --force replaces it")
    if next(recording.read(["audio"] if kind == ".wav" else None), None) is None:
        raise AcornsError(f"{arguments.file} holds no {'audio' if kind == '.wav' else 'messages'}")
    out.touch(0o600)
    if kind == ".wav":
        from acorns.protocols.audio import write_audio

        write_audio(out, (samples for audio, silence in continuous(recording) for samples in (silence, audio.samples)))
    else:
        with out.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in (_json_lines if kind == ".jsonl" else _labels)(recording))
    say(f"Wrote {out}.")


def placed_audio(recording: Recording, timeline: Timeline) -> Iterator[Audio]:
    """The recording's audio, from where the timeline stands, with the indices that the frontend gave it."""
    begun = not timeline.sample
    for envelope in recording.read(["audio"]):
        audio, source = envelope.message, f"{envelope.header.source}/{envelope.header.run}"
        if source == timeline.source:
            begun = begun or audio.sample + timeline.offset >= timeline.sample
        else:
            begun = begun or audio.unix >= timeline.unix
        if begun and (sample := timeline.place(source, audio)) is not None:
            yield replace(audio, sample=sample)


def continuous(recording: Recording) -> Iterator[tuple[Audio, Floats]]:
    """Each block, and the silence that stands for any gap before it."""
    expected = None
    for audio in placed_audio(recording, Timeline()):
        missing = 0 if expected is None else min(audio.sample - expected, LONGEST_SILENCE_SECONDS * RATE)
        expected = audio.sample + len(audio.samples)
        yield audio, np.zeros(missing, np.float32)


def _json_lines(recording: Recording) -> Iterator[str]:
    for envelope in recording.read(set(TOPICS) - {"checkpoint"}):
        yield json.dumps(flatten(envelope), default=_without_arrays, ensure_ascii=False)


def _without_arrays(value: object) -> object:
    return {"shape": value.shape} if isinstance(value, np.ndarray) else jsonable(value)


def _labels(recording: Recording) -> Iterator[str]:
    """The committed words, at their times in the exported audio."""
    shifts: list[tuple[float, float]] = []  # from each of these clock times on, this much to add to get the file's time
    written = 0
    for audio, silence in continuous(recording):
        shift = (written + len(silence)) / RATE - audio.unix
        written += len(silence) + len(audio.samples)
        if not shifts or abs(shift - shifts[-1][1]) > 0.005:
            shifts.append((audio.unix, shift))
    for envelope in recording.read(["word"]):
        if (word := envelope.message).state == "committed":
            known = [shift for since, shift in shifts if since <= word.end_unix]
            if known or not shifts:
                end = word.end_unix + known[-1] if known else word.end
                yield f"{max(end - (word.end - word.start), 0):.3f}\t{end:.3f}\t{plain(word.tag)}"
