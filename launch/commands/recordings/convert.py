"""Exports a recording as audio, JSON Lines, Audacity labels, or an MCAP for Foxglove."""

import json
from argparse import Namespace
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from acorns.agent.hearing.timeline import Timeline
from acorns.launch.commands.live.echo import flatten
from acorns.launch.commands.recordings.viewers import without_arrays, write_for_viewers
from acorns.launch.terminal import plain, say, warn
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio
from acorns.protocols.recording import Recording
from acorns.protocols.speech import RATE, Floats
from acorns.protocols.topics import TOPICS

FORMATS = {".wav": "audio", ".jsonl": "JSON Lines", ".txt": "Audacity labels", ".mcap": "Foxglove"}
LONGEST_SILENCE_SECONDS = 60  # that stands for a gap in an exported file


def convert(arguments: Namespace) -> None:
    recording, out = Recording(arguments.file), Path(arguments.out)
    kind = out.suffix.lower()
    if kind not in FORMATS:
        raise AcornsError(f"{out} must end in {', or '.join(f'{end} for {use}' for end, use in FORMATS.items())}")
    if out.exists() and out.samefile(arguments.file):
        raise AcornsError(f"{out} is the recording itself; give the export another name")
    if out.exists() and not arguments.force:
        raise AcornsError(f"{out} exists already; --force replaces it")
    if next(recording.read(["audio"] if kind == ".wav" else None), None) is None:
        raise AcornsError(f"{arguments.file} holds no {'audio' if kind == '.wav' else 'messages'}")
    out.unlink(missing_ok=True)  # or it would keep its mode
    out.touch(0o600)
    if kind == ".wav":
        from acorns.protocols.audio import write_audio

        write_audio(out, (samples for audio, silence in continuous(recording) for samples in (silence, audio.samples)))
    elif kind == ".mcap":
        write_for_viewers(out, placed_audio(recording, Timeline()), _messages(recording, but={"audio"}))
    else:
        with out.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in (_json_lines if kind == ".jsonl" else _labels)(recording))
    if recording.cut_off:
        warn(f"{arguments.file} was cut off; exported it up to there")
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


def _messages(recording: Recording, but: Collection[str] = ()) -> Iterator[Envelope]:
    return recording.read(set(TOPICS) - {"checkpoint", *but})


def _json_lines(recording: Recording) -> Iterator[str]:
    for envelope in _messages(recording):
        yield json.dumps(flatten(envelope), default=without_arrays, ensure_ascii=False)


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
