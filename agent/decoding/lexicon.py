"""All the concepts of a brain, and what follows from them together."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from acorns.agent.decoding.grammar import Grammar
from acorns.agent.hearing.timbre import TIMBRE, Teachers, timbre_of
from acorns.agent.matrices.concept import Concept, Match, Nesting, unit
from acorns.agent.matrices.odds import STEADIEST, USUAL_AGREEMENT, Odds, odds_for
from acorns.agent.matrices.responses import Responses
from acorns.agent.numeric.alignment import align, likeness
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import Floats

FEW_WORDS = 0.3  # stands in for the likeness to other words while there are few
ALIKE = 0.72  # the similarity of two templates from which users are warned


class Lexicon:
    """The concepts, laid out for listening. Streams share it, and nothing changes it."""

    def __init__(self, preset: Preset, concepts: Sequence[Concept], metric: Floats | None = None) -> None:
        self.preset, self.concepts = preset, concepts
        self.width = preset.frontend.layout.sounds
        self.metric = np.eye(self.width, dtype=np.float32) if metric is None else metric
        self.responses = Responses(concepts, self.width)
        self.tags = sorted({concept.tag for concept in concepts})
        self._by_tag = np.argsort([concept.tag for concept in concepts], kind="stable")
        self._tag_starts = np.searchsorted(sorted(concept.tag for concept in concepts), self.tags)
        self._sum_of_means = sum(concept.mean for concept in concepts)
        agreements = [concept.agreement for concept in concepts if concept.agreement and not concept.inside]
        self._steadiness = min(max(0, sum(agreements) / max(1, len(agreements)) - USUAL_AGREEMENT), STEADIEST)
        self.nesting = Nesting(concepts)

    def with_concepts(self, concepts: Sequence[Concept]) -> "Lexicon":
        """Other concepts, which were fitted with the same metric."""
        return Lexicon(self.preset, concepts, self.metric)

    def frames(self, sounds: Floats) -> Floats:
        """Frames as the concepts take them."""
        return unit(sounds @ self.metric)

    @cached_property
    def teachers(self) -> Teachers:
        return Teachers(np.concatenate([np.zeros((0, TIMBRE), np.float32), *(c.timbres for c in self.concepts)]))

    def odds(self, concept: Concept) -> Odds:
        return odds_for(self.preset, concept.inside)

    def match(self, concept: Concept, frames: Floats, at: int) -> Match:
        """The concept's check of the speech that ends at about this frame."""
        odds = self.odds(concept)
        match = concept.match(frames, at, odds)
        if not odds.usual:
            return match
        others = (match.parts[1:-1] @ (self._sum_of_means - concept.mean)).tolist()
        usual = (sum(others) / len(others) + FEW_WORDS) / (len(self.concepts) + 3)
        return match._replace(odds=match.odds + odds.usual * usual + odds.steady * self._steadiness)

    def credit(self, concept: Concept, match: Match, timbres: Floats, levels_db: Floats, amid_talk: bool) -> float:
        """What a match gains if it is said alone, given the timbre and the level of each frame of its utterance."""
        teachers, word, odds = self.teachers, slice(match.start, match.end), self.odds(concept)
        # Amid talk, a strange voice is likelier to be the radio.
        strangeness = 0.0 if amid_talk else teachers.strangeness(timbre_of(timbres[word], levels_db[word]))
        familiarity = 0.0
        if odds.teacher:
            taught, said = unit(concept.contour - teachers.mean), unit(timbres[word] - teachers.mean)
            familiarity = likeness(taught[None], said, match.path - match.start, 1.0)[0]
        return odds.said_alone(strangeness, familiarity)

    def alike(self) -> list[tuple[str, str]]:
        """The pairs of tags whose templates are as alike as two sayings of one word."""
        pairs = set()
        for index, concept in enumerate(self.concepts):
            for other in (self.concepts[n] for n in self.nesting.nearest(index)[:3]):
                first, second = concept.template, other.template
                if concept.tag >= other.tag or other.tag in concept.companions or concept.inside:
                    continue
                if min(align(first, second, 0, len(second))[0], align(second, first, 0, len(first))[0]) > ALIKE:
                    pairs.add((concept.tag, other.tag))
        return sorted(pairs)

    def by_tag(self, values: Floats) -> Floats:
        """From a column a concept to a column a tag."""
        ordered = values.take(self._by_tag, axis=1)
        several_ways = len(self.concepts) > len(self.tags)
        return np.maximum.reduceat(ordered, self._tag_starts, axis=1) if several_ways else ordered

    @cached_property
    def grammar(self) -> Grammar:
        return Grammar((c.tag, episode, c.spans.get(episode)) for c in self.concepts for episode in c.episodes)
