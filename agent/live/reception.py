"""From blocks of audio, which may be late, lost or muted, to the frontend's steps."""

import json
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from acorns.agent.brain.derived import load_arrays, pack_arrays
from acorns.agent.hearing.echo import Echo
from acorns.agent.hearing.frontend import Frontend
from acorns.agent.hearing.timeline import Timeline
from acorns.agent.parts.frontend import Ears
from acorns.protocols.limits import MAX_PATIENCE_SECONDS, MAX_PLAYBACK_SECONDS
from acorns.protocols.messages import Audio, Gap, Level, Playback, Rejected
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS, RATE, Features, Floats, Utterance
from acorns.protocols.steps import (
    FRONTEND_STATE,
    RECENT_AUDIO,
    Echoed,
    FeatureStep,
    Item,
    Near,
    Part,
    Shut,
    Snapshot,
    Sound,
)

RECENT_SECONDS = 30
DEAF_SECONDS = 2.0
HOPELESS_SECONDS = 10.0  # live audio that is older is skipped, in order to catch up
BRISK_SECONDS = 2.0  # after an utterance the dialogue may be waiting for the rest, and is told the time at each block
NO_AUDIO = "no audio is arriving"
TOO_LATE = "the audio arrives too late to use: the processor is overloaded, or the machines' clocks differ"
ZEROS = "the input is all zeros: is the microphone muted?"


