"""The frontend node. Hears `audio` and `mute`; emits `features`, `utterance` and `level`."""

import json
import math
import time
from collections import deque
from dataclasses import asdict
from pathlib import Path

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import load_arrays, pack_arrays
from acorns.agent.hearing.frontend import Frontend
from acorns.agent.hearing.timeline import Timeline
from acorns.agent.presets import PRESETS
from acorns.nodes.runtime.node import Node
from acorns.nodes.runtime.options import Options
from acorns.nodes.sound.holds import Holds
from acorns.protocols.codec import Envelope, pack
from acorns.protocols.messages import MUTED_BY, Audio, Gap, Level, Mute, Rejected, Reply
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS, RATE, Features, Floats, Utterance
from acorns.protocols.steps import FRONTEND_STATE, RECENT_AUDIO, FeatureStep, Input, Item, Part, Snapshot, Sound

RECENT_SECONDS = 30
LEAD_SECONDS = 2
DEAF_SECONDS = 2.0
HOPELESS_SECONDS = 10.0  # live audio that is older is skipped, in order to catch up


class FrontendNode(Node):
    name = "frontend"
    topics = ("audio", "snapshot")
    inputs = ("mute",)
    patience = 0.5

    def __init__(self, options: Options) -> None:
        if options.preset:
            preset = PRESETS[options.preset]
        else:
            with Brain(Path(options.brain)) as brain:
                preset = brain.preset
        ears = preset.ears()
        ears.encode(np.zeros(RATE // 2, np.float32))  # the first run is slow
        self._frontend = Frontend(ears)
        # The estimate is rough, so only a source that is well behind it is moved.
        self._timeline = Timeline(max(0, (options.resume_sample or 0) - 3 * RATE))
        self._recent: deque[Audio] = deque()
        self._features: list[Floats] = []
        self._wanted: list[str] = []  # the checkpoints that wait for the utterance to end
        self._taken: deque[str] = deque(maxlen=20)
        self._flowing = False
        self._last_step = self._last_sound = self._last_level = 0
        self._last_arrival = time.monotonic()
        super().__init__(options)
        self._problem = self.health.problem = "no audio is arriving"
        self._holds = None if options.replay else Holds(self.bus.address)
        self._timeline.shut = self._holds.load() if self._holds else {}
        if path := self.saved_state(FRONTEND_STATE):
            state = load_arrays(path)
            self._timeline = Timeline(**json.loads(str(state.pop("timeline"))) | {"source": "", "offset": 0})
            lead = state.pop("lead")
            self._recent.append(Audio(self._timeline.sample - len(lead), 0.0, lead, "replay"))
            self._frontend.restore(state)
            self.health.sample, self._flowing = self._timeline.sample, True

    def handle(self, envelope: Envelope) -> None:
        message, header = envelope.message, envelope.header
        if isinstance(message, Snapshot):
            return self._snapshot(message)
        reached_unix = self._timeline.unix
        start = self._timeline.place(f"{header.source}/{header.run}", message)
        if start is None:
            return self.reject(Rejected("audio", header.source, "another source is feeding audio"))
        self._hear(message, start, message.unix - reached_unix)

    def take(self, message: Input, sender: str, unix: float) -> None:
        if isinstance(message, Mute):
            self._timeline.mute(sender, message, unix)
            if self._holds:
                self._holds.save(self._timeline.shut)
            self.publish(Reply(message.id))

    def tick(self, idle: bool) -> None:
        if idle and time.monotonic() - self._last_arrival > DEAF_SECONDS:
            if (
                not self.options.replay
                and self._frontend.speaking
                and self._recent
                and self._recent[-1].origin == "live"
            ):
                self.publish(Gap(self.name, "the audio stopped in the middle of an utterance"))
                self._pass_on(self._frontend.skip_to(self._frontend.sample), self._recent[-1])
            self._problem = "no audio is arriving"
        holders = self._timeline.holders(time.time()) if self._holds else []
        self.report(MUTED_BY + ", ".join(holders) if holders else self._problem)

    def _hear(self, audio: Audio, start: int, absent_seconds: float) -> None:
        """Sources count their own samples, so only the clock can say how long there was no audio before this."""
        frontend, end = self._frontend, start + len(audio.samples)
        self._last_arrival, self.health.sample = time.monotonic(), end
        age = time.time() - audio.unix if audio.origin == "live" else 0.0
        heard: list[Utterance | Features] = []
        if start != frontend.sample:
            if self._flowing:
                lost = absent_seconds if absent_seconds > 0.05 else abs(start - frontend.sample) / RATE
                self.publish(Gap(self.name, f"{lost:.1f} s of audio were lost"))
            heard += frontend.skip_to(start)
        if not self._flowing or audio.samples.any():
            self._last_sound = end
        self._flowing = not audio.end
        if age > HOPELESS_SECONDS:
            problem = "the audio arrives too late to use: the processor is overloaded, or the machines' clocks differ"
            if self._problem != problem:
                self.publish(Gap(self.name, problem))
            heard += frontend.skip_to(end)
        elif len(audio.samples) and self._timeline.is_shut(audio):
            problem = ""
            heard += frontend.skip_to(end)
        else:
            silent = end - self._last_sound > DEAF_SECONDS * RATE
            problem = "the input is all zeros: is the microphone muted?" if silent else ""
            self._remember(audio, start)
            heard += frontend.push(audio.samples)
        self._problem = problem
        self._pass_on(heard + frontend.finish() if audio.end else heard, audio)
        if self.bus.wanted("level") and len(audio.samples) and abs(end - self._last_level) > RATE // 12:
            self._last_level = end
            level = 10 * math.log10(float(audio.samples @ audio.samples) / len(audio.samples) + 1e-11)
            self.publish(Level(level, frontend.noise_db, frontend.speaking))

    def _remember(self, audio: Audio, start: int) -> None:
        if len(audio.samples):
            self._recent.append(Audio(start, audio.unix, audio.samples, audio.origin))
            while start - self._recent[0].sample > (max(RECENT_SECONDS, MAX_UTTERANCE_SECONDS) + 4) * RATE:
                self._recent.popleft()

    def _pass_on(self, heard: list[Utterance | Features], audio: Audio) -> None:
        items: list[Item] = []
        for item in heard:
            if isinstance(item, Features):
                self._features.append(item.values)
            else:
                if item.state == "ended" and self._features:
                    items.append(
                        Sound(item.id, self._samples(item.id, item.end_sample), np.concatenate(self._features))
                    )
                self._features = []
                if item.end_sample >= self.options.quiet_until:
                    self.publish(item)
            items.append(item)
        if self._wanted and len(audio.samples) and not self._frontend.speaking:
            items.append(Part(self._wanted.pop(0), FRONTEND_STATE, self._state()))
        # In silence a step a second is enough to keep the dialogue's time.
        sample = self.health.sample
        if items or audio.end or audio.sync or abs(sample - self._last_step) >= RATE:
            self._last_step = sample
            self.publish(FeatureStep(sample, self._timeline.unix, items, audio.origin, audio.end, audio.sync))

    def _samples(self, start: int, end: int) -> Floats:
        samples = np.zeros(min(end - start, MAX_UTTERANCE_SECONDS * RATE), np.float32)
        for block in self._recent:
            first, last = max(start, block.sample), min(start + len(samples), block.sample + len(block.samples))
            if first < last:
                samples[first - start : last - start] = block.samples[first - block.sample : last - block.sample]
        return samples

    def _state(self) -> bytes:
        """The next utterance may begin in audio that has come already, so that belongs to the state."""
        lead = self._samples(max(0, self.health.sample - LEAD_SECONDS * RATE), self.health.sample)
        timeline = np.array(json.dumps(asdict(self._timeline)))
        return pack_arrays(self._frontend.state() | {"timeline": timeline, "lead": lead})

    def _snapshot(self, snapshot: Snapshot) -> None:
        if snapshot.id not in self._taken:
            self._taken.append(snapshot.id)
            if snapshot.recent_audio:
                blocks = [block for block in self._recent if self.health.sample - block.sample <= RECENT_SECONDS * RATE]
                part = Part(snapshot.id, RECENT_AUDIO, pack(blocks))
                self.publish(FeatureStep(self.health.sample, self._timeline.unix, [part]))
            else:
                self._wanted = [*self._wanted, snapshot.id][-10:]


def main(options: Options) -> None:
    FrontendNode(options).run()
