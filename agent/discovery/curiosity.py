"""Notices an unknown word that keeps being said. All that it holds is bounded, and in memory only."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from acorns.agent.discovery.clips import MAX_CLIPS, cut
from acorns.agent.discovery.clustering import Class, covered, found_classes
from acorns.agent.discovery.dpngrams import dp_ngrams
from acorns.agent.discovery.stretches import Occurrence, Stretch, frames_in, stretches_of
from acorns.agent.discovery.tape import Matches, Tape
from acorns.agent.parts.frames import Layout
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Question
from acorns.protocols.speech import RATE, Floats, Word
from acorns.protocols.steps import Sound

BUFFER_SECONDS = 180  # of utterances, the oldest of which give way
SAYINGS = 3
LEAST_SECONDS, LEAST_COHESION = 0.3, 0.55  # a question costs someone's attention, so scraps and doubts raise none
MAX_QUESTIONS = 8  # that wait for an answer
EAGER_QUESTIONS, RETICENT_SECONDS = 3, 120  # with this many unanswered, it asks only this often
MAX_ASKED = 64  # words that it will not ask about again


@dataclass
class _Held:
    utterance: int
    samples: Floats
    stretches: list[Stretch]
    known: list[Word]


@dataclass
class Wonder:
    """A question that waits for its answer."""

    number: int
    clips: list[Floats]
    utterances: set[int]


class Curiosity:
    def __init__(self, hop: int, layout: Layout) -> None:
        self._hop, self._layout = hop, layout
        self._heard: deque[_Held] = deque()
        self._asked: deque[Class] = deque(maxlen=MAX_ASKED)
        self._open: deque[Wonder] = deque(maxlen=MAX_QUESTIONS)
        self._last_number = 0

    @property
    def held_seconds(self) -> float:
        clips = sum(len(clip) for wonder in self._open for clip in wonder.clips)
        return (clips + sum(len(heard.samples) for heard in self._heard)) / RATE

    def hear(self, sound: Sound, known: Iterable[Word] = ()) -> Question | None:
        """Takes an utterance, and the words that were recognised in it."""
        if self._heard and sound.utterance <= self._heard[-1].utterance:
            self._heard.clear()  # the stream has begun again
        stretches = stretches_of(self._layout.read(sound.features), sound.utterance, sound.utterance, self._hop)
        if not stretches or not len(sound.samples):
            return None
        self._heard.append(_Held(sound.utterance, sound.samples, stretches, list(known)))
        while sum(len(heard.samples) for heard in self._heard) > BUFFER_SECONDS * RATE:
            self._heard.popleft()
        now = sound.utterance // RATE
        if len(self._open) >= EAGER_QUESTIONS and 0 <= now - self._last_number < RETICENT_SECONDS:
            return None
        tape = Tape([stretch for heard in self._heard for stretch in heard.stretches])
        explained = covered(tape, (tape.search(asked.centroid, asked.least) for asked in self._asked))
        words = {heard.utterance: heard.known for heard in self._heard}
        for stretch, start, end in zip(tape.stretches, tape.starts, tape.ends, strict=True):
            seconds = (stretch.sample + (np.arange(end - start) + 0.5) * self._hop) / RATE
            for word in words[stretch.source]:
                explained[start:end] |= (word.start <= seconds) & (seconds < word.end)
        pairs = dp_ngrams(tape, len(tape.stretches) - len(stretches), explained)
        for found, matches in found_classes(tape, pairs, explained):
            unknown = matches.where(explained[matches.paths].mean(axis=1) < 0.4)
            clear = len(found.centroid) >= frames_in(LEAST_SECONDS, self._hop) and found.cohesion >= LEAST_COHESION
            if clear and len(unknown) >= SAYINGS:
                self._asked.append(found)
                return self._ask(tape, unknown, now)
        return None

    def _ask(self, tape: Tape, matches: Matches, now: int) -> Question:
        said = [tape.occurrence(path[0], path[-1] + 1) for path in matches.paths[:MAX_CLIPS]]
        audio, clips = {heard.utterance: heard.samples for heard in self._heard}, []
        for each in said:
            within = Occurrence(0, each.start - each.source, each.end - each.source)
            clips.append(cut([audio[each.source]], [within])[within])
        # Numbered by the second of the stream, so that a restart does not give an old number to a new question.
        self._last_number = max(self._last_number + 1, now)
        self._open.append(Wonder(self._last_number, clips, {each.source for each in said}))
        return Question(self._last_number, sorted(each.start / RATE for each in said), clips[0])

    def wonder(self, number: int | None) -> Wonder:
        """The open question of this number, or the last."""
        for wonder in reversed(self._open):
            if number in (None, wonder.number):
                return wonder
        others = ", ".join(str(wonder.number) for wonder in self._open)
        raise AcornsError(
            f"question {number} is not open; these are: {others}" if others else "the agent has no open question"
        )

    def close(self, number: int) -> None:
        """Drops a question and the utterances behind it."""
        done = {utterance for wonder in self._open if wonder.number == number for utterance in wonder.utterances}
        self._open = deque((wonder for wonder in self._open if wonder.number != number), MAX_QUESTIONS)
        self._heard = deque(heard for heard in self._heard if heard.utterance not in done)