class Reception:
    """One stream. Its methods return the messages to publish."""

    def __init__(self, ears: Ears, resume_sample: int = 0, quiet_until: int = 0) -> None:
        ears.encode(np.zeros(RATE // 2, np.float32))  # the first run is slow
        # The estimate is rough, so only a source that is well behind it is moved.
        self.timeline = Timeline(max(0, resume_sample - 3 * RATE))
        self.sample, self.problem = 0, NO_AUDIO
        self._frontend, self._quiet_until = Frontend(ears), quiet_until
        self._recent: deque[Audio] = deque()
        self._features: list[Floats] = []
        self._wanted: list[tuple[str, int]] = []  # the checkpoints that wait for a pause, each since this sample
        self._taken: deque[str] = deque(maxlen=20)
        self._echo = Echo()
        self._playbacks: deque[tuple[Playback, str]] = deque(maxlen=128)
        self._flowing = False
        self._near_until = 0
        self._last_end: int | None = None  # of an utterance
        self._last_step = self._last_sound = self._last_level = 0

    def hear(self, source: str, audio: Audio, unix: float) -> list[object] | None:
        """Takes a block, and the time at which it came. None if another source is feeding audio."""
        absent_seconds = audio.unix - self.timeline.unix  # sources count their own samples, so only the clock can say
        if (start := self.timeline.place(source, audio)) is None:
            return None
        frontend, self.sample = self._frontend, start + len(audio.samples)
        gaps: list[Gap | Rejected] = [*self._place_playbacks(start)]
        heard: list[Utterance | Features] = []
        if start != (expected := frontend.sample + len(self._echo.held)):
            lost = absent_seconds if absent_seconds > 0.05 else abs(start - expected) / RATE
            gaps += [Gap("frontend", f"{lost:.1f} s of audio were lost")] * self._flowing
            heard += self._skip_to(start)
        if not self._flowing or audio.samples.any():
            self._last_sound = self.sample
        self._flowing = not audio.end
        late = audio.origin == "live" and unix - audio.unix > HOPELESS_SECONDS
        shut = bool(len(audio.samples)) and self.timeline.is_shut(audio)
        news: list[Item] = [Shut(self.sample, self.timeline.watchful)] if shut else []
        if late or (shut and not self.timeline.watchful):
            gaps += [Gap("frontend", TOO_LATE)] * (late and self.problem != TOO_LATE)
            self.problem = TOO_LATE if late else ""
            heard += self._skip_to(self.sample)
        else:
            self.problem = ZEROS if self.sample - self._last_sound > DEAF_SECONDS * RATE else ""
            cleaned, first = self._echo.push(audio.samples, self.sample, audio.end), frontend.sample
            if not shut:  # what is heard through a mute is neither taught nor recorded
                for at in range(0, len(cleaned.samples), RATE):  # with what was held back, it may exceed a block
                    unix = audio.unix + (first + at - start) / RATE
                    self._remember(Audio(first + at, unix, cleaned.samples[at : at + RATE], audio.origin))
            heard += frontend.push(cleaned.samples, echoic=cleaned.echoic)
            if heard or frontend.speaking:
                news += [Echoed(first + since, first + until) for since, until in cleaned.echoes()]
        if frontend.near_until > self._near_until:
            news.append(Near(frontend.near_until))
        self._near_until = frontend.near_until
        return [*gaps, *self._step(heard + frontend.finish() if audio.end else heard, audio, news)]

    def expect(self, playback: Playback, sender: str) -> None:
        """Its echo is to be cancelled. Where it lies in the stream shows with the next block."""
        self._playbacks.append((playback, sender))

    def level(self, audio: Audio) -> list[Level]:
        """Of the block just heard, about twelve times a second."""
        if not len(audio.samples) or abs(self.sample - self._last_level) <= RATE // 12:
            return []
        self._last_level = self.sample
        level = 10 * math.log10(float(audio.samples @ audio.samples) / len(audio.samples) + 1e-11)
        return [Level(level, self._frontend.noise_db, self._frontend.speaking)]

    def stall(self, replaying: bool) -> list[object]:
        """No audio has come for DEAF_SECONDS. A live utterance cannot wait for more."""
        self.problem = NO_AUDIO
        if replaying or not (self._recent and self._recent[-1].origin == "live"):
            return []
        if self._frontend.speaking:
            step = self._step(self._skip_to(self.sample), self._recent[-1], [])
            return [Gap("frontend", "the audio stopped in the middle of an utterance"), *step]
        awaited, self._last_end = self._just_ended(MAX_PATIENCE_SECONDS), None
        return self._step([], self._recent[-1], [Shut(self.sample, self.timeline.watchful)]) if awaited else []

    def snapshot(self, snapshot: Snapshot, pack: Callable[[list[Audio]], bytes]) -> list[FeatureStep]:
        if snapshot.id in self._taken:
            return []
        self._taken.append(snapshot.id)
        if not snapshot.recent_audio:
            self._wanted = [*self._wanted, (snapshot.id, self.sample)][-10:]
            return []
        blocks = [block for block in self._recent if self.sample - block.sample <= RECENT_SECONDS * RATE]
        return [FeatureStep(self.sample, self.timeline.unix, [Part(snapshot.id, RECENT_AUDIO, pack(blocks))])]

    def restore(self, path: Path) -> None:
        state = load_arrays(path)
        self.timeline = Timeline(**json.loads(str(state.pop("timeline"))) | {"source": "", "offset": 0})
        self.sample, self._flowing, lead = self.timeline.sample, True, state.pop("lead")
        self._recent.append(Audio(self.sample - len(lead), 0.0, lead, "replay"))
        self._frontend.restore(state)

    def _checkpoint(self) -> list[Part]:
        """The next utterance may begin in audio that has come already, so that belongs to the state.

        A checkpoint therefore waits until none of that audio is from before it was asked for.
        """
        (checkpoint, since), state = self._wanted[0], self._frontend.state()
        if (start := self.sample - len(state["audio"])) < since or len(self._echo.held):
            return []
        del self._wanted[0]
        state |= {"timeline": np.array(json.dumps(asdict(self.timeline))), "lead": self._samples(start, self.sample)}
        return [Part(checkpoint, FRONTEND_STATE, pack_arrays(state))]

    def _place_playbacks(self, now: int) -> Iterator[Rejected]:
        while self._playbacks:
            playback, sender = self._playbacks.popleft()
            if abs(seconds := playback.unix - self.timeline.unix) > MAX_PLAYBACK_SECONDS:
                yield Rejected("playback", sender, f"it starts {seconds:+.0f} s from now; its time must be Unix time")
            else:
                self._echo.announce(self.timeline.sample_at(playback.unix), playback.samples, now)

    def _skip_to(self, sample: int) -> list[Utterance | Features]:
        self._echo.forget()
        return self._frontend.skip_to(sample)

    def _just_ended(self, seconds: float) -> bool:
        return self._last_end is not None and self.sample - self._last_end < seconds * RATE

    def _remember(self, audio: Audio) -> None:
        if len(audio.samples):
            self._recent.append(audio)
            while audio.sample - self._recent[0].sample > (max(RECENT_SECONDS, MAX_UTTERANCE_SECONDS) + 4) * RATE:
                self._recent.popleft()

    def _samples(self, start: int, end: int) -> Floats:
        samples = np.zeros(min(end - start, MAX_UTTERANCE_SECONDS * RATE), np.float32)
        for block in self._recent:
            first, last = max(start, block.sample), min(start + len(samples), block.sample + len(block.samples))
            if first < last:
                samples[first - start : last - start] = block.samples[first - block.sample : last - block.sample]
        return samples

    def _step(self, heard: list[Utterance | Features], audio: Audio, items: list[Item]) -> list[object]:
        """The utterances' bounds, and then the step if one is due. It begins with these items."""
        for item in heard:
            if isinstance(item, Features):
                self._features.append(item.values)
            else:
                features, self._features = self._features, []
                self._last_end = item.end_sample if item.state == "ended" else None
                if item.state == "ended" and features:
                    items.append(Sound(item.id, self._samples(item.id, item.end_sample), np.concatenate(features)))
            items.append(item)
        if self._wanted and len(audio.samples) and not self._frontend.speaking:
            items += self._checkpoint()
        # In silence a step a second is enough to keep the dialogue's time.
        due = self._just_ended(BRISK_SECONDS) or abs(self.sample - self._last_step) >= RATE
        if not (items or audio.end or audio.sync or due):
            return []
        self._last_step = self.sample
        bounds = [item for item in heard if isinstance(item, Utterance) and item.end_sample >= self._quiet_until]
        return [*bounds, FeatureStep(self.sample, self.timeline.unix, items, audio.origin, audio.end, audio.sync)]
