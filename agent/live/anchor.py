"""Where a microphone's blocks lie in time."""

from acorns.protocols.speech import RATE

LOST_SECONDS = 0.25
DRIFT = 0.001  # a sound card's clock may differ from the computer's by this much


class Anchor:
    """Ties samples to the clock. A sound server loses audio without a word, so only the clock can tell."""

    def __init__(self, sample: int) -> None:
        self.sample = sample
        self._origin: float | None = None  # when sample 0 was in the air, on the monotonic clock
        self._behind: tuple[float, float] | None = None  # since when blocks have been late, and by how little

    def place(self, count: int, now: float) -> tuple[int, float]:
        """The index of a block that has just come, and how long ago it began."""
        implied = now - (self.sample + count) / RATE
        self._origin = implied if self._origin is None else min(implied, self._origin + DRIFT * count / RATE)
        late = implied - self._origin
        since, least = self._behind or (now, late)
        self._behind = (since, min(least, late)) if late > LOST_SECONDS else None
        if self._behind and now - since > 1 and late > least - 0.005:  # a backlog would have been shrinking
            self.sample += round(self._behind[1] * RATE)
            late, self._behind = late - self._behind[1], None
        self.sample += count
        return self.sample - count, late + count / RATE
