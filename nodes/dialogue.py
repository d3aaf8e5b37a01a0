"""The dialogue node. Hears `heard`, scenes and requests; emits `word`, `response`, `reply`, `lesson` and `doubt`.

It holds the brain's lock, and a request that changes the brain is done only once the recognizer has that change.
"""

import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from acorns.agent.brain import Brain, locked
from acorns.agent.brain.checkpoint import brain_files, generation_files
from acorns.agent.brain.derived import current_lesson, retire, sweep
from acorns.agent.brain.keeper import Keeper
from acorns.agent.dialogue.manager import Dialogue, DialogueState, Said
from acorns.nodes.runtime.node import Node, Upstream
from acorns.nodes.runtime.options import Options
from acorns.nodes.runtime.presence import Asker
from acorns.nodes.sleep.schedule import Sleeper
from acorns.protocols.codec import Envelope, from_plain, pack, unpack
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES, STALE_SECONDS
from acorns.protocols.messages import Cancel, Forget, Mute, Reply, Request, Response, Sleep, Teach
from acorns.protocols.speech import RATE, Word
from acorns.protocols.steps import (
    DIALOGUE_STATE,
    FRONTEND_STATE,
    Alike,
    Input,
    Lesson,
    Part,
    Restore,
    Snapshot,
    Step,
    Synced,
)

KEPT_REPLIES = 200


