"""What a caregiver shows with each utterance, and how a turn is scored (D5.3 4A)."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from acorns.protocols.speech import NOTHING


@dataclass(frozen=True, slots=True)
class Turn:
    """One stimulus and the agent's reply, which it gave before it could learn from that stimulus."""

    truth: list[str]
    shown: list[str]
    scene: Literal["right", "missing", "wrong"]
    heard: list[str]

    @property
    def exact(self) -> bool:
        return sorted(self.heard) == sorted(set(self.truth) - {NOTHING})


class Scenes:
    """What a caregiver shows. The share `missing` is empty, and the share `wrong` belongs to another utterance.

    Each scene also holds `unnamed` things that the utterance does not mention.
    """

    def __init__(
        self, meanings: Sequence[list[str]], *, missing: float = 0, wrong: float = 0, unnamed: int = 0, seed: int = 0
    ) -> None:
        self._meanings = [meaning for meaning in meanings if meaning]
        self._tags = sorted({tag for meaning in meanings for tag in meaning} - {NOTHING})
        self._missing, self._wrong, self._unnamed = missing, wrong, unnamed
        self._random = random.Random(seed)

    def show(self, truth: list[str]) -> tuple[Literal["right", "missing", "wrong"], list[str]]:
        draw = self._random.random()
        others = [meaning for meaning in self._meanings if set(meaning) != set(truth)]
        if draw < self._missing or not truth:
            return "missing", []
        wrong = bool(others) and draw < self._missing + self._wrong
        named = self._random.choice(others) if wrong else truth
        rest = [tag for tag in self._tags if tag not in named]
        return "wrong" if wrong else "right", named + self._random.sample(rest, min(self._unnamed, len(rest)))
