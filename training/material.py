"""The prepared audio: every clip end to end in one file, and a table that says what each is."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from acorns.agent.hearing.shape import HOP
from acorns.protocols.speech import RATE, Floats

Kind = Literal["sentence", "word", "music", "sound", "room"]
Span = tuple[str, float, float]  # a word or a phone, and its start and end in seconds
HELD_OUT = 5  # one speaker in so many is kept from the ear, so that the calibration meets strangers


@dataclass
class Clip:
    kind: Kind
    speaker: str
    text: str = ""  # of a word: clips with the same text say the same
    words: list[Span] = field(default_factory=list)
    phones: list[Span] = field(default_factory=list)
    start: int = 0
    length: int = 0

    @property
    def frames(self) -> slice:
        return slice(self.start // HOP, (self.start + self.length) // HOP)

    @property
    def held_out(self) -> bool:
        """Tones are heard by pitch, which is not trained, so all that show them go to the calibration."""
        return self.speaker.startswith("tones") or zlib.crc32(self.speaker.encode()) % HELD_OUT == 0


class Material:
    def __init__(self, folder: Path) -> None:
        self.clips = [Clip(**entry) for entry in json.loads((folder / "clips.json").read_text("utf-8"))]
        self._samples = np.memmap(folder / "audio.i16", np.int16, "r")

    def audio(self, clip: Clip, start: int = 0, end: int | None = None) -> Floats:
        return np.asarray(self._samples[clip.start :][: clip.length][start:end] / np.float32(32768), np.float32)

    def of(self, kind: Kind, held_out: bool | None = None) -> list[Clip]:
        return [clip for clip in self.clips if clip.kind == kind and held_out in (None, clip.held_out)]


def save(folder: Path, clips: Iterable[tuple[Clip, Floats]]) -> None:
    """Each clip is cut to whole frames, and brought to full scale. Those that hold next to nothing are left out."""
    folder.mkdir(parents=True, exist_ok=True)
    table, position = [], 0
    with (folder / "audio.i16").open("wb") as out:
        for clip, audio in clips:
            audio = audio[: len(audio) // HOP * HOP]
            if len(audio) > RATE // 5 and (peak := np.abs(audio).max()) > 0:
                out.write((audio * (30000 / peak)).astype(np.int16).tobytes())
                table.append(asdict(clip) | {"start": position, "length": len(audio)})
                position += len(audio)
    (folder / "clips.json").write_text(json.dumps(table), "utf-8")
    print(f"{len(table)} clips, {position / RATE / 3600:.1f} hours")
