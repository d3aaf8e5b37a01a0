"""All the concepts of a brain, laid out for the search."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.commands import Shapes
from acorns.agent.decoding.grammar import Grammar
from acorns.agent.hearing.timbre import Teachers
from acorns.agent.matrices.concept import Concept, tags_of
from acorns.agent.matrices.contrast import Contrast
from acorns.agent.parts.frames import unit
from acorns.protocols.speech import Floats

ONSET = 3  # lags that stand for a word's beginning


class Lexicon:
    """Streams share it, and nothing changes it."""

    def __init__(
        self,
        concepts: Sequence[Concept],
        width: int,
        grammar: Grammar | None = None,
        contrasts: Sequence[Contrast] = (),
    ) -> None:
        self.concepts, self.width, self.grammar = concepts, width, grammar or Grammar(concepts)
        self.contrasts = contrasts  # one for each concept, unless it is only searched
        self.rows = np.concatenate([np.zeros((0, width), np.float32), *(c.matrix for c in concepts)])
        self.bounds = np.cumsum([0, *(len(c.matrix) for c in concepts)])
        self.classes = np.array([self.grammar.class_of(c) for c in concepts], np.int64)

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.concepts, self.grammar)

    @cached_property
    def onsets(self) -> Floats:
        lags = np.minimum(self.bounds[:-1, None] + np.arange(ONSET), self.bounds[1:, None] - 1)
        return unit(self.rows[lags].sum(axis=1))

    @cached_property
    def tags(self) -> list[str]:
        return tags_of(self.concepts)

    @cached_property
    def agreement(self) -> float:
        """How alike its teachers say a word each time; 0 if none was said twice."""
        return float(np.mean([concept.agreement for concept in self.concepts if concept.agreement] or [0]))

    @cached_property
    def teachers(self) -> Teachers:
        return Teachers(np.concatenate([concept.timbres for concept in self.concepts]))

    @cached_property
    def _by_tag(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        pairs = sorted((tag, n) for n, c in enumerate(self.concepts) if not c.decoy for tag in c.tags)
        return np.array([n for _, n in pairs], np.int64), np.searchsorted([tag for tag, _ in pairs], self.tags)

    def by_tag(self, values: Floats) -> Floats:
        """From a column a concept to a column a tag."""
        order, starts = self._by_tag
        ordered = values.take(order, axis=-1)
        return np.maximum.reduceat(ordered, starts, axis=-1) if len(order) > len(starts) else ordered
