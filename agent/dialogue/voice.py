"""What the agent says back: its teacher's own words, cut from episodes."""

from functools import cached_property

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import current_lesson
from acorns.agent.brain.keeper import INCIDENTAL
from acorns.agent.brain_model import Knowledge
from acorns.agent.hearing.frontend import trimmed
from acorns.agent.parts.frontend import Ears
from acorns.agent.pipeline import recognize
from acorns.protocols.messages import Response
from acorns.protocols.speech import RATE, Floats

MARGIN_SECONDS = 0.04
TRIED_EPISODES = 3
MAX_WORDS = 10


class Voice:
    """Repeats the words that were understood, asks about a candidate with a rising tone, and hums at the unknown."""

    def __init__(self, brain: Brain) -> None:
        self._brain = brain
        self._clips: dict[str, Floats] = {}
        self._lesson = current_lesson(brain)

    def answer(self, response: Response) -> Floats:
        if (lesson := current_lesson(self._brain)) != self._lesson:
            self._lesson, self._clips = lesson, {}
        if response.decision == "unknown":
            return _tone(330, 220)
        if response.decision == "unsure":
            return asking(self.clip(response.candidates[0].tag))
        return np.concatenate([_spoken(self.clip(word.tag)) for word in response.words[:MAX_WORDS]])

    def clip(self, tag: str) -> Floats:
        """The word as it was taught; nothing if no episode has it any more."""
        if tag not in self._clips:
            self._clips[tag] = self._cut(tag)
        return self._clips[tag]

    def _cut(self, tag: str) -> Floats:
        entries = [entry for entry in self._brain.entries() if tag in entry.tags]
        entries.sort(key=lambda entry: (entry.kind in INCIDENTAL, len(entry.tags), entry.samples))
        if not entries:
            return np.zeros(0, np.float32)
        whole = trimmed(self._brain.audio(entries[0].id))
        if len(entries[0].tags) == 1 and len(whole) < 1.5 * RATE:
            return whole
        # It was only ever said inside sentences, so the agent listens for it there.
        model = Knowledge(self._brain, self._lesson).model
        for entry in entries[:TRIED_EPISODES]:
            audio = self._brain.audio(entry.id)
            for word in recognize(model, self._ears, [audio]).words:
                if word.tag == tag:
                    start, end = max(0.0, word.start - MARGIN_SECONDS), word.end + MARGIN_SECONDS
                    return audio[int(start * RATE) : int(end * RATE)]
        return whole

    @cached_property
    def _ears(self) -> Ears:
        return self._brain.preset.ears()


def asking(samples: Floats) -> Floats:
    """Speech, made a question by a rising tone."""
    return np.concatenate([_spoken(samples), _tone(440, 700)])


def _spoken(samples: Floats) -> Floats:
    """At a set loudness, without clicks at its ends, and with a pause after it."""
    fade = np.minimum(1, np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1]) / 160)
    return np.pad(0.5 * samples * fade / np.abs(samples).max(initial=1e-4), (0, RATE // 10)).astype(np.float32)


def _tone(first_hz: float, last_hz: float) -> Floats:
    count = RATE // 4
    phase = 2 * np.pi * np.cumsum(np.linspace(first_hz, last_hz, count)) / RATE
    return np.asarray(0.2 * np.sin(phase) * np.hanning(count), np.float32)
