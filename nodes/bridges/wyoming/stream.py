"""One client's audio, from an `audio-start` to its `audio-stop`."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from acorns.agent.dialogue.responder import Responder
from acorns.agent.hearing.frontend import Frontend
from acorns.agent.library import Converter
from acorns.agent.pipeline import Pipeline
from acorns.nodes.bridges.wyoming.knowledge import Known, Shared
from acorns.protocols.messages import Response, Settings, require
from acorns.protocols.speech import RATE, Floats, Word

STEP_SECONDS = 0.06  # of audio at a time: satellites send as little as 10 ms, and each step has a fixed cost
QUIET_STEP_SECONDS = 0.2
NO_SAMPLES = np.zeros(0, np.float32)


@dataclass(frozen=True)
class Remainder:
    """What a stream had received when its client left it."""

    wake: str
    before: Floats  # up to the wake word's end
    after: Floats
    known: Known
    frontend: Frontend  # it knows the room's noise


class Stream:
    """It keeps the last `keep_seconds` of its audio, in memory."""

    def __init__(self, shared: Shared, rate: int, width: int, channels: int, keep_seconds: float) -> None:
        require(all(type(number) is int for number in (rate, width, channels)), "the audio format must be integers")
        require(width in (2, 4), f"samples must be 2 or 4 bytes wide, not {width}")
        require(1 <= channels <= 8, f"audio must have 1 to 8 channels, not {channels}")
        self.format, self._converter = (rate, width, channels), Converter(rate)
        self.keep_seconds, self._kept, self._kept_samples = keep_seconds, deque[Floats](), 0
        self._shared, self._waiting = shared, bytearray()
        self._carried = self._repeatable = NO_SAMPLES
        self._unanswered = False
        self._listen(shared.known, Frontend(shared.known.ears))

    def _listen(self, known: Known, frontend: Frontend) -> None:
        self.known, self._frontend = known, frontend
        pipeline, wishes = Pipeline(known.model, known.ears), known.settings
        pipeline.frontend = frontend
        # The client decides what wakes it, and when to listen.
        settings = Settings(min_confidence=wishes.min_confidence, always=wishes.always, patience=wishes.patience)
        self._responder = Responder(pipeline, settings)

    @property
    def seconds(self) -> float:
        """That have been heard."""
        return self._frontend.sample / RATE

    @property
    def speaking(self) -> bool:
        return self._frontend.speaking

    @property
    def kept(self) -> Floats:
        return np.concatenate([NO_SAMPLES, *self._kept])

    def add(self, audio: bytes) -> None:
        self._waiting += audio

    @property
    def due(self) -> bool:
        rate, width, channels = self.format
        seconds = STEP_SECONDS if self.speaking or self._unanswered else QUIET_STEP_SECONDS
        return len(self._waiting) >= seconds * rate * width * channels

    def _take(self, last: bool) -> Floats:
        rate, width, channels = self.format
        size = min(rate, len(self._waiting) // (width * channels)) * width * channels
        block = np.frombuffer(bytes(self._waiting[:size]), f"<i{width}").reshape(-1, channels)
        del self._waiting[:size]
        return self._converter.push(block, last)

    def step(self, last: bool = False) -> list[Word | Response]:
        """The committed words and the responses of the next second of the audio that waits. `last` ends the stream."""
        self._follow_the_brain()
        samples, self._carried = np.concatenate([self._carried, self._fresh(self._take(last))]), NO_SAMPLES
        self._kept.append(samples)
        self._kept_samples += len(samples)
        while self._kept_samples - len(self._kept[0]) >= self.keep_seconds * RATE and len(self._kept) > 1:
            self._kept_samples -= len(self._kept.popleft())
        said = self._responder.push(samples) + (self._responder.finish() if last else [])
        said = [one for one in said if isinstance(one, Response) or one.state == "committed"]
        self._unanswered = isinstance(said[-1], Word) if said else self._unanswered
        return said

    def _follow_the_brain(self) -> None:
        known = self._shared.known
        changed = known.model is not self.known.model or known.settings != self.known.settings
        if changed and not (self.speaking or self._unanswered):
            same_ears = known.ears is self.known.ears
            self._listen(known, self._frontend if same_ears else Frontend(known.ears, self._frontend.sample))

    def leave(self, wake: Word) -> Remainder:
        heard = self.kept
        cut = max(0, len(heard) - (self._frontend.sample - round(wake.end * RATE)))
        return Remainder(wake.tag, heard[:cut], np.append(heard[cut:], self._take(True)), self.known, self._frontend)

    def resume(self, remainder: Remainder) -> None:
        """Begins at the end of another stream's wake word. What followed is heard afresh, as if said alone."""
        remainder.frontend.skip_to(0)
        self._listen(remainder.known, remainder.frontend)
        self._carried, self._repeatable = remainder.after, np.append(remainder.before, remainder.after)

    def _fresh(self, samples: Floats) -> Floats:
        """Without what the other stream had already: a client may send its last moments again."""
        old, self._repeatable = self._repeatable, NO_SAMPLES
        if not (len(old) and len(samples)):
            self._repeatable = old
            return samples
        for start in np.flatnonzero(old == samples[0])[::-1]:
            count = min(len(old) - start, len(samples))
            if np.array_equal(old[start : start + count], samples[:count]) and samples[:count].any():
                self._repeatable = old[start + count :]
                return samples[count:]
        return samples
