"""The dialogue node. Hears `heard`, scenes and requests; emits `word`, `response`, `awake`, `reply` and `lesson`.

It holds the brain's lock, and a request that changes the brain is done only once the recognizer has that change.
"""

import time
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import get_args

from acorns.agent.brain import Brain, locked
from acorns.agent.brain.checkpoint import as_parts, brain_files, generation_files
from acorns.agent.brain.derived import current_lesson
from acorns.agent.brain.keeper import Keeper
from acorns.agent.dialogue.manager import Dialogue, DialogueState, Said
from acorns.agent.live.ledger import Ledger
from acorns.nodes.runtime.node import Node, Upstream
from acorns.nodes.runtime.options import Options
from acorns.nodes.runtime.presence import Asker
from acorns.nodes.sleep.schedule import Sleeper
from acorns.protocols import steps
from acorns.protocols.codec import Envelope, from_plain, pack, unpack
from acorns.protocols.limits import STALE_SECONDS
from acorns.protocols.messages import Awake, Cancel, Forget, Mute, Playback, Reply, Request, Response, Sleep, Teach
from acorns.protocols.speech import RATE, Word
from acorns.protocols.steps import Input, Lesson, Part, Restore, Shut, Snapshot, Step, Synced, Told, Watchful
from acorns.protocols.topics import TOPIC_OF


