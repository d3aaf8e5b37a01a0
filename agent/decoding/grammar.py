"""What the lessons show of commands: which slot follows which."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from acorns.agent.matrices.concept import Concept

MOST_SLOTS = 24  # that are told apart; the search's cost grows with the square of this
DOUBT = 1.0  # imagined sentences in which the slots come in any order
CHAINED = 3.0  # nats of surprise that another command follows in the same utterance


class Grammar:
    """A bigram of classes. Class 0 is the start and the end of a command, and holds the plain tags."""

    def __init__(self, concepts: Sequence[Concept]) -> None:
        said = [(c.slot, saying) for c in concepts if c.slot and not c.decoy for saying in c.sayings]
        ranked = sorted(Counter(slot for slot, _ in said).items(), key=lambda entry: (-entry[1], entry[0]))
        self._classes = {slot: 1 + min(rank, MOST_SLOTS - 1) for rank, (slot, _) in enumerate(ranked)}
        sentences = defaultdict(list)
        for slot, saying in sorted(said, key=lambda entry: entry[1]):
            sentences[saying.episode].append(self._classes[slot])
        counts = np.zeros((1 + min(len(ranked), MOST_SLOTS),) * 2)
        for classes in sentences.values():
            for before, after in pairwise([0, *classes, 0]):
                counts[before, after] += 1
        counts += DOUBT / len(counts)
        self.surprise = np.log(counts.sum(axis=1, keepdims=True) / counts).astype(np.float32)
        """Of the class of the column after that of the row, in nats."""
        self.surprise[0, 0] = 0
        self.moves = np.minimum(self.surprise, self.surprise[:, :1] + CHAINED + self.surprise[:1])
        """The same, where a command may also end and another begin between the two."""

    def class_of(self, concept: Concept) -> int:
        return self._classes.get(concept.slot, 0)

    def expects(self, before: int, own: int, after: int) -> float:
        """The log odds that a word of this class lies between those of the other two, rather than none."""
        return float(self.moves[before, after] - self.moves[before, own] - self.moves[own, after])

    def parting(self, before: int, after: int) -> float:
        """The log odds that a command ends between words of these classes, given that there are two commands."""
        return float(self.surprise[before, after] - self.surprise[before, 0] - self.surprise[0, after])
