"""What the front-ends of `default` and `newborn` share: the fields of their frames, and a prior."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.endpoints import WINDOW, frames_of
from acorns.agent.hearing.pitch import semitones
from acorns.agent.hearing.timbre import timbre_frames
from acorns.agent.parts.frames import Frames, Layout, unit
from acorns.agent.parts.frontend import Analyser
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import Floats

PITCH_WINDOW = 640
PRIOR_VERSION = 2


class Voiced:
    """An analysis, as `read` makes speech and sounds of it, with the pitch and the timbre."""

    def __init__(self, inner: Analyser, layout: Layout, read: Callable[[Frames], tuple[Floats, Floats]]) -> None:
        self.hop, self.layout = inner.hop, layout
        self._inner, self._read = inner, read
        self._audio = np.zeros((PITCH_WINDOW - inner.hop) // 2, np.float32)  # under the frames that are still to come

    def push(self, samples: Floats, last: bool = False) -> list[Frames]:
        self._audio = np.concatenate([self._audio, samples, np.zeros(PITCH_WINDOW * last, np.float32)])
        return [self._voiced(frames) for frames in self._inner.push(samples, last)]

    def _voiced(self, frames: Frames) -> Frames:
        speech, sounds = self._read(frames)
        audio, self._audio = (
            self._audio[: (len(frames) - 1) * self.hop + PITCH_WINDOW],
            self._audio[len(frames) * self.hop :],
        )
        pitch = semitones(frames_of(audio, PITCH_WINDOW, self.hop), unvoiced=-12) + 12
        timbre = timbre_frames(audio[(PITCH_WINDOW - WINDOW) // 2 :], self.hop)
        return self.layout.frames(frames.levels_db, pitch, speech, timbre, unit(sounds))


@dataclass(frozen=True)
class VoiceFrontend:
    """Its statistics of background talk are in a file of its name, which `acorns fit-prior` makes."""

    name: str
    sounds: int

    @property
    def layout(self) -> Layout:
        return Layout(self.sounds, voice=True)

    @property
    def path(self) -> Path:
        """Its file in the folder ACORNS_PRIORS, or else the one that ships."""
        return Path(os.environ.get("ACORNS_PRIORS") or Path(__file__).with_name("priors"), f"{self.name}.npz")

    @cached_property
    def statistics(self) -> dict[str, NDArray[Any]]:
        remedy = f"make it with `acorns fit-prior --preset {self.name}`"
        if not self.path.is_file():
            raise AcornsError(f"{self.path} is missing: {remedy}.")
        with np.load(self.path) as saved:
            if saved.get("version") != PRIOR_VERSION:
                raise AcornsError(f"{self.path} was fitted for the ears of another release: {remedy}.")
            return dict(saved)
