"""What a response says: the words of a turn, as commands, and how far they can be trusted."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from acorns.agent.dialogue.gate import Gate, Wakefulness
from acorns.protocols.messages import Command, Response
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS, RATE, Floats, Heard, Word, slot_of
from acorns.protocols.steps import Sound, Step


@dataclass
class SpokenTurn:
    """All that one response answers: an utterance, or several between which the speaker only paused."""

    gate: Gate  # of the first
    awake_before: Wakefulness
    start: float
    end: float = 0.0
    words: list[Word] = field(default_factory=list)
    held: list[Word] = field(default_factory=list)
    near: list[Word] = field(default_factory=list)
    unexplained: list[list[float]] = field(default_factory=list)
    sounds: list[Sound] = field(default_factory=list)
    doubtful: bool = False
    voiced: bool = False
    attending: bool = False

    def add(self, gate: Gate, heard: Heard, sound: Sound | None, step: Step) -> None:
        """Takes the words that the gate has passed. Their first command goes on with the last one."""
        first = max((word.command for word in self.words), default=0)
        numbers = {word.id: word.command for word in heard.words}
        words = [replace(word, command=first + numbers.get(word.id, word.command)) for word in gate.words]
        spans = [[max(start, gate.closed_until), end] for start, end in heard.unexplained if end > gate.closed_until]
        spans = [span for span in spans if not gate.is_echo(*span)]
        self.words += sorted(words, key=lambda word: word.start)
        self.held += gate.held
        self.near += [gate.stamped(word, step) for word in heard.candidates if gate.attends(word)]
        self.unexplained += spans
        self.sounds += [sound] if sound and len(sound.samples) else []
        self.doubtful |= heard.doubtful and bool(spans or not heard.unexplained)
        self.voiced |= heard.voiced
        self.end = heard.end_sample / RATE
        awake = gate.settings.wake is None or self.start < gate.awake.until
        self.attending |= awake and (not gate.closed_until or any(word.tag not in gate.always for word in words))
        gate.words, gate.held = [], []

    def narrow(self) -> None:
        """Leaves only the words that are always heard."""
        self.words = [word for word in self.words if word.tag in self.gate.always]
        self.held = [word for word in self.held if word.tag in self.gate.always]
        self.near, self.attending = [], False

    def sound(self) -> Sound | None:
        if len(self.sounds) < 2:
            return self.sounds[0] if self.sounds else None
        fitting = np.cumsum([len(sound.samples) for sound in self.sounds]) <= MAX_UTTERANCE_SECONDS * RATE
        sounds = self.sounds[: int(fitting.sum())]
        samples, features = np.concatenate([s.samples for s in sounds]), np.concatenate([s.features for s in sounds])
        return Sound(sounds[0].utterance, samples, features)

    def speech(self) -> Floats:
        """The samples from the first word of each utterance to its last, which leaves out most of any other talk."""
        pieces = [np.zeros(0, np.float32)]
        for sound in self.sounds:
            if own := [word for word in self.words + self.held if word.utterance == sound.utterance]:
                start, end = min(word.start for word in own), max(word.end for word in own)
                pieces.append(
                    sound.samples[: round(end * RATE) - sound.utterance][round(start * RATE) - sound.utterance :]
                )
        return np.concatenate(pieces)

    def response(self, step: Step, speaker: str | None) -> Response:
        words, held, settings = self.words, self.held, self.gate.settings
        asked = [word for word in words if word.tag not in settings.wake_words]
        doubted = held + asked * self.doubtful
        candidates = doubted + self.near
        if doubted and (urgent := [word for word in words if word.tag in self.gate.always]):
            # Doubt about the rest must not hold up a stop.
            words, asked, doubted = urgent, urgent, []
            candidates = [word for word in candidates if word not in urgent]
        candidates = sorted(candidates, key=lambda word: -word.confidence)
        decision: Literal["understood", "unsure", "unknown"]
        if doubted or (candidates and not words):
            decision, confidence = "unsure", min(word.confidence for word in doubted or candidates[:1])
        elif words:
            decision, confidence = "understood", min(word.confidence for word in words)
        else:
            decision, confidence = "unknown", 0.0
        commands = self._commands(asked)
        return Response(
            self.gate.utterance,
            decision,
            words,
            next((command.slots for command in commands if command.slots), {}),
            confidence,
            [replace(word, state="revoked") for word in candidates],
            self.start,
            self.end,
            step.unix_at(self.start),
            step.unix_at(self.end),
            words[0].origin if words else self.gate.origin,
            self.attending,
            commands,
            self.unexplained,
            speaker,
            self.gate.awake.wake if settings.wake and self.attending else None,
        )

    def _commands(self, words: list[Word]) -> list[Command]:
        """As the recognizer has numbered them. No command holds a slot twice, or a stop among other words."""
        commands: list[Command] = []
        for before, word in zip([None, *words], words, strict=False):
            slot = slot_of(word.tag)
            if (
                before is None
                or before.command != word.command
                or slot in commands[-1].slots
                or not self.gate.always.isdisjoint((before.tag, word.tag))
            ):
                commands.append(Command([], {}))
            commands[-1].words.append(word)
            if slot:
                commands[-1].slots[slot] = word.tag.partition("=")[2]
        return commands
