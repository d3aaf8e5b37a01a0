"""The frontend node. Hears `audio` and `mute`; emits `features`, `utterance` and `level`."""

import time
from pathlib import Path

from acorns.agent.brain import Brain
from acorns.agent.live.intake import DEAF_SECONDS, Intake
from acorns.agent.presets import PRESETS
from acorns.nodes.runtime.node import Node
from acorns.nodes.runtime.options import Options
from acorns.nodes.sound.holds import Holds
from acorns.protocols.codec import Envelope, pack
from acorns.protocols.messages import MUTED_BY, Mute, Rejected, Reply
from acorns.protocols.steps import FRONTEND_STATE, Input, Snapshot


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
        self._intake = Intake(preset.ears(), options.resume_sample or 0, options.quiet_until)
        self._last_arrival = time.monotonic()
        super().__init__(options)
        self._holds = None if options.replay else Holds(self.bus.address)
        self._intake.timeline.shut = self._holds.load() if self._holds else {}
        if path := self.saved_state(FRONTEND_STATE):
            self._intake.restore(path)
        self.health.sample, self.health.problem = self._intake.sample, self._intake.problem

    def handle(self, envelope: Envelope) -> None:
        message, header, intake = envelope.message, envelope.header, self._intake
        if isinstance(message, Snapshot):
            return self.publish(*intake.snapshot(message, pack))
        if (messages := intake.hear(f"{header.source}/{header.run}", message, time.time())) is None:
            return self.reject(Rejected("audio", header.source, "another source is feeding audio"))
        self._last_arrival, self.health.sample = time.monotonic(), intake.sample
        self.publish(*messages)
        if self.bus.wanted("level"):
            self.publish(*intake.level(message))

    def take(self, message: Input, sender: str, unix: float) -> None:
        if isinstance(message, Mute):
            self._intake.timeline.mute(sender, message, unix)
            if self._holds:
                self._holds.save(self._intake.timeline.shut)
            self.publish(Reply(message.id))

    def tick(self, idle: bool) -> None:
        if idle and time.monotonic() - self._last_arrival > DEAF_SECONDS:
            self.publish(*self._intake.stall(bool(self.options.replay)))
        holders = self._intake.timeline.holders(time.time()) if self._holds else []
        self.report(MUTED_BY + ", ".join(holders) if holders else self._intake.problem)


def main(options: Options) -> None:
    FrontendNode(options).run()
