"""The dialogue manager (D5.3 sections 3 and 4): pairs tags with utterances, decides what is learned, and answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain

from acorns.agent.brain.derived import last_report
from acorns.agent.brain.keeper import Keeper
from acorns.agent.dialogue.floor import Floor, FloorNews, Over
from acorns.agent.dialogue.gate import Wakefulness
from acorns.agent.dialogue.speakers import Speakers
from acorns.agent.hearing.endpoints import is_clipped
from acorns.protocols import messages as m
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_TAGS
from acorns.protocols.speech import NOTHING, RATE, Heard, Utterance, Word
from acorns.protocols.steps import Restore, Sound, Step, Told

type Said = Word | m.Response | m.Awake | m.Reply | m.Rejected | m.Gap

SCENE_WAIT_SECONDS = 2.5  # tags may be two seconds late, and take a moment to travel
RECENT_SECONDS = 120
RECENT_UTTERANCES = 32
MAX_SCENES = 5000
CLIPPED = "it is clipped: speak more softly, or turn the microphone's gain down"
OBEYED = "that was heard as {}, which is always obeyed; if it was the lesson, give its tags with `acorns correct`"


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
    obeyed: str = ""  # a word that is always heard, and was said in its place


@dataclass(slots=True)
class DialogueState:
    """All that the dialogue knows between two utterances, beside the brain."""

    sample: int = 0
    awake: Wakefulness = field(default_factory=Wakefulness)
    invitation: Invitation | None = None
    recent: list[Recent] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)


class Dialogue:
    """Hears the recognizer's steps, takes what other modules tell it, and returns what to publish.

    It reads no clock: the same steps and inputs in the same order give the same words, replies and episodes.
    """

    def __init__(self, keeper: Keeper) -> None:
        self.keeper, self.speakers = keeper, Speakers(keeper.brain)
        self.resume(DialogueState())

    def resume(self, state: DialogueState) -> None:
        self.state, self._floor = state, Floor(state.awake, self.speakers.name)
        self._answers: Invitation | None = None  # the invitation that the open utterance answers

    def hear(self, step: Step, stale: bool = False) -> list[Said]:
        """A stale step can still be learned from, but gives no commands."""
        said: list[Said] = []
        if step.sample < self.state.sample:  # another stream, with times of its own
            said += self._follow(chain(self._floor.interrupt(), self._floor.release()))
            self.resume(replace(self.state, awake=Wakefulness()))
        floor = self._floor
        self.state.sample, floor.step = step.sample, step
        said += self._follow(floor.silence() if stale else ())
        for item in step.items:
            if not isinstance(item, Utterance):
                said += self._follow(floor.push(item))
            elif item.state == "started":
                said += self._begin(item, step) + self._follow(floor.silence() if stale else ())
            elif item.state == "broken":
                self._answers = None
                said += self._follow(floor.interrupt())
            if isinstance(item, Heard):
                self._answers = None
        return said + self._follow(floor.pass_time()) + self._settle(step)

    def take(self, message: Told, sender: str, unix: float) -> list[Said]:
        about_the_last = isinstance(message, m.Feedback | m.Recall)
        return self._follow(self._floor.release() if about_the_last else ()) + self._take(message, sender, unix)

    def _take(self, message: Told, sender: str, unix: float) -> list[Said]:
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

    def _begin(self, utterance: Utterance, step: Step) -> list[Said]:
        invitation, settings, self._answers = self.state.invitation, self.keeper.settings, None
        answers = invitation if invitation and step.unix > invitation.unix else None
        if answers and answers.teach.trial:
            settings = replace(settings, active=None, **m.waking([]))
        said = self._follow(self._floor.begin(utterance, settings, answers.teach.tags if answers else ()))
        self._answers = answers
        return said

    def _follow(self, news: Iterable[FloorNews]) -> list[Said]:
        return [said for one in news for said in (self._remember(one) if isinstance(one, Over) else [one])]

    def _remember(self, over: Over) -> list[Said]:
        """Keeps a turn for late tags, and teaches it if it was asked for."""
        invitation = self._answers
        recent = Recent(over.sound, over.response, settled=invitation is not None or not over.voiced)
        if over.voiced or over.response.words:
            self.state.recent = [*self.state.recent, recent][-RECENT_UTTERANCES:]
        if invitation is None or invitation is not self.state.invitation:
            return []
        teach = invitation.teach
        if over.urgent:
            invitation.obeyed = over.urgent[0]
            return [m.Reply(teach.id, "listening", tags=teach.tags, warnings=[OBEYED.format(invitation.obeyed)])]
        if not (over.voiced or (teach.tags == [NOTHING] and len(over.sound.samples) > 1.5 * RATE)):
            return []
        self.state.invitation = None
        if teach.trial:
            return [m.Reply(teach.id, tags=teach.tags, response=over.response)]
        return [self.keeper.once(teach.id, lambda: self._teach(invitation, recent))]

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
        cause = OBEYED.format(waiting.obeyed) if waiting.obeyed and cancel.timed_out else cause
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
        if recent.episode in self.keeper.brain.digests():  # a correction changes the tags, not who spoke
            example.speaker = self.keeper.brain.entry(recent.episode).speaker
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
        if any(utterance in (None, word.utterance) for word in self._floor.answered_early):
            raise AcornsError("the talk in which that was said still goes on; try again at its next pause")
        wanted = [
            recent
            for recent in self.state.recent
            if utterance in (None, recent.sound.utterance, *(word.utterance for word in recent.response.words))
        ]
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
