"""Who has the floor: when a turn is over, so that it is answered, and whose turn it was."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from acorns.agent.dialogue.gate import Gate, Wakefulness
from acorns.agent.dialogue.turn import SpokenTurn
from acorns.agent.hearing.endpoints import HOP, LEAD, PAUSE
from acorns.protocols.messages import Awake, Gap, Response, Settings
from acorns.protocols.speech import RATE, Floats, Heard, Utterance, Word
from acorns.protocols.steps import Echoed, Item, Near, Shut, Sound, Step

# In seconds.
PROMPT = 1.6  # after its last word, a command amid talk is answered, though the utterance goes on
TRAILING = 4.0  # and any command after this long
TALK = 3.0  # of speech without a word: someone else is talking
LULL = 1.5  # of quiet ends that
LONGEST_TURN = 15.0  # that is still waited on


@dataclass(slots=True)
class Over:
    """A turn that has ended, and may be taught or corrected."""

    response: Response
    sound: Sound
    voiced: bool
    urgent: list[str]  # its words that are always heard


type FloorNews = Word | Response | Awake | Gap | Over


class Floor:
    """Follows the recognizer's items. `name` says whose voice some samples are. It reads no clock but the stream's."""

    def __init__(self, awake: Wakefulness, name: Callable[[Floats], str | None]) -> None:
        self.awake, self._name = awake, name
        self.step = Step(0, 0.0)  # the one whose items are coming
        self.answered_early: list[Word] = []  # of the open utterance
        self._gate: Gate | None = None
        self._sound: Sound | None = None
        self._awake_before = replace(awake)
        self._announced = awake.until
        self._waiting: SpokenTurn | None = None
        self._deadline = 0.0  # by which the rest of that turn must begin
        self._waits_over_talk = False
        self._shut_until = self._near_until = self._talk_since = 0.0
        self._talk_until = -LULL
        self._muted = False
        self._echoes: deque[list[float]] = deque(maxlen=200)

    def begin(self, utterance: Utterance, settings: Settings, lesson: Collection[str]) -> Iterator[FloorNews]:
        """`lesson` has the tags that the utterance is to teach, if any."""
        yield from self.interrupt()
        start = (utterance.id + LEAD * HOP) / RATE
        if lesson or start > self._deadline:
            yield from self.release()
        self._awake_before = replace(self.awake)
        self._gate = Gate(
            utterance.id, self.step.origin, settings, replace(self.awake) if lesson else self.awake, lesson
        )
        self._muted = start < self._shut_until
        self._gate.closed_until, self._gate.echoes = self._shut_until * self._muted, self._echoes
        lull = start - self._talk_until
        self._talk_since = start if lull > LULL else self._talk_since + lull  # its pauses do not count

    def push(self, item: Item) -> Iterator[FloorNews]:
        gate = self._gate
        if isinstance(item, Shut):
            yield from self.release(cut_short=self._resumed())
            self._shut_until = item.until / RATE
            if gate:
                gate.closed_until, self._muted = self._shut_until, True
        elif isinstance(item, Echoed):
            goes_on = self._echoes and self._echoes[-1][1] == item.start / RATE
            self._echoes.append([self._echoes.pop()[0] if goes_on else item.start / RATE, item.end / RATE])
        elif isinstance(item, Near):
            self._near_until = item.until / RATE
        elif gate and isinstance(item, Word | Sound | Heard) and item.utterance == gate.utterance:
            if isinstance(item, Word):
                yield from gate.push(item, self.step)
                yield from self._announce() if not gate.vetting else ()
            elif isinstance(item, Sound):
                self._sound = item
            else:
                yield from self._conclude(gate, item)

    def pass_time(self) -> Iterator[FloorNews]:
        """After a step's items: answers what has waited long enough."""
        now, gate = self.step.sample / RATE, self._gate
        if self._waiting and (self.step.end or (now > self._deadline and not self._resumed())):
            yield from self.release()
        if gate is None or gate.origin == "lesson" or gate.vetting or gate.silenced:
            return
        if words := [*gate.words, *gate.held, *gate.open.values()]:
            first, last = min(word.start for word in words), max(word.end for word in words)
            amid_talk = self._muted or first - self._talk_since > TALK
            if now > max(last, self._near_until) + (PROMPT if amid_talk else TRAILING):
                yield from self._answer_early(gate, first, last)

    def silence(self) -> Iterator[FloorNews]:
        """What is being heard now is too old to act on."""
        gate, turn, self._waiting = self._gate, self._waiting, None
        if turn:
            yield from _settled(turn.gate, turn.words, False)
        if turn or (gate and not gate.silenced):
            yield from self._revoke(gate) if gate else ()
            yield Gap("dialogue", "an utterance was recognised too late to act on, and was dropped")
        if gate:
            gate.silenced = True

    def interrupt(self) -> Iterator[FloorNews]:
        """Gives up the open utterance, as after a gap."""
        if gate := self._gate:
            yield from self._revoke(gate)
            yield from self.release(cut_short=self._resumed())
        self._gate, self._sound, self.answered_early = None, None, []

    def release(self, cut_short: bool = False) -> Iterator[FloorNews]:
        """Answers the turn that waits. It is `cut_short` if its rest was being said, and is lost."""
        turn, self._waiting = self._waiting, None
        if turn:
            turn.doubtful |= cut_short
            yield from self._answer(turn)

    def _resumed(self) -> bool:
        """Whether the open utterance seems to be the rest of the turn that waits."""
        if (gate := self._gate) is None:
            return False
        now, start = self.step.sample / RATE, gate.utterance / RATE
        if gate.words or gate.open or self._near_until > start:
            return bool(gate.words or gate.open) or now < self._near_until + PROMPT
        return not self._waits_over_talk and now < start + TALK

    def _revoke(self, gate: Gate) -> Iterator[Word]:
        words, gate.words = gate.words, []
        yield from _settled(gate, words, False)
        yield from gate.revoke()

    def _turn(self, gate: Gate, start: float) -> SpokenTurn:
        turn, self._waiting = self._waiting, None
        return turn or SpokenTurn(gate, self._awake_before, start)

    def _answer_early(self, gate: Gate, first: float, last: float) -> Iterator[FloorNews]:
        yield from gate.hasten()
        turn = self._turn(gate, first)
        self.answered_early += gate.words
        turn.add(gate, Heard(gate.utterance, round(last * RATE), True), None, self.step)
        gate.closed_until = max(gate.closed_until, last)
        yield from self._answer(turn)

    def _conclude(self, gate: Gate, heard: Heard) -> Iterator[FloorNews]:
        yield from gate.revoke()
        start, end = gate.utterance / RATE, heard.end_sample / RATE
        said, over_talk = [*gate.words, *gate.held], self._near_until > start
        sound, early = None if self._muted else self._sound, self.answered_early
        self._gate, self._sound, self.answered_early = None, None, []
        self._talk_until = end if heard.voiced and not said and gate.origin != "lesson" else -LULL
        if gate.silenced:
            if sound and len(sound.samples):  # it can still be learned from
                (turn := SpokenTurn(gate, self._awake_before, start)).add(gate, heard, sound, self.step)
                yield Over(turn.response(self.step, None), sound, heard.voiced, [])
            return
        if self._waiting and not said and (not heard.voiced or (self._waits_over_talk and not over_talk)):
            return  # a noise, or the television: the wait goes on
        turn = self._turn(gate, max(start, min(end, gate.closed_until)) if early else start)
        turn.add(gate, heard, sound, self.step)
        urgent = [word.tag for word in heard.words if word.tag in gate.always]
        if gate.closed_until and not said:
            if early and sound:  # a correction of it is about the words that were answered
                turn.words, turn.start = early, start
                yield Over(turn.response(self.step, None), sound, heard.voiced, urgent)
        elif self._unfinished(turn, heard) and not any(word.tag in gate.always for word in said):
            last = max((word.end for word in said), default=self._near_until) if over_talk else end - PAUSE * HOP / RATE
            self._waiting, self._deadline = turn, last + gate.settings.patience
            self._waits_over_talk = (
                over_talk or min((word.start for word in said), default=end) - self._talk_since > TALK
            )
        else:
            yield from self._answer(turn, urgent)

    def _unfinished(self, turn: SpokenTurn, heard: Heard) -> bool:
        worth_it = turn.attending and turn.gate.origin != "lesson" and turn.end - turn.start < LONGEST_TURN
        return not heard.complete and worth_it and bool(turn.voiced or turn.words) and turn.gate.settings.patience > 0

    def _answer(self, turn: SpokenTurn, urgent: Collection[str] = ()) -> Iterator[FloorNews]:
        gate = turn.gate
        speaker = self._name(speech) if len(speech := turn.speech()) else None
        obeyed = not gate.vetting or speaker in (gate.settings.voices or ())
        yield from _settled(gate, turn.words, obeyed)
        if not obeyed:
            before = turn.awake_before
            self.awake.wake, self.awake.since, self.awake.until = before.wake, before.since, before.until
        if not obeyed or (gate.origin == "lesson" and any(word.origin != "lesson" for word in turn.words)):
            turn.narrow()
        yield from self._announce()
        response = turn.response(self.step, speaker)
        if turn.voiced or response.words:
            yield response
        if sound := turn.sound():
            yield Over(response, sound, turn.voiced, list(urgent))

    def _announce(self) -> Iterator[Awake]:
        awake, before, self._announced = self.awake, self._announced, self.awake.until
        if awake.until > before:
            yield Awake(awake.wake, awake.until, self.step.unix_at(awake.until), self.step.origin)


def _settled(gate: Gate, words: list[Word], obeyed: bool) -> Iterator[Word]:
    """Ends the words that were left open until the voice was known."""
    return (replace(word, state="committed" if obeyed else "revoked") for word in words if gate.unvetted(word))
