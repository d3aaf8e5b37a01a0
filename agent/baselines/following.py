"""What the listeners of the reports' learners share: blocks of frames go in, and competing words come out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.baselines.competition import PLAUSIBLE, Competition, Hypothesis
from acorns.agent.parts.preset import Preset
from acorns.agent.parts.quantizer import centroids_of
from acorns.protocols.speech import (
    NOTHING,
    RATE,
    Activations,
    Codebook,
    Floats,
    Heard,
    Labels,
    Utterance,
    Word,
    slot_of,
)

BLOCK_SECONDS = 0.1  # between decisions
PATIENCE_SECONDS = 0.4  # after a word's end, in which a longer rival may still end
MOST_PROPOSED = 4  # in a block


@dataclass(frozen=True)
class Spots:
    """For each concept, its best match that ends in a block."""

    activations: Floats  # frame by concept
    evidence: NDArray[Any]  # in the method's own measure: more is likelier, and 0 is none
    odds: NDArray[Any]  # logarithm
    starts: NDArray[Any]
    ends: NDArray[Any]


@dataclass(frozen=True)
class Hearing:
    """What a listener is given, whatever its method."""

    preset: Preset
    codebook: Codebook
    utterance: int
    tags: Sequence[str]  # that may be reported
    companions: Mapping[str, frozenset[str]]  # for each tag, those that it may overlap


def within_slots(scores: NDArray[Any], tags: Sequence[str]) -> NDArray[Any]:
    """A slot takes one value, so a value's score is its lead over its best rival, less if the whole slot is weak."""
    slots, result = np.array([slot_of(tag) for tag in tags]), scores.astype(np.float64)
    for slot in set(slots.tolist()) - {""}:
        if len(own := scores[slots == slot]) > 1:
            second, best = np.sort(own)[-2:]
            result[slots == slot] = own - np.where(own == best, second, best) + min(0, best)
    return result


class Follower(ABC):
    """A listener that works on the frames which the labels stand for."""

    lookahead = 0  # frames past a block that it needs

    def __init__(self, hearing: Hearing, concepts: Sequence[str]) -> None:
        self.hearing, self.concepts, self.recipe = hearing, list(concepts), hearing.preset.learner.recipe
        self.frames = np.zeros((0, self.recipe.layout.values), np.float32)
        self.evidence = np.zeros(len(concepts))  # the best so far
        self._peaks = np.zeros((len(concepts), 2), np.int64)  # where that was
        self.competition = Competition(hearing.utterance, hearing.preset.frame_samples)
        reported = set(hearing.tags)
        self._columns = [column for column, tag in enumerate(concepts) if tag in reported]
        self._done, self._block = 0, hearing.preset.frame_at(BLOCK_SECONDS)

    @abstractmethod
    def spot(self, first: int, end: int) -> Spots:
        """Go on through these frames."""

    @abstractmethod
    def conclude(self) -> NDArray[Any]:
        """The utterance is over: each concept's score."""

    def propose(self, column: int, start: int, end: int, odds: float) -> None:
        tag, due = self.concepts[column], end + self.hearing.preset.frame_at(PATIENCE_SECONDS) + self.lookahead // 2
        companions = self.hearing.companions.get(tag, frozenset())
        self.competition.propose(Hypothesis(tag, int(start), int(end), float(odds), int(due), companions))

    def fill_slots(self, scores: NDArray[Any]) -> None:
        """Propose each slot's best value by the whole utterance's scores, at the place where it was most active."""
        leads = within_slots(scores, self.concepts)
        for column in self._columns:
            start, end = self._peaks[column].tolist()
            if slot_of(self.concepts[column]) and leads[column] > 0 and end:
                self.propose(column, start, end, min(1 + leads[column], scores[column]))

    def _advance(self, end: int) -> list[Activations | Word]:
        first, self._done = self._done, end
        spots = self.spot(first, end)
        better = spots.evidence > self.evidence
        self._peaks[better] = np.column_stack([spots.starts, spots.ends])[better]
        self.evidence = np.maximum(self.evidence, spots.evidence)
        bar = spots.evidence[self.concepts.index(NOTHING)] if NOTHING in self.concepts else 0
        likely = [c for c in self._columns if spots.odds[c] > PLAUSIBLE and spots.evidence[c] > bar]
        for column in sorted(likely, key=lambda c: -spots.odds[c])[:MOST_PROPOSED]:
            self.propose(column, spots.starts[column], spots.ends[column], spots.odds[column])
        utterance, hop = self.hearing.utterance, self.hearing.preset.frame_samples
        tags, values = [self.concepts[c] for c in self._columns], spots.activations[:, self._columns]
        table = Activations(utterance, (utterance + first * hop) / RATE, hop / RATE, tags, values.astype(np.float32))
        return [table, *self.competition.advance(end)]

    def hear(self, frames: Floats) -> list[Activations | Word]:
        self.frames = np.concatenate([self.frames, frames])
        messages: list[Activations | Word] = []
        while self._columns and self._done + self._block + self.lookahead <= len(self.frames):
            messages += self._advance(self._done + self._block)
        return messages

    def push(self, labels: Labels) -> list[Activations | Word]:
        return self.hear(centroids_of(self.hearing.codebook, labels.values))

    def finish(self, end: Utterance) -> list[Activations | Word | Heard]:
        messages: list[Activations | Word | Heard] = []
        while self._columns and self._done < len(self.frames):
            messages += self._advance(min(len(self.frames), self._done + self._block))
        scores = within_slots(self.conclude(), self.concepts) if self._done else np.full(len(self.concepts), -50.0)
        *words, heard = self.competition.finish(end)
        assert isinstance(heard, Heard)
        heard.scores.update({self.concepts[c]: float(scores[c]) for c in self._columns})  # the method's own ranking
        return [*messages, *words, heard]

    def abandon(self) -> list[Word]:
        return self.competition.abandon()


class Unknowing(Follower):
    """The listener of a learner that has had no lesson."""

    def spot(self, first: int, end: int) -> Spots:
        raise AssertionError("there is no concept to spot")

    def conclude(self) -> NDArray[Any]:
        return self.evidence
