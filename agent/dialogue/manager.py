"""The dialogue manager (D5.3 sections 3 and 4): pairs tags with utterances, decides what is learned, and answers."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

from acorns.agent.brain.derived import last_report
from acorns.agent.brain.keeper import Keeper
from acorns.agent.dialogue.gate import Gate
from acorns.agent.hearing.endpoints import is_clipped
from acorns.protocols import messages as m
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_TAGS
from acorns.protocols.speech import NOTHING, RATE, Heard, Utterance, Word
from acorns.protocols.steps import Restore, Sound, Step, Told

Said: TypeAlias = Word | m.Response | m.Reply | m.Rejected | m.Gap

SCENE_WAIT_SECONDS = 2.5  # tags may be two seconds late, and take a moment to travel
RECENT_SECONDS = 120
RECENT_UTTERANCES = 32
MAX_SCENES = 5000
CLIPPED = "it is clipped: speak more softly, or turn the microphone's gain down"


@dataclass(slots=True)
class Recent:
    """An utterance that is kept in memory for late tags and corrections."""

    sound: Sound
    response: m.Response
    episode: int = 0
    settled: bool = False  # no scene can tag it any more


@dataclass(slots=True)
class Sighting:
    sender: str
    scene: m.Scene


@dataclass(slots=True)
class Invitation:
    """A `teach` that waits for its utterance."""

    teach: m.Teach
    sender: str
    unix: float


@dataclass(slots=True)
class DialogueState:
    """All that the dialogue knows between two utterances, beside the brain."""

    sample: int = 0
    awake_until: float = 0.0
    invitation: Invitation | None = None
    recent: list[Recent] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)


class Dialogue:
    """Hears the recognizer's steps, takes what other modules tell it, and returns what to publish.

    It reads no clock: the same steps and inputs in the same order give the same words, replies and episodes.
    """

    def __init__(self, keeper: Keeper) -> None:
        self.keeper, self.state = keeper, DialogueState()
        self._gate: Gate | None = None
        self._sound: Sound | None = None
        self._answers: Invitation | None = None  # the invitation that the open utterance answers

    def hear(self, step: Step, stale: bool = False) -> list[Said]:
        """A stale step can still be learned from, but gives no commands."""
        said: list[Said] = []
        if step.sample < self.state.sample:
            self.state.awake_until = 0.0
        self.state.sample = step.sample
        said += self._silence(stale)
        for item in step.items:
            if isinstance(item, Utterance) and item.state != "ended":
                said += self.interrupt()
                if item.state == "started":
                    self._begin(item, step)
                    said += self._silence(stale)
            elif self._gate and isinstance(item, Word | Sound | Heard) and item.utterance == self._gate.utterance:
                if isinstance(item, Word):
                    said += self._gate.push(item, step)
                elif isinstance(item, Sound):
                    self._sound = item
                else:
                    said += self._conclude(self._gate, item, step)
        return said + self._settle(step)

    def interrupt(self) -> list[Said]:
        """Gives up the open utterance, as after a gap."""
        gate, self._gate, self._sound, self._answers = self._gate, None, None, None
        if gate is None:
            return []
        self.state.awake_until = gate.awake_until
        return [*gate.revoke()]

    def take(self, message: Told, sender: str, unix: float) -> list[Said]:
        match message:
            case m.Scene():
                return self._see(message, sender, unix)
            case m.Teach():
                return self._invite(message, sender, unix)
            case m.Cancel():
                return self._cancel(message)
            case m.Feedback():
                return [self.keeper.once(message.id, lambda: self._correct(message, sender))]
            case m.Recall():
                return [self._recall(message)]
        reply = self.keeper.take(message)
        if isinstance(message, m.Forget | Restore):
            self.state.recent = [recent for recent in self.state.recent if recent.episode not in reply.episodes]
        return [reply]

    def _begin(self, utterance: Utterance, step: Step) -> None:
        invitation = self.state.invitation
        self._answers = invitation if invitation and step.unix > invitation.unix else None
        origin = "lesson" if self._answers else step.origin
        settings = self.keeper.settings
        if self._answers and self._answers.teach.trial:
            settings = replace(settings, active=None, voices=None, **m.waking([]))
        self._gate = Gate(utterance.id, origin, settings, self.state.awake_until)

    def _silence(self, stale: bool) -> list[Said]:
        if not stale or self._gate is None or self._gate.silenced:
            return []
        self._gate.silenced = True
        gap = m.Gap("dialogue", "an utterance was recognised too late to act on, and was dropped")
        return [*self._gate.revoke(), gap]

    def _conclude(self, gate: Gate, heard: Heard, step: Step) -> list[Said]:
        sound, invitation = self._sound, self._answers
        said = self.interrupt()
        response = gate.respond(heard, step)
        spoken = heard.voiced or bool(response.words)
        if spoken and not gate.silenced:
            said.append(response)
        if sound is None or not len(sound.samples):
            return said
        recent = Recent(sound, response, settled=invitation is not None or not heard.voiced)
        if spoken:
            self.state.recent = [*self.state.recent, recent][-RECENT_UTTERANCES:]
        if invitation and invitation is self.state.invitation:
            lasting_noise = invitation.teach.tags == [NOTHING] and len(sound.samples) > 1.5 * RATE
            if heard.voiced or lasting_noise:
                self.state.invitation = None
                if (teach := invitation.teach).trial:
                    return [*said, m.Reply(teach.id, tags=teach.tags, response=response)]
                said.append(self.keeper.once(teach.id, lambda: self._teach(invitation, recent)))
        return said

    def _invite(self, teach: m.Teach, sender: str, unix: float) -> list[Said]:
        if reply := self.keeper.answered(teach.id):
            return [reply]
        said: list[Said] = []
        waiting = self.state.invitation
        if waiting is None or waiting.teach.id != teach.id:
            if waiting:
                said.append(m.Reply(waiting.teach.id, "failed", "another teach took this one's place"))
            self.state.invitation = Invitation(teach, sender, unix)
        return [*said, m.Reply(teach.id, "listening", tags=teach.tags)]

    def _cancel(self, cancel: m.Cancel) -> list[Said]:
        waiting = self.state.invitation
        if waiting is None or waiting.teach.id != cancel.id or (cancel.timed_out and self._answers is waiting):
            return []
        self.state.invitation = None
        cause = f"heard no speech in {waiting.teach.timeout_seconds:g} s" if cancel.timed_out else "cancelled"
        return [m.Reply(cancel.id, "failed", f"{cause}; nothing was taught")]

    def _teach(self, invitation: Invitation, recent: Recent) -> m.Reply:
        teach = invitation.teach
        example = m.Example(
            recent.sound.samples, dict.fromkeys(teach.tags, 1.0), "teach", invitation.sender, teach.speaker
        )
        reply = self._keep(teach.id, example, recent)
        reply.warnings += [CLIPPED] if is_clipped(example.samples) else []
        return reply

    def _keep(self, request: str, example: m.Example, recent: Recent) -> m.Reply:
        episode = self.keeper.store(example, recent.sound.features, recent.episode)
        added, change = int(episode != recent.episode), self.keeper.brain.change
        recent.episode, recent.settled = episode, True
        return m.Reply(request, episodes=[episode], added=added, tags=list(example.tags), change=change)

    def _correct(self, feedback: m.Feedback, sender: str) -> m.Reply:
        brain = self.keeper.brain
        if feedback.episode is not None:
            entry = brain.entry(feedback.episode)
            answer = list(entry.tags) or last_report(brain).believed.get(entry.id, [])
            tags, wrong = _judged(feedback, answer, entry.wrong)
            brain.retag(replace(entry, tags=dict.fromkeys(tags, 1.0), wrong=wrong, kind="correct", source=sender))
            return m.Reply(feedback.id, episodes=[entry.id], tags=tags, change=brain.change)
        recent = self._remembered(feedback.utterance)
        offered = recent.response.candidates[: recent.response.decision == "unsure"]
        answer = list(dict.fromkeys(word.tag for word in [*recent.response.words, *offered]))
        tags, wrong = _judged(feedback, answer, [])
        example = m.Example(recent.sound.samples, dict.fromkeys(tags, 1.0), "correct", sender, wrong=wrong)
        return self._keep(feedback.id, example, recent)

    def _recall(self, recall: m.Recall) -> m.Reply:
        try:
            recent = self._remembered(recall.utterance)
        except AcornsError as error:
            return m.Reply(recall.id, "failed", str(error))
        return m.Reply(recall.id, response=recent.response, samples=recent.sound.samples)

    def _remembered(self, utterance: int | None) -> Recent:
        wanted = [recent for recent in self.state.recent if utterance in (None, recent.sound.utterance)]
        if not wanted:
            which = "no utterance is" if utterance is None else f"utterance {utterance} is not"
            raise AcornsError(f"{which} in memory: the agent keeps the last {RECENT_UTTERANCES} for {RECENT_SECONDS} s")
        return wanted[-1]

    def _see(self, scene: m.Scene, sender: str, unix: float) -> list[Said]:
        if not self.keeper.settings.scene:
            reason = "learning from the scene is off; turn it on with `acorns settings --scene`"
        elif scene.end_unix < unix - RECENT_SECONDS:
            reason = f"it ended {unix - scene.end_unix:.0f} s ago; its times must be Unix time"
        else:
            self.state.sightings.append(Sighting(sender, scene))
            del self.state.sightings[:-MAX_SCENES]
            return []
        return [m.Rejected("scene", sender, reason)]

    def _settle(self, step: Step) -> list[Said]:
        """Makes lessons of the utterances whose tags can no longer be on their way, and forgets what is old."""
        said: list[Said] = []
        state = self.state
        for recent in state.recent:
            if not recent.settled and (step.end or step.unix >= recent.response.end_unix + SCENE_WAIT_SECONDS):
                recent.settled = True
                if example := self._situated(recent):
                    try:
                        with self.keeper.changing():
                            recent.episode = self.keeper.store(example, recent.sound.features)
                    except AcornsError as error:
                        said.append(m.Rejected("scene", example.source, str(error)))
        oldest = step.unix - RECENT_SECONDS
        state.recent = [recent for recent in state.recent if recent.response.end_unix > oldest]
        if state.sightings and state.sightings[0].scene.end_unix < oldest:
            state.sightings = [seen for seen in state.sightings if seen.scene.end_unix > oldest + 1]
        return said

    def _situated(self, recent: Recent) -> m.Example | None:
        """The utterance, tagged with all that was in view while it was said."""
        settings, response = self.keeper.settings, recent.response
        tags: dict[str, float] = {}
        senders = set()
        for seen in self.state.sightings if settings.scene else []:
            if seen.scene.start_unix <= response.end_unix and seen.scene.end_unix >= response.start_unix:
                for tag, certainty in seen.scene.tags.items():
                    if certainty > 0:
                        tags[tag] = max(certainty, tags.get(tag, 0.0))
                        senders.add(seen.sender)
        surest = dict(sorted(tags.items(), key=lambda pair: (-pair[1], pair[0]))[:MAX_TAGS])
        if len(surest) > 1:
            surest.pop(NOTHING, None)
        samples = recent.sound.samples
        if surest:
            return m.Example(samples, surest, "scene", "+".join(sorted(senders))[:100])
        return m.Example(samples, {}, "overheard") if settings.fill_in else None


def _judged(feedback: m.Feedback, answer: list[str], wrong: list[str]) -> tuple[list[str], list[str]]:
    """The right tags and the wrong ones, given feedback on an answer."""
    if feedback.verdict and not answer:
        raise AcornsError(f"no word was heard, so {feedback.verdict} says nothing; give the right tags")
    right = answer if feedback.verdict == "yes" else feedback.tags
    wrong = [tag for tag in dict.fromkeys([*wrong, *answer]) if tag not in right and tag != NOTHING]
    if not right and not wrong:
        raise AcornsError("that would leave the episode without tags; give the right tags, or forget it")
    return right, wrong
