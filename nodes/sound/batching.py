"""When capture sends what it has recorded. Waking a process costs more than the audio does, so it is done seldom."""

import math
from dataclasses import replace

import numpy as np

from acorns.protocols.messages import Audio
from acorns.protocols.speech import RATE, Utterance

PERIOD = 768  # samples: the sound device's buffer
STEP = 4 * PERIOD  # from one step of the frontend to the next, counted from the utterance's start
OPENING = 5 * STEP  # until then, only a pause makes it take a step
JUMP, BEFORE_JUMP = 30, slice(-24, -4)  # a power this many times that of these periods starts the opening again
MARGIN = 416  # the samples that it needs beyond a step
QUIET_BLOCK = 2 * STEP
FLOOR_PERIODS = 32  # the noise level is that of the quietest of these
LULL = 2 * PERIOD  # of quiet, after which a pause in the opening may be complete at any moment
ENDING = int(0.38 * RATE)  # and after which the utterance may close


class Batcher:
    """Holds audio back for as long as the frontend could do nothing with it. Only the delay depends on this."""

    def __init__(self) -> None:
        self.watched = False  # someone shows the level, so no block should be long
        self._held: list[Audio] = []
        self._sample = 0  # just past the last one pushed
        self._utterance: int | None = None
        self._powers: list[float] = []
        self._peak = 0.0
        self._quiet = 0  # samples
        self._opening_until = 0
        self._stirred = False  # the last samples may open an utterance

    def follow(self, utterance: Utterance) -> None:
        self._utterance, self._peak = utterance.id if utterance.state == "started" else None, 0.0
        self._opening_until = max(self._opening_until, utterance.id + OPENING)

    def _to_work(self, sample: int, utterance: int) -> int:
        """The fewest samples still to come before the frontend has work, if it has been sent those up to `sample`."""
        step = max(OPENING, (sample - utterance - MARGIN) // STEP * STEP + STEP)
        pause = LULL if self._sample < self._opening_until else ENDING
        return min(utterance + step + MARGIN - self._sample, pause - self._quiet)

    def wanted(self) -> int:
        """How many periods to record before the next `push`."""
        most = STEP // 2 if self.watched or (self._stirred and self._utterance is None) else STEP
        if self._utterance is not None:
            most = min(most, self._to_work(self._sample, self._utterance))
        return max(1, math.ceil(most / PERIOD))

    def _measure(self, audio: Audio) -> None:
        count, powers = max(1, len(audio.samples) // PERIOD), self._powers
        periods = audio.samples[len(audio.samples) % count :].reshape(count, -1)
        length, self._stirred = periods.shape[1], False
        for energy in np.vecdot(periods, periods).tolist():
            power = energy / length
            if power > JUMP * max(powers[BEFORE_JUMP], default=power):
                self._opening_until = self._sample + OPENING
            powers.append(power)
            del powers[:-FLOOR_PERIODS]
            floor, self._peak = min(powers), max(power, self._peak)
            self._quiet = self._quiet + length if power <= max(8 * floor, self._peak / 300) else 0
            self._stirred |= power > 3 * floor

    def push(self, audio: Audio) -> list[Audio]:
        """What is to be sent now."""
        before_gap = self.flush() if audio.sample != self._sample else []
        first = not self._powers  # it shows the frontend that the microphone works
        self._held.append(audio)
        self._sample = audio.sample + len(audio.samples)
        self._measure(audio)
        sent = self._held[0].sample
        due = (first or self._stirred) if self._utterance is None else self._to_work(sent, self._utterance) <= 0
        longest = STEP // 2 if self.watched else QUIET_BLOCK
        return before_gap + self.flush() if due or self._sample - sent >= longest else before_gap

    def flush(self) -> list[Audio]:
        held, self._held = self._held, []
        if len(held) < 2:
            return held
        return [replace(held[0], samples=np.concatenate([audio.samples for audio in held]))]
