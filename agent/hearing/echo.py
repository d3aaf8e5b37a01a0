"""Takes out of the microphone's audio what a loudspeaker is known to play.

Two cancellers share the work. SpeexDSP's linear filter leaves a voice that speaks over the playback whole, but also
leaves a faint echo, which would be heard as words. WebRTC's AEC3 leaves no echo, but mangles that voice. So the ears
get the first, and the second only says where nothing but echo is left.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from acorns.agent.hearing.endpoints import FLOOR_SPAN, HOP, START_DB
from acorns.protocols.speech import RATE, Floats

# In samples.
EARLY, LATE = RATE // 10, RATE // 2  # the echo may come this much before and after its announced time
JOINED = RATE // 50  # a playback that is announced this near the end of the last one is its next piece
SOUGHT = RATE  # of the latest audio, in which the echo is looked for
AHEAD = HOP  # the cancellers get the playback this much before its echo
TAIL = 3 * RATE // 10  # of a room's echo that the linear filter spans

PROMINENT = 9.0  # standard deviations: chance gives about 5 among so many lags
KEPT = 0.1  # of the linear filter's power: if AEC3 leaves less, it has found only echo


@dataclass(frozen=True, slots=True)
class Cleaned:
    samples: Floats
    echoic: NDArray[np.bool_] | None = None  # for each sample, whether only echo is left there

    def echoes(self) -> list[list[int]]:
        """The first sample of each such stretch, and the one just past its last."""
        if self.echoic is None:
            return []
        edges = np.flatnonzero(np.diff(self.echoic, prepend=False, append=False))
        return list(edges.reshape(-1, 2).tolist())


class Cancellers:
    def __init__(self) -> None:
        import pyaec  # only an agent that is told of a playback needs these
        import pywebrtc_audio

        self._linear = pyaec.Aec(HOP, TAIL, RATE, False)
        self._suppressor = pywebrtc_audio.EchoCanceller(RATE)
        self._powers = np.zeros((2, 0))  # of the last hops, after each canceller

    def push(self, heard: Floats, played: Floats) -> Cleaned:
        """Takes whole hops."""
        near, far = (
            (32767 * audio.clip(-1, 1)).astype(np.int16).reshape(-1, HOP).tolist() for audio in (heard, played)
        )
        left = np.array(list(map(self._linear.cancel_echo, near, far, strict=True)), np.float32).ravel()
        left /= 32767
        both = np.stack([left, self._suppressor.process(heard, played)]).reshape(2, -1, HOP)
        powers = np.hstack([self._powers, np.vecdot(both, both)])
        self._powers = powers[:, -FLOOR_SPAN:]
        linear, suppressed = sliding_window_view(np.pad(powers, ((0, 0), (2, 0)), "edge"), 3, 1).sum(axis=2)
        # AEC3 takes an echo down to the room's noise and no further, so a voice must also rise above that.
        echoic = suppressed < np.maximum(KEPT * linear, linear.min() * 10 ** (START_DB / 10))
        return Cleaned(left, np.repeat(echoic[-both.shape[1] :], HOP))


def likeness_by_lag(heard: Floats, played: Floats) -> Floats:
    """Of `heard` to each stretch of the longer `played`, the last first, in standard deviations (GCC-PHAT)."""
    size = 1 << len(played).bit_length()
    cross = np.fft.rfft(played, size) * np.fft.rfft(heard * np.hanning(len(heard)) ** 0.25, size).conj()
    likeness = np.fft.irfft(cross / (np.abs(cross) + 1e-12), size)[len(played) - len(heard) :: -1]
    return np.asarray(np.abs(likeness) / (likeness.std() + 1e-12), np.float32)


class Echo:
    """One stream's state. While nothing plays, audio passes untouched.

    Each playback reaches the air after a delay of its own, which must be known to the sample for the filter to keep
    what it has learned of the room. So at its start the audio is held back until the echo shows, or cannot any more.
    """

    def __init__(self) -> None:
        self.held = np.zeros(0, np.float32)
        self._cancellers: Cancellers | None = None
        self._played, self._start = np.zeros(0, np.float32), 0
        self._onset = 0  # of the sound of the latest playback
        self._heard = np.zeros(0, np.float32)
        self._lag, self._found, self._sought = 0, True, 0

    def announce(self, start: int, samples: Floats, now: int) -> None:
        """From the sample `start` on, the loudspeaker plays this. The stream has come to `now`."""
        self._cancellers = self._cancellers or Cancellers()
        end = self._start + len(self._played)
        if abs(start - end) < JOINED and len(self._played):
            start = end
        elif len(samples):
            self._onset, self._found = start + int((np.abs(samples) > 0.03 * np.abs(samples).max()).argmax()), False
        first = min(start, now - SOUGHT - LATE)
        self._played, self._start = np.concatenate([self._between(first, start), samples]), first

    def push(self, samples: Floats, end: int, last: bool = False) -> Cleaned:
        """Takes the samples before `end`. Those that it does not give back are `held`, and come first next time."""
        if not len(self._played) and not len(self.held):
            return Cleaned(samples)
        audio, self._heard = np.concatenate([self.held, samples]), np.concatenate([self._heard, samples])[-SOUGHT:]
        start, count = end - len(audio), len(audio) // HOP * HOP
        if start > self._start + len(self._played) + self._lag + TAIL and self._found:
            self._played = self._played[:0]
            self.forget()
            return Cleaned(audio)
        if end > self._onset and (end < self._onset + 2 * LATE or end - self._sought >= SOUGHT):
            self._seek(end)
        if not self._found and not last:
            if end < self._onset + LATE + LATE // 2:
                count = min(count, max(0, self._onset - EARLY - start) // HOP * HOP)
            else:
                self._found = True  # there may be no echo at all
        self.held = audio[len(audio) if last else count :]
        if not count or not self._cancellers:
            return Cleaned(audio[: len(audio) * last])
        first = start - self._lag + AHEAD
        cleaned = self._cancellers.push(audio[:count], self._between(first, first + count))
        if last and cleaned.echoic is not None:
            rest = (0, len(audio) - count)
            return Cleaned(np.pad(cleaned.samples, rest), np.pad(cleaned.echoic, rest, "edge"))
        return cleaned

    def forget(self) -> None:
        """The stream breaks here."""
        self.held = self._heard = self.held[:0]

    def _seek(self, end: int) -> None:
        heard, self._sought = self._heard[-(end - self._onset + EARLY) :], end
        if len(heard) < 2 * EARLY:
            return
        likeness = likeness_by_lag(heard, self._between(end - len(heard) - LATE, end + EARLY))
        present = likeness[max(0, self._lag + EARLY - 8) : self._lag + EARLY + 9].max()  # the filter follows a drift
        if likeness.max() > max(PROMINENT, 2 * float(present) * self._found):
            self._lag, self._found = int(likeness.argmax()) - EARLY, True

    def _between(self, start: int, end: int) -> Floats:
        stretch = np.zeros(end - start, np.float32)
        first, last = max(start, self._start), min(end, self._start + len(self._played))
        if first < last:
            stretch[first - start : last - start] = self._played[first - self._start : last - self._start]
        return stretch
