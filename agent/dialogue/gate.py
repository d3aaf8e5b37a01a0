"""Attention: which of the recognizer's words are passed on, and when."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from acorns.protocols.messages import Settings
from acorns.protocols.speech import Origin, Word, slot_of
from acorns.protocols.steps import Step


@dataclass(slots=True)
class Wakefulness:
    """The span of the stream, in seconds, in which a wake word holds."""

    wake: str = ""
    since: float = 0.0
    until: float = 0.0

    def follow(self, word: Word, settings: Settings) -> None:
        """A wake word opens it, and any other word within it renews it."""
        if word.tag in settings.wake_words:
            self.wake, self.since = word.tag, self.since if word.start < self.until else word.start
        if word.tag in settings.wake_words or (settings.wake and word.start < self.until):
            self.until = max(self.until, word.end + settings.wake_seconds)


class Gate:
    """Passes on the words of one utterance, so that each `added` ends in exactly one `revoked` or `committed`.

    `lesson` has the tags that the utterance is to teach. If only some voices are obeyed, a word that the recognizer
    commits stays `added`, for its turn to settle.
    """

    def __init__(
        self, utterance: int, origin: Origin, settings: Settings, awake: Wakefulness, lesson: Collection[str] = ()
    ) -> None:
        self.utterance, self.settings, self.awake = utterance, settings, awake
        self.origin: Origin = "lesson" if lesson else origin
        self.always = set(settings.always).difference(lesson)
        self.vetting = settings.voices is not None and not lesson
        self.silenced = False
        self.closed_until = 0.0  # what was said before this second was muted, or has been answered
        self.echoes: Sequence[list[float]] = ()  # in which nothing else was heard
        self.words: list[Word] = []  # that have passed
        self.held: list[Word] = []  # committed by the recognizer, but short of the confidence that the user requires
        self.open: dict[int, Word] = {}
        self._source = origin
        self._hastened: list[Word] = []  # passed before the recognizer committed them

    def push(self, word: Word, step: Step) -> list[Word]:
        if any(word.id == early.id or _same_saying(word, early) for early in self._hastened):
            return self._withdraw(word)
        word = self.stamped(word, step)
        wanted = word.state != "revoked" and not self.silenced and self.attends(word)
        if not (wanted and word.confidence >= self.settings.min_confidence.get(word.tag, 0.0)):
            if wanted and word.state == "committed":
                self.held.append(word)
            return self._withdraw(word)
        said = [] if word.id in self.open else [replace(word, state="added")]
        self.open[word.id] = word
        return said + self._pass(word) if word.state == "committed" or word.tag in self.always else said

    def hasten(self) -> list[Word]:
        """Commits the open words without waiting for the recognizer."""
        return [said for word in sorted(self.open.values(), key=lambda word: word.start) for said in self._pass(word)]

    def revoke(self) -> list[Word]:
        """Takes back the words that are still open."""
        return [revoked for word in list(self.open.values()) for revoked in self._withdraw(word)]

    def unvetted(self, word: Word) -> bool:
        return self.vetting and word.tag not in self.always

    def attends(self, word: Word) -> bool:
        settings = self.settings
        if self.is_echo(word.start, word.end):
            return False
        if word.tag in self.always:
            return True
        if word.start < self.closed_until:
            return False
        if word.tag in settings.wake_words:
            return True
        awake, active = settings.wake is None or self.awake.since <= word.start < self.awake.until, settings.active
        return awake and (active is None or word.tag in active or f"{slot_of(word.tag)}=" in active)

    def is_echo(self, start: float, end: float) -> bool:
        """What the canceller leaves of a playback is faint, but still words. A word's edges are inexact."""
        edge = (end - start) / 5
        return any(since <= start + edge and end - edge <= until for since, until in self.echoes)

    def stamped(self, word: Word, step: Step) -> Word:
        origin = self._source if word.tag in self.always else self.origin
        return replace(word, origin=origin, start_unix=step.unix_at(word.start), end_unix=step.unix_at(word.end))

    def _pass(self, word: Word) -> list[Word]:
        if self.open.pop(word.id).state == "added":
            self._hastened.append(word)
        self.words.append(word := replace(word, state="committed"))
        self.awake.follow(word, self.settings)
        return [] if self.unvetted(word) else [word]

    def _withdraw(self, word: Word) -> list[Word]:
        was_open = self.open.pop(word.id, None)
        return [replace(was_open, state="revoked")] if was_open else []


def _same_saying(one: Word, other: Word) -> bool:
    return one.tag == other.tag and one.start < (other.start + other.end) / 2 and other.start < one.end


def attended(words: list[Word], settings: Settings) -> list[Word]:
    """Those of a stream's committed words that the live agent would report, if it obeyed every voice."""
    gate = Gate(0, "live", replace(settings, voices=None), Wakefulness())
    return [word for word in words if gate.push(word, Step(0, 0.0))]
