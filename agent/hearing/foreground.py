"""Notices a voice that stands out of other talk, so that its utterance can end although a television goes on."""

import json
from collections import deque
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FITTED = Path(__file__).with_name("priors") / "foreground.json"

# Counted in moments of 100 ms.
MEMORY = 40  # of the other sound
LATEST = 4  # are not part of that yet, as they may be the voice's soft start


@dataclass(frozen=True)
class Prominence:
    """`python -m training.foreground` fits these."""

    least: int  # moments must have sounded, or it is no talk
    lull: int  # quiet moments in a row: the talk is over
    rank: float  # the backdrop is this quantile of its moments
    rise_db: float  # above it, a voice stands out
    share: float  # of the way from the backdrop to that voice's peak: it still speaks above this


@cache
def fitted() -> Prominence:
    return Prominence(**json.loads(FITTED.read_text("utf-8")))


class Foreground:
    """One stream's state. It is given the peak level of each moment."""

    def __init__(self, prominence: Prominence | None = None) -> None:
        self._fit = prominence or fitted()
        self.others: deque[float] = deque(maxlen=MEMORY + LATEST)
        self.quiet = 0
        self.backdrop_db: float | None = None  # while a voice stands out
        self._peak_db = 0.0

    def push(self, level_db: float, sounding: bool) -> bool:
        """Whether such a voice speaks in this moment."""
        if self.backdrop_db is None and not self._stands_out(level_db, sounding):
            return False
        assert self.backdrop_db is not None
        self._peak_db = max(self._peak_db, level_db)
        return level_db >= self.backdrop_db + self._fit.share * (self._peak_db - self.backdrop_db)

    def _stands_out(self, level_db: float, sounding: bool) -> bool:
        fit, self.quiet = self._fit, 0 if sounding else self.quiet + 1
        if self.quiet == fit.lull:
            self.others.clear()
        if sounding and len(self.others) >= fit.least + LATEST:
            levels = sorted(list(self.others)[:-LATEST])
            if level_db >= (backdrop_db := levels[round(fit.rank * (len(levels) - 1))]) + fit.rise_db:
                self.backdrop_db, self._peak_db = backdrop_db, level_db
                return True
        if sounding:
            self.others.append(level_db)
        return False
