"""The prepared audio: every clip end to end in one file, and a table that says what each is."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from acorns.protocols.speech import Floats

Kind = Literal["sentence", "word", "music", "sound", "room"]
Span = tuple[str, float, float]  # a word or a phone, and its start and end in seconds
HOP = 384  # samples from frame to frame; every clip is a whole number of frames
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


def save_table(folder: Path, clips: list[Clip]) -> None:
    (folder / "clips.json").write_text(json.dumps([asdict(clip) for clip in clips]), "utf-8")
