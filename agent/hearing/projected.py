"""The front-end of `default` and `newborn`: an analysis, projected by statistics of background talk."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.ears import at_unit_power
from acorns.agent.hearing.endpoints import WINDOW
from acorns.agent.hearing.timbre import TIMBRE, timbre_frames
from acorns.agent.parts.frames import Frames, Layout
from acorns.agent.parts.frontend import Analyser, Ears
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import Floats


class Projected:
    """An analysis, projected onto the directions that tell sounds apart, at a fixed length; and the timbre."""

    def __init__(self, inner: Analyser, mean: Floats, projection: Floats) -> None:
        self.hop, self.layout = inner.hop, Layout(projection.shape[1], TIMBRE)
        self._inner, self._mean, self._projection = inner, mean, projection
        self._audio = np.zeros((WINDOW - inner.hop) // 2, np.float32)  # under the frames that are still to come

    def push(self, samples: Floats, last: bool = False, joined: bool = False) -> list[Frames]:
        self._audio = np.concatenate([self._audio, samples, np.zeros(WINDOW * last, np.float32)])
        return [self._projected(frames) for frames in self._inner.push(samples, last, joined)]

    def _projected(self, frames: Frames) -> Frames:
        sounds = (self._projection.T @ (frames.sounds - self._mean).T).T  # for a few frames, faster this way round
        timbre = timbre_frames(self._audio[: (len(frames) - 1) * self.hop + WINDOW], self.hop)
        self._audio = self._audio[len(frames) * self.hop :]
        return self.layout.frames(frames.levels_db, at_unit_power(sounds), timbre)


@dataclass(frozen=True)
class ProjectedFrontend:
    """Its statistics are in a file of its name, which `acorns fit-prior` makes."""

    name: str
    version: int  # raised whenever its frames change
    analysis: Callable[[], Ears]  # loads what is projected
    sounds: int
    frame_samples: int = 384
    whitening: float = 0.5  # of the projection: 0 leaves its variances, and 0.5 makes them equal
    frailty_db: int = 0  # how much less noise it bears than the encoder

    @property
    def layout(self) -> Layout:
        return Layout(self.sounds, TIMBRE)

    @property
    def path(self) -> Path:
        """Its file in the folder ACORNS_PRIORS, or else the one that ships."""
        return Path(os.environ.get("ACORNS_PRIORS") or Path(__file__).with_name("priors"), f"{self.name}.npz")

    @cached_property
    def statistics(self) -> dict[str, NDArray[Any]]:
        if not self.path.is_file():
            raise AcornsError(f"{self.path} is missing: make it with `acorns fit-prior --preset {self.name}`.")
        with np.load(self.path) as saved:
            return dict(saved) | {"projection": saved["projection"].astype(np.float32)}

    @cached_property
    def key(self) -> str:
        return f"{self.name}-{self.version}-{hashlib.sha256(self.statistics['projection'].tobytes()).hexdigest()[:8]}"

    def ears(self) -> Ears:
        inner, mean, projection = self.analysis(), self.statistics["mean"], self.statistics["projection"]
        return Ears(lambda: Projected(inner.open(), mean, projection))
