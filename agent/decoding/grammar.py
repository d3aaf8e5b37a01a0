"""What the lessons show of whole sentences: which slots they fill, and where those lie relative to each other."""

from bisect import bisect
from collections.abc import Iterable, Mapping
from itertools import combinations

import numpy as np

from acorns.agent.parts.frames import Span
from acorns.protocols.speech import slot_of

GAPS = (-2, 2, 5, 10, 20, 40)  # frames from one word's end to the next one's start: the edges of the classes
LEAST, GREATEST = 3.0, 7.0  # log odds that a slot gains in a sentence: the rarest, and one that is always filled
FEW = 100  # sentences: words from more are underrated less, and the rarest slot gains up to 1 less
DOUBT = 10  # imagined sentences in which the slots lie anywhere
MOST = 5.0  # the greatest penalty from one other word, in log odds


def _relation(first: Span, second: Span) -> int:
    """The class of the second span's place relative to the first. Swapping them mirrors it."""
    if sum(second) >= sum(first):
        return len(GAPS) + 1 + bisect(GAPS, second[0] - first[1])
    return len(GAPS) - bisect(GAPS, first[0] - second[1])


class Grammar:
    """Counts of slots, and of the places of each pair of them."""

    def __init__(self, sayings: Iterable[tuple[str, int, Span | None]] = (), strict: bool = False) -> None:
        """`sayings`: a tag, an episode that has it, and where, if that is known.

        A place is penalised if it is rarer than chance; if `strict`, if it is rarer than the commonest.
        """
        filled: dict[str, set[int]] = {}
        sentences: dict[int, dict[str, Span]] = {}
        for tag, episode, span in sayings:
            if slot := slot_of(tag):
                filled.setdefault(slot, set()).add(episode)
                if span:
                    sentences.setdefault(episode, {})[slot] = span
        total = len(set().union(*filled.values()))
        odds = {slot: 1.5 * np.log((len(e) + 1) / (total - len(e) + 2)) for slot, e in filled.items()}
        least = LEAST - min(1, np.log(max(1, total / FEW)))
        self.slot_odds: Mapping[str, float] = {s: float(np.clip(value, least, GREATEST)) for s, value in odds.items()}
        """How much likelier a slot is to be filled, once the utterance is known to fill slots."""
        self.usual = {slot for slot, value in odds.items() if value > 1}
        counts: dict[tuple[str, str], list[int]] = {}
        for spans in sentences.values():
            for first, second in combinations(sorted(spans), 2):
                seen = counts.setdefault((first, second), [0] * 2 * (len(GAPS) + 1))
                seen[_relation(spans[first], spans[second])] += 1
        self._penalties: dict[tuple[str, str], list[float]] = {}
        for (first, second), seen in counts.items():
            ratios = (np.array(seen) * len(seen) + DOUBT) / (sum(seen) + DOUBT)
            self._penalties[first, second] = np.log((ratios.max() if strict else 1) / ratios).clip(0, MOST).tolist()
            self._penalties[second, first] = self._penalties[first, second][::-1]

    def penalty(self, tag: str, span: Span, others: Iterable[tuple[str, Span]]) -> float:
        """How far this place for the tag departs from the lessons, given where other words were clearly heard."""
        slot = slot_of(tag)
        return sum(
            penalties[_relation(span, place)]
            for other, place in others
            if (penalties := self._penalties.get((slot, slot_of(other))))
        )
