"""Where speech starts and stops, judged against the room's own noise level."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.foreground import Foreground
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS, RATE, Floats, Utterance

HOP = 160
WINDOW = 512
SILENCE_DB = -110.0

# Counted in hops of 10 ms.
LEAD = 16  # kept before the first loud frame, for soft onsets
ONSET = 4  # loud frames in a row that open an utterance
PAUSE = 45  # quiet frames that close it
FLOOR_SPAN = 160  # the noise level is the quietest moment of this span
WARM_UP = 100  # a stream may begin in mid-speech, so its first noise level comes from this much audio
TALK, BREATH = 200, 70  # an utterance this long is talk, which goes on if the next starts this soon after it closes
MOMENT = 10  # the foreground is judged this often
GONE, SURELY_GONE = 100, 130  # without its voice: the utterance closes at the next dip in the talk, or without one
MIN_VOICED = 4  # frames that keep the pitch of the one before

START_DB, HOLD_DB = 10.0, 4.5  # above the noise level: of a frame, and of the smoothed level
RANGE_DB = 36.0  # this far under the utterance's peak is a pause, however quiet the room
DIP_DB = 12.0  # under the backdrop
QUIETEST_DB = -80.0

_TAPER = np.hanning(WINDOW).astype(np.float32)
_BAND = slice(300 * WINDOW // RATE, 6000 * WINDOW // RATE)  # rumble and hum lie below it
_PITCH_LAGS = slice(RATE // 450, RATE // 70)
_TAPER_CORRELATION = np.correlate(_TAPER, _TAPER, "full")[WINDOW - 1 :] / (_TAPER @ _TAPER)


def frames_of(audio: Floats, window: int, hop: int) -> Floats:
    """Every whole window of `audio`, a row each."""
    shape, size = (max(0, (len(audio) - window) // hop + 1), window), audio.itemsize
    return np.ndarray(shape, audio.dtype, np.ascontiguousarray(audio), strides=(hop * size, size))


def levels_db(frames: Floats) -> Floats:
    """The level in the speech band of each WINDOW-long frame, in dB of full scale."""
    band = np.fft.rfft(frames * _TAPER, norm="forward")[:, _BAND]  # unscaled, numpy would work in double precision
    levels: Floats = (10 * np.log10(16 / 3 * np.vecdot(band, band).real + 10 ** (SILENCE_DB / 10))).astype(np.float32)
    return levels


def _period(frame: Floats) -> int:
    """The frame's pitch period in samples, or 0 if it has none."""
    spectrum = np.abs(np.fft.rfft(frame * _TAPER, 2 * WINDOW)) ** 1.5  # flatter than power: a resonance is no pitch
    spectrum[: 2 * 70 * WINDOW // RATE] = spectrum[2 * 1200 * WINDOW // RATE :] = 0
    correlation = np.fft.irfft(spectrum)
    strength = correlation[_PITCH_LAGS] / np.sqrt(_TAPER_CORRELATION[_PITCH_LAGS].clip(0.25))
    return _PITCH_LAGS.start + int(strength.argmax()) if strength.max() > 0.38 * correlation[0] else 0


class Endpointer:
    """Turns a stream of samples into `started` and `ended` events, whatever the size of its chunks."""

    def __init__(self, sample: int = 0, noise_db: float | None = None) -> None:
        """`noise_db` is the room's level, if it is known from before a gap."""
        self.position = sample  # the first sample of the next frame
        self.earliest = sample  # no utterance may start before this
        self.start: int | None = None
        self.last_loud = sample
        self.foreground = Foreground()
        self.near_until = 0  # when a voice last stood out of other sound
        self._moment_db = SILENCE_DB
        self._talk_until = 0
        self._unframed = np.zeros(0, np.float32)
        self._recent: deque[float] = deque([] if noise_db is None else [noise_db] * FLOOR_SPAN, maxlen=FLOOR_SPAN)
        self.noise_db = min(self._recent, default=SILENCE_DB)
        self._smooth = noise_db or 0.0
        self._peak = SILENCE_DB
        self._loud_run = self._voiced = self._period = 0
        self._masked = 0  # loud frames that were taken for echo, but may be the soft onset of a word

    @property
    def settled(self) -> bool:
        """Whether it has heard enough to know the noise level."""
        return bool(self._recent)

    @property
    def judged(self) -> int:
        """Just past the last sample that was looked at. An open utterance reaches at least this far."""
        return self.position + WINDOW - HOP

    @property
    def next_start(self) -> int:
        """No utterance that has yet to open starts before this sample."""
        return self.position - (ONSET + LEAD + self._masked) * HOP

    def push(self, samples: Floats, last: bool = False, echoic: NDArray[np.bool_] | None = None) -> list[Utterance]:
        """With `last`, the stream ends here and an open utterance is closed. `echoic` samples are not speech."""
        before = len(self._unframed)
        self._unframed = np.concatenate([self._unframed, samples])
        end = self.position + len(self._unframed)
        frames = frames_of(self._unframed, WINDOW, HOP)
        events: list[Utterance] = []
        if len(frames) and (self._recent or last or len(frames) >= WARM_UP):
            levels = levels_db(frames)
            if not self._recent:
                self.noise_db = self._smooth = float(levels[:WARM_UP].min())
                self._recent.extend([self._smooth] * FLOOR_SPAN)
            echoes = [False] * len(frames)
            if echoic is not None and len(echoic):
                echoes = echoic.take(np.arange(len(frames)) * HOP + WINDOW - 1 - before, mode="clip").tolist()
            for at, level in enumerate(levels.tolist()):
                self._follow_room(level, echoes[at])
                if self.start is None:
                    events += self._open(level, echoes[at])
                if self.start is not None and self._is_over(self.start, frames[at], level, echoes[at]):
                    events.append(self._close(self.start, self.judged))
            self._unframed = self._unframed[len(frames) * HOP :]
        if last and self.start is not None:
            events.append(self._close(self.start, end))
        return events

    def _follow_room(self, level: float, echo: bool) -> None:
        self.position += HOP
        self._smooth += 0.3 * (level - self._smooth)
        expired = self._recent[0] == self.noise_db
        self._recent.append(self._smooth)
        self.noise_db = min(self._recent) if expired else min(self.noise_db, self._smooth)
        if level > self._moment_db and not echo:
            self._moment_db = level
        if self.position // HOP % MOMENT == 0:
            if self.foreground.push(
                self._moment_db, self.start is not None and self._moment_db > self.noise_db + START_DB
            ):
                self.near_until = self.position
            self._moment_db = SILENCE_DB

    def _open(self, level: float, echo: bool) -> list[Utterance]:
        loud = level > QUIETEST_DB and level > self.noise_db + START_DB
        self._loud_run = self._loud_run + 1 if loud and not echo else 0
        self._masked = min(LEAD, self._masked + echo) if loud else 0
        if self._loud_run < ONSET:
            return []
        self.start = start = max(self.earliest, self.next_start)
        self._peak, self._voiced, self._period, self.last_loud = level, 0, 0, self.position
        return [Utterance(start, "started", max(start, self.judged), amid_talk=start < self._talk_until)]

    def _is_over(self, start: int, frame: Floats, level: float, echo: bool) -> bool:
        self._peak = max(self._peak - 0.02, level)
        loud = not echo and level > self._peak - RANGE_DB and self._smooth > self.noise_db + HOLD_DB
        if loud:
            self.last_loud = self.position
        if self._voiced < MIN_VOICED:
            before, self._period = self._period, _period(frame) if loud else 0
            self._voiced += abs(self._period - before) < 0.05 * before
        # An utterance that is running out of room ends at ever shorter pauses, rather than inside a word.
        room = MAX_UTTERANCE_SECONDS * RATE - (self.position - start) - 2 * WINDOW
        paused, backdrop = self.position - self.last_loud >= min(PAUSE * HOP, room // 20), self.foreground.backdrop_db
        return paused or (
            backdrop is not None
            and self.position - self.near_until >= (GONE if level < backdrop - DIP_DB else SURELY_GONE) * HOP
        )

    def _close(self, start: int, end: int) -> Utterance:
        self.start, self.earliest, self._loud_run = None, end, 0
        self.foreground.backdrop_db, self._masked = None, 0
        voiced = self._voiced >= MIN_VOICED
        if voiced and end - start > TALK * HOP:
            self._talk_until = end + BREATH * HOP
        return Utterance(start, "ended", end, voiced)

    def state(self) -> dict[str, NDArray[np.float64]]:
        """All that matters between utterances."""
        return {
            "counters": np.array([self.position, self.earliest, self._loud_run, self._talk_until, self._smooth]),
            "recent": np.array(self._recent, np.float64),
            "moments": np.array([*self.foreground.others, self.foreground.quiet, self._moment_db]),
            "unframed": self._unframed.astype(np.float64),
        }

    def restore(self, state: dict[str, NDArray[np.float64]]) -> None:
        position, earliest, loud_run, talk_until, self._smooth = state["counters"].tolist()
        self.position, self.earliest, self._loud_run, self.start = int(position), int(earliest), int(loud_run), None
        self._talk_until = int(talk_until)
        *others, quiet, self._moment_db = state["moments"].tolist()
        self.foreground.quiet = int(quiet)
        self.foreground.others.extend(others)
        self._recent = deque(state["recent"].tolist(), maxlen=FLOOR_SPAN)
        self.noise_db = min(self._recent, default=SILENCE_DB)
        self._unframed = state["unframed"].astype(np.float32)


def find_speech(audio: Floats) -> tuple[int, int] | None:
    """The samples from the first utterance of a recording to its last, leaving out stray sounds around them."""
    ended = [event for event in Endpointer().push(audio, last=True) if event.state == "ended"]
    peaks = [levels_db(frames_of(audio[e.id : e.end_sample], WINDOW, HOP)).max(initial=SILENCE_DB) for e in ended]
    loudest = max(peaks, default=0.0)
    spoken = [event for event, peak in zip(ended, peaks, strict=True) if event.voiced and peak > loudest - 15]
    # A word may be whispered, or too brief to show a pitch; a click is briefer still.
    spoken = spoken or [e for e, peak in zip(ended, peaks, strict=True) if peak == loudest and _sustained(audio, e)]
    return (spoken[0].id, spoken[-1].end_sample) if spoken else None


def _sustained(audio: Floats, event: Utterance) -> bool:
    levels = levels_db(frames_of(audio[event.id : event.end_sample], WINDOW, HOP))
    return bool((levels > levels.max(initial=SILENCE_DB) - 20).sum() >= 10)


def is_clipped(audio: Floats) -> bool:
    """Whether the recording was too loud for its microphone: many samples sit at the limit."""
    size = np.abs(audio)
    peak = size.max(initial=0.0)
    return bool(peak > 0.25 and (size > 0.99 * peak).sum() > max(40, 0.02 * (size > 0.1 * peak).sum()))
