"""Locates all the words of a lesson: each is sought on its own, the clearest first, and then they compete."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from acorns.agent.decoding.grammar import Grammar
from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.search import Costs, Ending, Search
from acorns.agent.learning.counting import Sounds, concept_of
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.prior import Talk
from acorns.agent.learning.seeking import STANDS_OUT, Seeker, Tags
from acorns.agent.matrices.concept import Concept, Saying
from acorns.protocols.speech import Floats

ROUNDS = 3  # of competing
TRIES, CHEAPER = 4, 0.6  # a tag that the search misses in its episode is made so much cheaper, so many times
AGAIN = 0.6  # a second match in an episode is a saying too, if it gains this share of the first
NAMED = 0.25  # a thing in view was named only if its word gains this much for each lag
PHRASE = 50  # frames: an episode with less speech and no other tag is a way of saying its tag, whatever it holds


@dataclass(frozen=True)
class Background:
    """What words are told from."""

    costs: Costs
    centroids: Floats  # of unit length
    talk: Talk

    def path(self, lexicon: Lexicon, sounds: Floats, bonus: Floats) -> list[Ending]:
        """The words in an episode's speech, by the same search that listens."""
        search = Search(lexicon, self.costs, bonus)
        search.push(sounds, np.ones(len(sounds), np.float32), (sounds @ self.centroids.T).max(axis=1))
        return search.path(closed=True)


class Locator:
    def __init__(self, examples: Mapping[int, Taught], background: Background) -> None:
        self._examples, self._background, self._sounds = examples, background, Sounds(examples)
        self._seeker = Seeker(examples, self._sounds, background.talk.sentences)

    def concept(self, tags: Tags, sayings: Sequence[Saying]) -> Concept:
        return concept_of(tags, sayings, self._sounds)

    def place(self, episode: int, concepts: Sequence[Concept], grammar: Grammar) -> dict[Concept, list[Saying]]:
        """Where these words lie in an episode."""
        sounds, found = self._sounds[episode], defaultdict[Concept, list[Saying]](list)
        lexicon, bonus = Lexicon(concepts, sounds.shape[1], grammar), np.zeros(len(concepts), np.float32)
        for _ in range(TRIES):
            path = self._background.path(lexicon, sounds, bonus)
            # A value that hardly sounds, such as "at", is placed by the values around it.
            words = sorted((w for w in path if w.gain > 0 or concepts[w.concept].slot), key=lambda word: word.gain)
            best = {concepts[word.concept].tags: word for word in words}
            if not any(missing := [concept.tags not in best for concept in concepts]):
                break
            bonus += CHEAPER * np.array(missing)
        for word, concept in ((word, concepts[word.concept]) for word in words):
            if self._examples[episode].seen and word.gain < NAMED * len(concept.matrix):
                continue
            if word is best[concept.tags] or (not concept.slot and word.gain > AGAIN * best[concept.tags].gain):
                found[concept].append(Saying(episode, word.start, word.end))
        return found

    def _compete(self, words: Sequence[Concept], known: Sequence[Concept], episodes: Iterable[int]) -> list[Concept]:
        """The words, counted again from where they lie when all compete."""
        grammar, of_tag = Grammar([*known, *words]), defaultdict(list)
        found = defaultdict[Concept, list[Saying]](list)
        for concept in (*known, *words):
            of_tag[concept.tags[0]].append(concept)
        for episode in episodes:
            self._seeker.claims[episode] = {}
            concepts = [concept for tag in sorted(self._examples[episode].tags) for concept in of_tag[tag]]
            for concept, sayings in self.place(episode, concepts, grammar).items():
                found[concept] += sayings
                self._seeker.claim(concept.tags, sayings)
        # A word that wins no place keeps the ones that it had, so that every tag has a concept.
        grown = ((w, self._seeker.grown(w.tags, sorted(found.get(w) or w.sayings), trim=True)) for w in words)
        return [word if tuple(sayings) == word.sayings else self.concept(word.tags, sayings) for word, sayings in grown]

    def _other_ways(self, tags: Tags, episodes: list[int]) -> Iterable[Concept]:
        """Of saying these tags, in the episodes where no way so far was found."""
        while episodes:
            height, sayings = self._seeker.seed(tags, episodes)
            alone = self._seeker.is_only(tags, sayings[0].episode) and len(self._sounds[sayings[0].episode]) < PHRASE
            if not alone and (len(sayings) < 3 or height < 2 * STANDS_OUT):
                return
            yield self.concept(tags, self._seeker.grown(tags, sayings, trim=True))
            episodes = sorted(set(episodes) - {saying.episode for saying in sayings})

    def _clarity(self, tags: Tags, episodes: list[int]) -> float:
        """Words that have their episodes to themselves come first. One with a single episode takes what is left."""
        if all(self._seeker.is_only(tags, episode) for episode in episodes):
            return np.inf
        return self._seeker.seed(tags, episodes)[0] if len(episodes) > 1 else -np.inf

    def locate(self, wanted: Collection[str], known: Sequence[Concept] = ()) -> list[Concept]:
        """Concepts for the wanted tags, beside the `known` ones. Tags that always come together share theirs."""
        seeker, having, twins = self._seeker, defaultdict(list), defaultdict(list)
        for episode, example in sorted(self._examples.items()):
            for tag in (tag for tag in example.tags if tag in wanted):
                having[tag].append(episode)
        for tag in sorted(having):
            twins[tuple(having[tag])].append(tag)
        groups = {tuple(tags): list(episodes) for episodes, tags in twins.items()}
        known, words = [concept for concept in known if not concept.decoy], list[Concept]()
        for concept in known:
            seeker.claim(concept.tags, concept.sayings)
        # A tag that comes whenever another does, as a verb with its objects, takes its part before that one can.
        shared = (
            set.intersection(*(set(self._examples[n].tags) for n in own)) - set(tags)
            for tags, own in groups.items()
            if len(own) > 2
        )
        implied = set[str]().union(*shared)
        for tags in sorted(groups, key=lambda tags: (tags[0] not in implied, -self._clarity(tags, groups[tags]))):
            words.append(self.concept(tags, seeker.grown(tags, seeker.seed(tags, groups[tags])[1], trim=False)))
            seeker.claim(tags, words[-1].sayings)
        for left in reversed(range(ROUNDS)):
            words = self._compete(words, known, sorted({episode for group in groups.values() for episode in group}))
            for tags, group in groups.items() if left == 1 else ():
                words += self._other_ways(tags, [n for n in group if tags not in seeker.claims[n]])
        return words
