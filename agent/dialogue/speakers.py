"""Whose voice it is: the voiceprints of the episodes that name their speaker, and a fitted test of the nearest."""

import json
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.hearing.frontend import trimmed
from acorns.agent.hearing.voiceprint import WEIGHTS, voiceprint
from acorns.agent.parts.frames import unit
from acorns.protocols.speech import RATE, Floats

FITTED = WEIGHTS.with_name("speakers.json")
MOST_OF_ONE, MOST_OF_ALL = 60, 300  # episodes, the latest, that are listened to
LONGEST = 6 * RATE  # of an episode or a turn: more says no more


def nearest(voices: Mapping[str, Floats], heard: Floats, samples: int) -> tuple[str, list[float]]:
    """Of the voices, each with its prints, the one most like this print; and the evidence that it is that one."""
    likeness = {name: float(unit(prints.sum(axis=0)) @ heard) for name, prints in voices.items()}
    name = max(likeness, key=likeness.__getitem__)
    prints, count = voices[name], len(voices[name])
    closest = float(np.sort(prints @ heard)[-2:].mean())
    # How alike its own prints are; a single one says nothing of that.
    kinship = (float(np.square(prints.sum(axis=0)).sum()) - count) / count**2
    length = float(np.log(min(samples, LONGEST) / RATE))
    # A room or a language that is new to the network makes all voices more alike, and the others show how much.
    others = sorted(likeness.values())[:-1][-3:]
    rivals = [others[-1], sum(others) / len(others), 1.0] if others else [0.0] * 3
    return name, [likeness[name], closest, kinship, count**-0.5, length, length**2, *rivals, 1.0]


@cache
def _weights() -> list[float]:
    return list(json.loads(FITTED.read_text("utf-8")))


class Speakers:
    """Follows a brain's episodes. It does no work for a brain in which none names a speaker."""

    def __init__(self, brain: Brain) -> None:
        self._brain, self._change = brain, -1
        self._prints: dict[int, Floats] = {}
        self._voices: dict[str, Floats] = {}

    def study(self) -> None:
        """Listens to the episodes that are new. `name` does so too, but then a response waits for it."""
        if (change := self._brain.change) == self._change:
            return
        episodes = defaultdict(list)
        for entry in self._brain.entries():
            if entry.speaker:
                episodes[entry.speaker].append(entry.id)
        each = max(1, min(MOST_OF_ONE, MOST_OF_ALL // max(1, len(episodes))))
        chosen = {name: ids[-each:] for name, ids in list(episodes.items())[-MOST_OF_ALL:]}
        self._prints = {episode: self._print(episode) for ids in chosen.values() for episode in ids}
        self._voices = {name: np.stack([self._prints[episode] for episode in ids]) for name, ids in chosen.items()}
        self._change = change

    def name(self, samples: Floats) -> str | None:
        self.study()
        if not self._voices:
            return None
        name, evidence = nearest(self._voices, voiceprint(samples[:LONGEST]), len(samples))
        return name if np.dot(_weights(), evidence) > 0 else None

    def _print(self, episode: int) -> Floats:
        known = self._prints.get(episode)
        return voiceprint(trimmed(self._brain.audio(episode))[:LONGEST]) if known is None else known
