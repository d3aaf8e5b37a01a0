"""How the concepts stand with their episodes: where each word was found, and which episode a sound is like."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from acorns.agent.learning.locating import PHRASE
from acorns.agent.learning.takes import ALIKE
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.agent.matrices.concept import Concept, Saying
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.frames import Frames, unit
from acorns.agent.parts.learner import Resemblance
from acorns.protocols.messages import Take
from acorns.protocols.speech import RATE

SENTENCES = 3  # from so many, a word that is said inside them is usable


@dataclass(frozen=True)
class MatrixCritic:
    _known: Vocabulary

    @property
    def odd(self) -> Mapping[int, Take]:
        return self._known.odd

    @property
    def clearance_db(self) -> float:
        return self._known.standard.clearance_db

    def alike(self) -> list[tuple[str, str]]:
        return self._known.alike()

    def _concepts(self, tag: str) -> list[Concept]:
        return [concept for concept in self._known.concepts if tag in concept.tags and not concept.decoy]

    def take(self, episode: int) -> Take | None:
        if episode in self.odd or episode not in self._known.examples:
            return self.odd.get(episode)
        example, seconds = self._known.examples[episode], self._known.preset.frame_samples / RATE
        take = Take(episode, sorted(example.tags))
        for tag in take.tags:
            said = [(c, s) for c in self._concepts(tag) for s in c.sayings if s.episode == episode]
            for concept, (_, start, end) in said[:1]:
                take.found[tag] = [
                    float(example.spoken[start] * seconds),
                    float((example.spoken[end - 1] + 1) * seconds),
                ]
                sentence = concept.inside or len(example.tags) > 1 or len(example.spoken) >= PHRASE
                if len(concept.tags) > 1 or (sentence and not self._is_settled(concept)):
                    take.wanting.append(tag)
            take.wanting += [tag] * (not said)
        return take

    @staticmethod
    def _is_settled(concept: Concept) -> bool:
        """A long phrase that was said twice, whole, is no sentence."""
        return len(concept.sayings) >= (SENTENCES if concept.inside else 2)

    def _sayings(self, tag: str) -> Iterator[tuple[Literal["example", "aside", "counter"], Saying]]:
        for concept in self._known.concepts:
            if concept.decoy or tag in concept.tags:
                yield from (("counter" if concept.decoy else "example", saying) for saying in concept.sayings)
        for episode in self._known.aside:
            yield "aside", Saying(episode, 0, len(self._known.examples[episode].spoken))

    def resemblances(self, frames: Frames, tag: str) -> list[Resemblance]:
        sounds = unit(frames.sounds[frames.speech >= frames.speech.max().clip(max=0.5)])
        usual, found = max((concept.agreement for concept in self._concepts(tag)), default=0.0), []
        for role, (episode, start, end) in self._sayings(tag):
            along, _ = align(self._known.examples[episode].sounds[start:end], sounds)
            found.append(Resemblance(episode, role, max(0.0, float(along.mean())), usual))
        likest = {one.role: one for one in sorted(found, key=lambda one: one.likeness)}
        if (example := likest.pop("example", None)) is None:
            return []
        # Of many unrelated episodes one is always the likest, so it must be nearer to a true match than to that.
        bar = max(example.likeness, (example.likeness + (usual or ALIKE)) / 2)
        return [example, *(other for other in likest.values() if other.likeness > bar)]
