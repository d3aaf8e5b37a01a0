"""A dialogue on a real brain, with the recognizer's steps written out."""

from dataclasses import replace

import numpy as np

from acorns.agent.brain.keeper import Keeper
from acorns.agent.dialogue.manager import Dialogue
from acorns.protocols import messages as m
from acorns.protocols.speech import RATE, Heard, Utterance, Word
from acorns.protocols.steps import Sound, Step

EPOCH = 1_000_000.0


class Room:
    def __init__(self, brain):
        self.brain, self.dialogue, self.now = brain, Dialogue(Keeper(brain)), 0
        self.lag = 1  # from an utterance's end to the recognizer's verdict
        self._noise = np.random.default_rng(0)

    def noise(self, seconds=1):
        return self._noise.uniform(-0.1, 0.1, seconds * RATE).astype(np.float32)

    def step(self, seconds, *items, stale=False):
        self.now += seconds
        return self.dialogue.hear(Step(round(self.now * RATE), EPOCH + self.now, list(items)), stale)

    def begin(self):
        self.id = round(self.now * RATE)
        return self.step(1, Utterance(self.id, "started", self.id))

    def word(self, tag, state, confidence=0.9, number=0):
        return Word(self.id, number, tag, self.id / RATE + number / 10, self.id / RATE + 0.5, confidence, state)

    def end(self, *tags, near=(), voiced=True, confidence=0.9, stale=False, commands=(), samples=None, **verdict):
        """`verdict` has further fields of the `Heard`."""
        words = [self.word(tag, "committed", confidence, n) for n, tag in enumerate(tags)]
        words = [replace(word, command=commands[word.id]) if commands else word for word in words]
        misses = [self.word(tag, "revoked", 0.3) for tag in near]
        heard = Heard(self.id, self.id + RATE, voiced, words, misses, **verdict)
        sound = Sound(self.id, self.noise() if samples is None else samples, np.zeros((3, 2), np.float32))
        ended = Utterance(self.id, "ended", self.id + RATE, voiced)
        return self.step(self.lag, sound, ended, *words, heard, stale=stale)

    def say(self, *tags, **options):
        return self.begin() + self.end(*tags, **options)

    def tell(self, message, sender="user"):
        return self.dialogue.take(message, sender, EPOCH + self.now)

    def configure(self, **changes):
        (reply,) = self.tell(m.Configure(list(changes), m.Settings(**changes)))
        assert reply.state == "done", reply.error

    def see(self, tags, start, end):
        return self.tell(m.Scene(tags, EPOCH + start, EPOCH + end), "camera")

    def teach(self, *tags):
        self.tell(m.Teach(list(tags)))
        return self.say()[-1]

    @property
    def stored(self):
        return [(entry.kind, entry.tags, *entry.wrong) for entry in self.brain.entries()]


def committed(said):
    return [word.tag for word in said if isinstance(word, Word) and word.state == "committed"]
