"""Frames of features. This is the only place that knows which column is which."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.protocols.speech import Floats

TIMBRE = 20  # values

type Span = tuple[int, int]
"""The first frame, and the one just past the last."""


@dataclass(frozen=True)
class Layout:
    """Which fields a front-end's frames have. The order is level, pitch, speech, timbre, sounds and attention."""

    sounds: int  # values
    attention: bool = False
    voice: bool = False  # pitch, speech and timbre

    @property
    def values(self) -> int:
        return self.sounds + self.attention

    @property
    def columns(self) -> int:
        return 1 + (2 + TIMBRE) * self.voice + self.values

    def read(self, rows: NDArray[Any]) -> Frames:
        """The frames that a message or a file holds."""
        return Frames(np.asarray(rows, np.float32), self)

    def frames(self, levels_db: Floats, *fields: Floats) -> Frames:
        columns = [field[:, None] if field.ndim == 1 else field for field in (levels_db, *fields)]
        return self.read(np.ascontiguousarray(np.concatenate(columns, axis=1)))

    def join(self, pieces: Iterable[Frames]) -> Frames:
        none = np.zeros((0, self.columns), np.float32)
        return Frames(np.concatenate([none, *(piece.rows for piece in pieces)]), self)


@dataclass(frozen=True, eq=False)
class Frames:
    """Consecutive frames. Each field has a row a frame."""

    rows: Floats  # all fields side by side, as they are sent and stored
    layout: Layout

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | NDArray[Any]) -> Frames:
        return Frames(self.rows[which], self.layout)

    @property
    def levels_db(self) -> Floats:
        return self.rows[:, 0]

    @property
    def pitch(self) -> Floats:
        """In semitones above 50 Hz; 0 where there is none."""
        return self.rows[:, 1] if self.layout.voice else np.zeros(len(self), np.float32)

    @property
    def speech(self) -> Floats:
        """From 1 for the nearest voice to 0 for a pause, whatever else sounds; 1 if the front-end cannot tell."""
        return self.rows[:, 2] if self.layout.voice else np.ones(len(self), np.float32)

    @property
    def timbre(self) -> Floats:
        """Who says it, and through what."""
        return self.rows[:, 3 : 3 + TIMBRE * self.layout.voice]

    @property
    def values(self) -> Floats:
        """What the quantiser labels: the sounds, and any attention."""
        return self.rows[:, -self.layout.values :]

    @property
    def sounds(self) -> Floats:
        """What is said."""
        return self.values[:, : self.layout.sounds]

    @property
    def attention(self) -> Floats:
        """Each frame's weight in a lesson; 1 if the front-end gives none."""
        return self.rows[:, -1] if self.layout.attention else np.ones(len(self), np.float32)


def unit(rows: NDArray[Any]) -> Floats:
    """Each row at length 1, or 0."""
    return np.asarray(rows / np.sqrt(np.vecdot(rows, rows)[..., None] + 1e-12), np.float32)
