"""The frontend node. Hears `audio`, `playback` and `mute`; emits `features`, `utterance` and `level`."""

import time
from pathlib import Path

from acorns.agent.brain import Brain
from acorns.agent.live.reception import DEAF_SECONDS, Reception
from acorns.agent.presets import PRESETS
from acorns.nodes.runtime.node import Node
from acorns.nodes.runtime.options import Options
from acorns.nodes.sound.holds import Holds
from acorns.protocols.codec import Envelope, pack
from acorns.protocols.messages import MUTED_BY, Mute, Playback, Rejected, Reply
from acorns.protocols.steps import FRONTEND_STATE, Input, Snapshot, Watchful


class FrontendNode(Node):
    name = "frontend"
    topics = ("audio", "snapshot")
    inputs = ("mute", "playback", "vigil")
    patience = 0.5

    def __init__(self, options: Options) -> None:
        watchful = False  # without a brain, until the dialogue says otherwise
        if options.preset:
            preset = PRESETS[options.preset]
        else:
            with Brain(Path(options.brain)) as brain:
                preset, watchful = brain.preset, bool(brain.settings.always)
        self._reception = Reception(preset.ears(), options.resume_sample or 0, options.quiet_until)
        self._reception.timeline.watchful = watchful
        self._last_arrival = time.monotonic()
        super().__init__(options)
        self._holds = None if options.replay else Holds(self.bus.address)
        self._reception.timeline.shut = self._holds.load() if self._holds else {}
        if path := self.saved_state(FRONTEND_STATE):
            self._reception.restore(path)
        self.health.sample, self.health.problem = self._reception.sample, self._reception.problem

    def handle(self, envelope: Envelope) -> None:
        message, header, reception = envelope.message, envelope.header, self._reception
        if isinstance(message, Snapshot):
            return self.publish(*reception.snapshot(message, pack))
        if (messages := reception.hear(f"{header.source}/{header.run}", message, time.time())) is None:
            return self.reject(Rejected("audio", header.source, "another source is feeding audio"))
        self._last_arrival, self.health.sample = time.monotonic(), reception.sample
        self.publish(*messages)
        if self.bus.wanted("level"):
            self.publish(*reception.level(message))

    def take(self, message: Input, sender: str, unix: float) -> None:
        if isinstance(message, Mute):
            self._reception.timeline.mute(sender, message, unix)
            if self._holds:
                self._holds.save(self._reception.timeline.shut)
            self.publish(Reply(message.id))
        elif isinstance(message, Watchful):
            self._reception.timeline.watchful = message.watchful
        elif isinstance(message, Playback):
            self._reception.expect(message, sender)

    def tick(self, idle: bool) -> None:
        if idle and time.monotonic() - self._last_arrival > DEAF_SECONDS:
            self.publish(*self._reception.stall(bool(self.options.replay)))
        holders = self._reception.timeline.holders(time.time()) if self._holds else []
        self.report(MUTED_BY + ", ".join(holders) if holders else self._reception.problem)


def main(options: Options) -> None:
    FrontendNode(options).run()
