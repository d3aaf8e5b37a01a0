"""Attention: which of the recognizer's words are passed on, and what the agent answers."""

from dataclasses import replace

from acorns.protocols.messages import Response, Settings
from acorns.protocols.speech import RATE, Heard, Origin, Word, slot_of
from acorns.protocols.steps import Step


class Gate:
    """Passes on the words of one utterance, so that each `added` ends in exactly one `revoked` or `committed`."""

    def __init__(self, utterance: int, origin: Origin, settings: Settings, awake_until: float) -> None:
        self.utterance, self.origin = utterance, origin
        self.awake_until = awake_until  # the second of the stream at which the wake word wears off
        self.silenced = False
        self._settings = settings
        self._open: dict[int, Word] = {}
        self._committed: list[Word] = []
        self._held: list[Word] = []  # committed by the recognizer, but short of the confidence that the user requires

    def push(self, word: Word, step: Step) -> list[Word]:
        word = self._stamped(word, step)
        wanted = word.state != "revoked" and not self.silenced and self._attends(word)
        sure = word.confidence >= self._settings.min_confidence.get(word.tag, 0.0)
        was_open = self._open.pop(word.id, None) is not None
        if not (wanted and sure):
            if wanted and word.state == "committed":
                self._held.append(word)
            return [replace(word, state="revoked")] if was_open else []
        if word.state == "added":
            self._open[word.id] = word
            return [] if was_open else [word]
        self._committed.append(word)
        if word.tag in self._settings.wake_words:
            self.awake_until = word.end + self._settings.wake_seconds
        return [word] if was_open else [replace(word, state="added"), word]

    def revoke(self) -> list[Word]:
        """Takes back the words that are still open."""
        revoked = [replace(word, state="revoked") for word in self._open.values()]
        self._open.clear()
        return revoked

    def respond(self, heard: Heard, step: Step) -> Response:
        words = sorted(self._committed, key=lambda word: word.start)
        near = [self._stamped(word, step) for word in heard.candidates if self._attends(word)]
        candidates = sorted([*self._held, *near], key=lambda word: -word.confidence)
        start, end = self.utterance / RATE, heard.end_sample / RATE
        if self._held or (candidates and not words):
            decision, confidence = "unsure", (self._held or candidates)[0].confidence
        elif words:
            decision, confidence = "understood", min(word.confidence for word in words)
        else:
            decision, confidence = "unknown", 0.0
        return Response(
            self.utterance,
            decision,  # type: ignore[arg-type]
            words,
            {slot: word.tag.partition("=")[2] for word in words if (slot := slot_of(word.tag))},
            confidence,
            [replace(word, state="revoked") for word in candidates],
            start,
            end,
            step.unix_at(start),
            step.unix_at(end),
            self.origin,
            attending=self._settings.wake is None or start < self.awake_until,
        )

    def _attends(self, word: Word) -> bool:
        wake, active = self._settings.wake, self._settings.active
        if word.tag in (*self._settings.wake_words, *self._settings.always):
            return True
        awake = wake is None or word.start < self.awake_until
        return awake and (active is None or word.tag in active or f"{slot_of(word.tag)}=" in active)

    def _stamped(self, word: Word, step: Step) -> Word:
        return replace(word, origin=self.origin, start_unix=step.unix_at(word.start), end_unix=step.unix_at(word.end))


def attended(words: list[Word], settings: Settings) -> list[Word]:
    """Those of a stream's committed words that the live agent would report."""
    gate = Gate(0, "live", settings, 0.0)
    return [word for word in words if gate.push(word, Step(0, 0.0))]