class DialogueNode(Node):
    name = "dialogue"
    topics = ("heard", "snapshot")
    inputs = (
        "teach",
        "cancel",
        "examples",
        "feedback",
        "forget",
        "restore",
        "sleep",
        "attention",
        "configure",
        "scene",
    )

    def __init__(self, options: Options, brain: Brain) -> None:
        self._brain, self._upstream = brain, Upstream()
        self._dialogue = Dialogue(Keeper(brain))
        self._lesson = current_lesson(brain)
        self._in_use = Lesson(-1, -1)
        self._held: dict[str, tuple[Reply, int]] = {}  # until its change, and this generation, are in use
        self._final: dict[str, Reply] = {}
        self._announced = self._next_cancel = 0.0
        self._teacher: Asker | None = None
        self._with_audio: deque[str] = deque(maxlen=20)  # the checkpoints that are to hold the taught audio
        super().__init__(options)
        if path := self.saved_state(DIALOGUE_STATE):
            self._dialogue.state = from_plain(DialogueState, unpack(path.read_bytes()))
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
        for item in step.items:
            if isinstance(item, Alike):
                for reply, _ in self._held.values():
                    if item.episode in reply.episodes:
                        reply.warnings.append(f"it sounds like {', '.join(item.tags[:5])}")
            elif isinstance(item, Lesson):
                self._now_in_use(item)
        if parts := [item for item in step.items if isinstance(item, Part)]:
            self._checkpoint(parts)
        if step.sync:
            self.tick(idle=False)
            if self.options.replay == "loose" and self._in_use != self._lesson:
                self.publish(self._lesson)  # the player is waiting, so it takes effect here whatever the speed
            self.publish(Synced(step.sync))

    def handle_input(self, envelope: Envelope) -> None:
        super().handle_input(envelope)
        message, invitation = envelope.message, self._dialogue.state.invitation
        if isinstance(message, Teach) and invitation and invitation.teach.id == message.id:
            if self._teacher is None or self._teacher.request != message.id:
                self._teacher = Asker(self.bus, message.id)
            self._teacher.asked(envelope.header)

    def take(self, message: Input, sender: str, unix: float) -> None:
        if isinstance(message, Lesson | Mute):
            return
        if isinstance(message, Request) and message.id in self._final:
            self.publish(self._final[message.id])
        elif isinstance(message, Request) and message.id in self._held:
            self.publish(Reply(message.id, "working"))
        elif isinstance(message, Cancel) and sender == self.name and not message.timed_out:
            self._dialogue.take(message, sender, unix)  # with no reply: a teacher that was only cut off asks again
        elif isinstance(message, Sleep):
            self._sleeper.request(message.id)
            self.publish(Reply(message.id, "working"))
        else:
            if isinstance(message, Forget | Restore):
                self._wake(kill=True)  # it has read what is to be erased
            self._say(self._dialogue.take(message, sender, unix))
            self._describe()

    def tick(self, idle: bool) -> None:
        now, sleeper, invitation = time.monotonic(), self._sleeper, self._dialogue.state.invitation
        overdue = invitation and time.time() > invitation.unix + invitation.teach.timeout_seconds
        if invitation and overdue and now > self._next_cancel and not self.options.replay:
            self._next_cancel = now + 0.5
            self.accept(Cancel(invitation.teach.id, timed_out=True), self.name)
        if invitation and self._teacher and self._teacher.gone():
            self._teacher = None
            self.accept(Cancel(invitation.teach.id), self.name)
        self.publish(*sleeper.progress())
        if sleeper.waking:
            self._wake()
        if sleeper.due and self.options.replay != "exact":
            self._sleep()
        if self._in_use != self._lesson and now > self._announced + 1:
            self._announce()
        self.patience = 0.1 if sleeper.asleep else 0.5

    def _say(self, said: list[Said]) -> None:
        for message in said:
            if isinstance(message, Reply) and message.state in ("done", "failed"):
                self._held[message.id] = (message, 0)
            elif not isinstance(message, Word | Response) or message.utterance >= self.options.quiet_until:
                self.publish(message)
        self._release()

    def _release(self) -> None:
        for request, (reply, generation) in list(self._held.items()):
            in_use = self._in_use.change >= reply.change and self._in_use.generation >= generation
            if in_use or not (reply.change or generation):
                del self._held[request]
                self._final[request] = reply
                if len(self._final) > KEPT_REPLIES:
                    del self._final[next(iter(self._final))]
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

    def _now_in_use(self, lesson: Lesson) -> None:
        if lesson.generation != self._in_use.generation:
            with suppress(AcornsError):  # on a full disk; the next generation brings another chance
                retire(self._brain, lesson.generation)
        self._in_use = lesson
        self._release()

    def _sleep(self) -> None:
        with suppress(AcornsError):  # on a full disk, where the sleep will say what is wrong
            sweep(self._brain)
        self._sleeper.start()
        self._describe()
        if self.options.replay:
            self._wake()  # the stream waits, so that its speed does not matter

    def _wake(self, kill: bool = False) -> None:
        if not self._sleeper.asleep:
            return
        outcome = self._sleeper.finish(kill)
        error = outcome.error and f"sleep failed: {outcome.error}"
        if slept := outcome.slept:
            if self.bus.wanted("event"):  # a recorder: its replay has no taught audio to sleep on
                self._send_files("", generation_files(self._brain, slept.generation))
            self.publish(*slept.doubts, slept)
            self.inform("slept", generation=slept.generation, doubts=len(slept.doubts))
            self._announce()
        for request in outcome.requests:
            reply = Reply(request, "done" if slept else "failed", error, slept=slept)
            self._held[request] = (reply, slept.generation if slept else 0)
        self._describe()
        self.report(error)
        self._release()

    def _describe(self) -> None:
        settings = self._dialogue.keeper.settings
        self.health.detail = {
            "brain": str(self._brain.folder)[-500:],
            "preset": self._brain.preset.name,
            "generation": str(self._lesson.generation),
            "state": "asleep" if self._sleeper.asleep else "awake",
            "scene": "on" if settings.scene else "off",
            "fill_in": "on" if settings.fill_in else "off",
            "wake": settings.wake or "",
            "active": "all" if settings.active is None else " ".join(settings.active)[:500],
        }

    def _checkpoint(self, parts: list[Part]) -> None:
        """Adds the brain and the dialogue's state to the other nodes' states, and publishes them all."""
        files = {part.name: part.data for part in parts}
        state = self._dialogue.state
        if FRONTEND_STATE in files:
            state = replace(state, recent=[])  # they were said before the recording began
        files |= {DIALOGUE_STATE: pack(state)} | brain_files(self._brain, audio=parts[0].checkpoint in self._with_audio)
        self._send_files(parts[0].checkpoint, files)
        self.publish(Part(parts[0].checkpoint, "", b"", last=True))

    def _send_files(self, checkpoint: str, files: dict[str, bytes]) -> None:
        size = MAX_MESSAGE_BYTES // 2
        for name, data in files.items():
            for start in range(0, len(data), size):
                self.publish(Part(checkpoint, name, data[start : start + size]))


def main(options: Options) -> None:
    with locked(Path(options.brain), options.preset, timeout=5) as brain:
        DialogueNode(options, brain).run()