class DialogueNode(Node):
    name = "dialogue"
    topics = ("heard", "snapshot")
    inputs = tuple(TOPIC_OF[kind] for kind in (*get_args(Told), Sleep))

    def __init__(self, options: Options, brain: Brain) -> None:
        self._brain, self._upstream = brain, Upstream()
        self._dialogue = Dialogue(Keeper(brain))
        self._dialogue.speakers.study()
        self._watchful = bool(brain.settings.always)  # as far as the frontend knows
        self._lesson, self._ledger = current_lesson(brain), Ledger(brain)
        self._announced = self._next_cancel = 0.0
        self._with_audio: deque[str] = deque(maxlen=20)  # the checkpoints that are to hold the taught audio
        self._awake = Awake("", 0.0, 0.0)  # the last that was published
        super().__init__(options)
        self._teacher = Asker(self.bus)
        if path := self.saved_state(steps.DIALOGUE_STATE):
            self._dialogue.resume(from_plain(DialogueState, unpack(path.read_bytes())))
            self.health.sample = self._dialogue.state.sample
        clock = (lambda: self.health.sample / RATE) if options.replay else time.monotonic
        self._sleeper = Sleeper(brain, options, clock)
        brain.on_commit = self._committed
        self._committed()

    def handle(self, envelope: Envelope) -> None:
        if isinstance(snapshot := envelope.message, Snapshot):
            return self._with_audio.append(snapshot.id) if snapshot.taught_audio else None
        step: Step = replace(envelope.message, items=self._upstream.items(envelope, self))
        stale = step.origin == "live" and time.time() - step.unix > STALE_SECONDS
        self._say(self._dialogue.hear(step, stale))
        self._ledger.follow(step.items)
        if step.items and isinstance(shut := step.items[0], Shut):
            self._watchful = shut.watchful
            self._alert()
        self._release()
        if parts := [item for item in step.items if isinstance(item, Part)]:
            self._checkpoint(parts)
        if step.sync:
            self.tick(idle=False)
            if self.options.replay == "loose" and self._ledger.in_use != self._lesson:
                self.publish(self._lesson)  # the player is waiting, so it takes effect here whatever the speed
            self.publish(Synced(step.sync))

    def handle_input(self, envelope: Envelope) -> None:
        super().handle_input(envelope)
        message, invitation = envelope.message, self._dialogue.state.invitation
        if isinstance(message, Teach) and invitation and invitation.teach.id == message.id:
            self._teacher.asked(message.id, envelope.header)

    def take(self, message: Input, sender: str, unix: float) -> None:
        if isinstance(message, Lesson | Mute | Playback | Watchful):
            return
        if isinstance(message, Request) and (reply := self._ledger.again(message.id)):
            self.publish(reply)
        elif isinstance(message, Cancel) and sender == self.name and not message.timed_out:
            self._dialogue.take(message, sender, unix)  # with no reply: a teacher that was only cut off asks again
        elif isinstance(message, Sleep):
            self._sleeper.request(message.id)
            self.publish(Reply(message.id, "working"))
        else:
            if isinstance(message, Forget | Restore):
                self._wake(kill=True)  # it has read what is to be erased
            self._say(self._dialogue.take(message, sender, unix))
            self._alert()
            self._describe()

    def tick(self, idle: bool) -> None:
        now, sleeper, invitation = time.monotonic(), self._sleeper, self._dialogue.state.invitation
        overdue = invitation and time.time() > invitation.unix + invitation.teach.timeout_seconds
        if invitation and overdue and now > self._next_cancel and not self.options.replay:
            self._next_cancel = now + 0.5
            self.accept(Cancel(invitation.teach.id, timed_out=True), self.name)
        if invitation and self._teacher.has_left(invitation.teach.id):
            self.accept(Cancel(invitation.teach.id), self.name)
        if sleeper.worker:
            self.publish(*sleeper.worker.progress())
            if not sleeper.worker.running():
                self._wake()
        if sleeper.due and self.options.replay != "exact":
            sleeper.start()
            self._describe()
            if self.options.replay:
                self._wake()  # the stream waits, so that its speed does not matter
        if self._ledger.in_use != self._lesson and now > self._announced + 1:
            self._announce()
        if idle and not sleeper.due:
            self._dialogue.speakers.study()
        self.patience = 0.1 if sleeper.worker else 0.5

    def _alert(self) -> None:
        """Has the frontend listen through a mute if, and only if, some words are always heard."""
        watchful = bool(self._dialogue.keeper.settings.always)
        if watchful != self._watchful and not self.options.replay:
            self._watchful = watchful
            self.publish(Watchful(watchful))

    def _say(self, said: list[Said]) -> None:
        for message in said:
            if isinstance(message, Awake):
                self._awake = message
                self._describe()
            if isinstance(message, Reply) and message.state in ("done", "failed"):
                self._ledger.hold(message)
            elif not isinstance(message, Word | Response) or message.utterance >= self.options.quiet_until:
                self.publish(message)
        self._release()

    def _release(self) -> None:
        for reply in self._ledger.release():
            self.publish(reply)
            self.inform("request " + reply.state, episodes=reply.episodes[:5], error=reply.error)

    def _committed(self) -> None:
        if self._brain.change != self._lesson.change:
            self._sleeper.changed()
            self._announce()
        self._describe()

    def _announce(self) -> None:
        self._lesson, self._announced = current_lesson(self._brain), time.monotonic()
        if not self.options.replay:
            self.publish(self._lesson)

    def _wake(self, kill: bool = False) -> None:
        if not self._sleeper.worker:
            return
        slept, error, requests = self._sleeper.finish(kill)
        if slept:
            if self.bus.wanted("event"):  # a recorder: its replay has no taught audio to sleep on
                self.publish(*as_parts("", generation_files(self._brain, slept.generation)))
            self.publish(*slept.doubts, slept)
            self.inform("slept", generation=slept.generation, doubts=len(slept.doubts))
            self._announce()
        for request in requests:
            self._ledger.hold(Reply(request, "done" if slept else "failed", error, slept=slept))
        self._describe()
        self.report(error)
        self._release()

    def _describe(self) -> None:
        settings = self._dialogue.keeper.settings
        self.health.detail = {
            "brain": str(self._brain.folder)[-500:],
            "preset": self._brain.preset.name,
            "generation": str(self._lesson.generation),
            "state": "asleep" if self._sleeper.worker else "awake",
            "scene": "on" if settings.scene else "off",
            "fill_in": "on" if settings.fill_in else "off",
            "wake": " ".join(settings.wake_words)[:500],
            "woken_by": self._awake.wake,
            "awake_until_unix": str(self._awake.until_unix),
            "always": " ".join(settings.always)[:500],
            "voices": "all" if settings.voices is None else ", ".join(settings.voices)[:500],
            "active": "all" if settings.active is None else " ".join(settings.active)[:500],
        }

    def _checkpoint(self, parts: list[Part]) -> None:
        """Adds the brain and the dialogue's state to the other nodes' states, and publishes them all."""
        files = {part.name: part.data for part in parts}
        name, state = parts[0].checkpoint, self._dialogue.state
        if steps.FRONTEND_STATE in files:
            state = replace(state, recent=[])  # they were said before the recording began
        files |= {steps.DIALOGUE_STATE: pack(state)} | brain_files(self._brain, audio=name in self._with_audio)
        self.publish(*as_parts(name, files), Part(name, "", b"", last=True))


def main(options: Options) -> None:
    with locked(Path(options.brain), options.preset, timeout=5) as brain:
        DialogueNode(options, brain).run()
