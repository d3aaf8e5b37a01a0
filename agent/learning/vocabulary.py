"""The concepts with the episodes that they were counted from. A change gives a new vocabulary, and takes no audio."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from acorns.agent.decoding.calibration import Calibration
from acorns.agent.decoding.decoder import Decoder
from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.usage import Usage
from acorns.agent.learning.contrasting import Contraster
from acorns.agent.learning.counting import MOST_COUNTED
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.locating import Background, Locator
from acorns.agent.learning.takes import ALIKE, Reviewer, Standard, load_standard
from acorns.agent.matrices.concept import Concept, Saying, tags_of
from acorns.agent.matrices.contrast import Contrast
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.preset import Preset
from acorns.protocols.messages import Take
from acorns.protocols.speech import Codebook, Heard, Utterance

YOUNG = 8  # episodes: a word with no more is located anew whenever they change


@dataclass(frozen=True)
class Vocabulary:
    preset: Preset
    calibration: Calibration
    background: Background
    codebook: Codebook
    examples: Mapping[int, Taught]
    concepts: Sequence[Concept] = ()
    odd: Mapping[int, Take] = field(default_factory=dict)  # the examples that disagree with the rest of their word
    contrasts: Mapping[Concept, Contrast] = field(default_factory=dict)  # that have been fitted so far

    @property
    def standard(self) -> Standard:
        return load_standard(self.preset.learner.calibration)

    @property
    def aside(self) -> set[int]:
        """The examples that are kept, and not learned from."""
        return {episode for episode, take in self.odd.items() if take.aside}

    @cached_property
    def tags(self) -> list[str]:
        return tags_of(self.concepts)

    @cached_property
    def lexicon(self) -> Lexicon:
        contrasts = list(self.contrasted().contrasts.values())
        return Lexicon(self.concepts, self.preset.frontend.layout.sounds, contrasts=contrasts)

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.concepts, lambda episode: self.examples[episode].sounds)

    def listen(self, codebook: Codebook, start: Utterance) -> Decoder:
        return Decoder(self.preset, self.lexicon, self.usage, self.calibration, codebook, start)

    def hear(self, example: Taught) -> Heard:
        listener, frames = self.listen(self.codebook, Utterance(0, "started", 0)), example.frames
        listener.hear(frames, self.preset.quantizer.label(self.codebook, frames.values))
        return listener.close(Utterance(0, "ended", 0))[1]

    def fitted(self, examples: Iterable[Taught]) -> Self:
        """From these episodes alone."""
        taught = {example.id: example for example in examples if example.tags or example.wrong}
        tags = {tag for example in taught.values() for tag in example.tags}
        return replace(self, examples=taught, odd={})._reviewed(tags)._located(tags)

    @cached_property
    def _reviewer(self) -> Reviewer:
        return Reviewer(self.examples, self.background.centroids, self.standard)

    def _reviewed(self, tags: Set[str]) -> Self:
        others = {episode: take for episode, take in self.odd.items() if tags.isdisjoint(take.tags)}
        return replace(self, odd=others | self._reviewer.odd(tags))

    def _located(self, tags: Collection[str], known: Sequence[Concept] = ()) -> Self:
        """With concepts for these tags beside the known ones. Those of lone words are parted into their ways."""
        aside, concepts = self.aside, list(known)
        locator = Locator({n: example for n, example in self.examples.items() if n not in aside}, self.background)
        for concept in locator.locate(tags, known):
            takes = sorted({saying.episode for saying in concept.sayings})
            alone = not concept.inside and all(self.examples[take].tags == {*concept.tags} for take in takes)
            if alone and len(ways := self._reviewer.ways(takes)) > 1:
                parts = ([saying for saying in concept.sayings if saying.episode in way] for way in ways)
                concepts += [locator.concept(concept.tags, sayings) for sayings in parts]
            else:
                concepts.append(concept)
        return replace(self, concepts=concepts)

    def contrasted(self) -> Self:
        """With a contrast for each concept. One is fitted again when an episode that it was told from has gone."""
        contraster, episodes = Contraster(self.concepts, self.examples, self.background.talk), set(self.examples)
        kept = {concept: contrast for concept, contrast in self.contrasts.items() if contrast.foils <= episodes}
        return replace(self, contrasts={c: kept.get(c) or contraster.contrast(c) for c in self.concepts})

    def without(self, episodes: Collection[int]) -> Self:
        """Recounted without the sayings in these episodes."""
        locator, concepts = Locator(self.examples, self.background), []
        for concept in self.concepts:
            if len(left := [s for s in concept.sayings if s.episode not in episodes]) == len(concept.sayings):
                concepts.append(concept)
            elif left:
                concepts.append(locator.concept(concept.tags, left))
        examples = {n: example for n, example in self.examples.items() if n not in episodes}
        odd = {n: take for n, take in self.odd.items() if n in examples}
        return replace(self, examples=examples, concepts=concepts, odd=odd)

    def reconsidered(self, changed: Taught) -> Self:
        """After an episode came or went. The young words among its tags, and those said with them, are looked for
        afresh; so is a word of which a take is now set aside, or no longer."""
        tags, result = changed.tags, self._reviewed(changed.tags | changed.wrong)
        counts = Counter(tag for example in self.examples.values() for tag in example.tags)
        young = {tag for tag in tags if counts[tag] <= YOUNG}
        young |= {tag for episode in self.aside ^ result.aside for tag in self.examples[episode].tags}
        young |= {t for e in self.examples.values() if e.tags & young for t in e.tags if counts[t] <= YOUNG}
        young |= {
            tag
            for c in self.concepts
            if len(c.tags) > 1 and not set(c.tags).isdisjoint({*tags, *young})
            for tag in c.tags
        }
        known = [concept for concept in self.concepts if concept.decoy or young.isdisjoint(concept.tags)]
        result = result._located(young, known)
        return result.corrected(e for e in self.examples.values() if e.wrong and e.tags & young)

    def taught(self, example: Taught) -> Self:
        """With one more episode. The known words explain their parts of it first."""
        examples = {**self.examples, example.id: example}
        locator, known = (
            Locator(examples, self.background),
            [c for c in self.concepts if not c.decoy and example.tags >= set(c.tags)],
        )
        said = locator.place(example.id, known, self.lexicon.grammar)
        concepts = [locator.concept(c.tags, [*c.sayings, *said[c]]) if c in said else c for c in self.concepts]
        return replace(self, examples=examples, concepts=concepts).reconsidered(example).corrected([example])

    def corrected(self, examples: Iterable[Taught]) -> Self:
        """What was marked wrong comes out right: a missed word becomes a way of saying it, and a false one a decoy."""
        result, locator = self, Locator(self.examples, self.background)
        for example in (example for example in examples if example.wrong):
            for mend in (Vocabulary._ways, Vocabulary._decoys):
                result = result.contrasted()
                if concepts := mend(result, example, locator):
                    result = replace(result, concepts=[*result.concepts, *concepts])
        return result

    def _ways(self, example: Taught, locator: Locator) -> list[Concept]:
        """For the words that only the example's own part in their counts lets it hear, as the next saying has none."""
        said = [(c, s) for c in self.concepts if not c.decoy for s in c.sayings if s.episode == example.id]
        done = {tag for concept, _ in said if len(concept.sayings) == 1 for tag in concept.tags}
        if any(done.isdisjoint(concept.tags) for concept, _ in said):
            done |= {word.tag for word in self.without({example.id}).hear(example).words}
        return [locator.concept(concept.tags, [saying]) for concept, saying in said if done.isdisjoint(concept.tags)]

    def _decoys(self, example: Taught, locator: Locator) -> list[Concept]:
        verdict, decoys = self.hear(example), {}
        for word in (word for word in (*verdict.candidates, *verdict.words) if example.denies(word.tag)):
            frames = [self.preset.frame_at(seconds) for seconds in (word.start, word.end)]
            start, end = np.searchsorted(example.spoken, frames).tolist()
            if end > start and (word in verdict.words or not example.tags):
                decoys[start, end] = replace(locator.concept((word.tag,), [Saying(example.id, start, end)]), decoy=True)
        return list(decoys.values())

    def forgetting(self, tag: str) -> Self:
        examples = {
            n: replace(e, tags=e.tags - {tag}, wrong=e.wrong - {tag}) if tag in e.tags | e.wrong else e
            for n, e in self.examples.items()
            if e.tags != {tag}
        }
        concepts = [
            replace(c, tags=tuple(t for t in c.tags if t != tag)) if tag in c.tags else c
            for c in self.concepts
            if c.tags != (tag,)
        ]
        odd = {n: take for n, take in self.odd.items() if tag not in (*take.tags, *take.like)}
        result = replace(self, examples=examples, concepts=concepts, odd=odd)
        return result.without(self.examples.keys() - examples.keys())

    def pruned(self) -> Self:
        """Without the episodes that no word counts any longer, so that a brain's memory is bounded by its words."""
        counted = {saying.episode for concept in self.concepts for saying in concept.sayings[-MOST_COUNTED:]}
        old = {saying.episode for concept in self.concepts for saying in concept.sayings} - counted
        concepts = [replace(c, sayings=tuple(s for s in c.sayings if s.episode not in old)) for c in self.concepts]
        return replace(self, examples={n: e for n, e in self.examples.items() if n not in old}, concepts=concepts)

    def alike(self) -> list[tuple[str, str]]:
        """The pairs of tags that were taught alone, and are as alike as two sayings of one word."""
        lone, pairs = [c for c in self.concepts if not c.inside and not c.decoy], set()
        means = np.array([c.matrix.sum(axis=0) / np.linalg.norm(c.matrix.sum(axis=0)).clip(1e-6) for c in lone])
        for concept, mean in zip(lone, means, strict=True):
            for other in (lone[n] for n in np.argsort(-means @ mean)[:4]):
                ways = (concept.matrix, other.matrix), (other.matrix, concept.matrix)
                if concept.tags[0] < other.tags[0] and min(align(*way)[0].mean() for way in ways) > ALIKE:
                    pairs.add((concept.tags[0], other.tags[0]))
        return sorted(pairs)
