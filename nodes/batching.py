"""When capture sends what it has recorded. Waking a process costs more than the audio does, so it is done seldom."""

from collections import deque
from dataclasses import replace

import numpy as np

from acorns.protocols.messages import Audio
from acorns.protocols.speech import RATE, Utterance

PERIOD = 768  # samples: the sound device's buffer
STEP = 4 * PERIOD  # from one step of the frontend to the next, counted from the utterance's start
OPENING = range(5 * STEP // 2, 5 * STEP + 1, STEP // 2)  # where its first steps may end
JUMP, BEFORE_JUMP = 30, slice(-24, -4)  # a power this many times that of these periods starts the opening again
MARGIN = 416  # the samples that it needs beyond a step
QUIET_BLOCK = 2 * STEP
FLOOR_PERIODS = 32  # the noise level is that of the quietest of these
ENDING = int(0.38 * RATE)  # of quiet, after which the utterance may close at any moment


class Batcher:
    """Holds audio back for as long as the frontend could do nothing with it. Only the delay depends on this."""

    def __init__(self) -> None:
        self.watched = False  # someone shows the level, so no block should be long
        self._held: list[Audio] = []
        self._sample = 0  # just past the last one pushed
        self._utterance: int | None = None
        self._powers: deque[float] = deque(maxlen=FLOOR_PERIODS)
        self._peak = 0.0
        self._quiet = 0  # samples
        self._reopened_until = 0
        self._stirred = False  # the last samples may open an utterance

    def follow(self, utterance: Utterance) -> None:
        self._utterance, self._peak = utterance.id if utterance.state == "started" else None, 0.0

    def _to_step(self, sample: int, utterance: int) -> int:
        """The samples from this one until the frontend can take its next step."""
        place = sample - utterance - MARGIN
        step = STEP // 2 if sample < self._reopened_until else STEP
        return next((end for end in OPENING if end > place), (place // step + 1) * step) - place

    def wanted(self) -> int:
        """How many samples to record before the next `push`."""
        most = STEP // 2 if self.watched or (self._stirred and self._utterance is None) else STEP
        if self._utterance is None:
            return most
        return min(most, self._to_step(self._sample, self._utterance), max(PERIOD, ENDING - self._quiet))

    def _measure(self, audio: Audio) -> None:
        self._stirred = False
        for start in range(0, len(audio.samples), PERIOD):
            period = audio.samples[start : start + PERIOD]
            power = float(period @ period) / len(period)
            if power > JUMP * max([*self._powers][BEFORE_JUMP], default=power):
                self._reopened_until = self._sample + OPENING[-1]
            self._powers.append(power)
            floor, self._peak = min(self._powers), max(power, self._peak)
            self._quiet = self._quiet + len(period) if power <= max(8 * floor, self._peak / 300) else 0
            self._stirred |= power > 3 * floor

    def push(self, audio: Audio) -> list[Audio]:
        """What is to be sent now."""
        before_gap = self.flush() if audio.sample != self._sample else []
        first = not self._powers  # it shows the frontend that the microphone works
        self._held.append(audio)
        self._sample = audio.sample + len(audio.samples)
        self._measure(audio)
        held = self._sample - self._held[0].sample
        if self._utterance is None:
            due = first or self._stirred or held >= QUIET_BLOCK
        else:
            due = self._quiet >= ENDING or held >= min(
                QUIET_BLOCK, self._to_step(self._held[0].sample, self._utterance)
            )
        return before_gap + self.flush() if due or (self.watched and held >= STEP // 2) else before_gap

    def flush(self) -> list[Audio]:
        held, self._held = self._held, []
        if len(held) < 2:
            return held
        return [replace(held[0], samples=np.concatenate([audio.samples for audio in held]))]
