"""Frames of features. This is the only place that knows which column is which."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acorns.protocols.speech import Floats

Span: TypeAlias = tuple[int, int]
"""The first frame, and the one just past the last."""


@dataclass(frozen=True)
class Layout:
    """How many values each field of a front-end's frames has. They follow the level, in this order."""

    sounds: int
    timbre: int = 0
    attention: int = 0  # 0 or 1

    @property
    def values(self) -> int:
        return self.sounds + self.timbre + self.attention

    def read(self, rows: NDArray[Any]) -> "Frames":
        """The frames that a message or a file holds."""
        return Frames(np.asarray(rows, np.float32), self)

    def frames(self, levels_db: Floats, *fields: Floats) -> "Frames":
        return self.read(np.ascontiguousarray(np.column_stack([levels_db, *fields])))

    def join(self, pieces: Iterable["Frames"]) -> "Frames":
        none = np.zeros((0, 1 + self.values), np.float32)
        return Frames(np.concatenate([none, *(piece.rows for piece in pieces)]), self)


@dataclass(frozen=True, eq=False)
class Frames:
    """Consecutive frames. Each field has a row a frame."""

    rows: Floats  # all fields side by side, as they are sent and stored
    layout: Layout

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Frames":
        return Frames(self.rows[which], self.layout)

    @property
    def levels_db(self) -> Floats:
        return self.rows[:, 0]

    @property
    def values(self) -> Floats:
        """All but the level: what the quantiser labels."""
        return self.rows[:, 1:]

    @property
    def sounds(self) -> Floats:
        """What is said."""
        return self.values[:, : self.layout.sounds]

    @property
    def timbre(self) -> Floats:
        """Who says it, and through what."""
        return self.values[:, self.layout.sounds :][:, : self.layout.timbre]

    @property
    def attention(self) -> Floats:
        """Each frame's weight in a lesson; 1 if the front-end gives none."""
        return self.rows[:, -1] if self.layout.attention else np.ones(len(self), np.float32)
