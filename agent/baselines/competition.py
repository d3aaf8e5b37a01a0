"""Inhibition among the baselines' words: overlapping ones compete, and so do the values of a slot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from acorns.protocols.speech import RATE, Heard, Utterance, Word, slot_of

BEAM = 96
MOST_OPEN = 96  # hypotheses; the weakest give way
PLAUSIBLE = -2.5  # log odds from which a near miss is offered as a candidate
SURE = 2.0  # slots' values this likely show that the utterance is one of ours


@dataclass(eq=False)
class Hypothesis:
    """A word that may have been said. Times are frames of the utterance."""

    tag: str
    start: int
    end: int
    odds: float  # logarithm
    due: int = 0  # the frame from which a plain tag may be committed
    companions: frozenset[str] = frozenset()
    id: int | None = None  # while it is added

    def __post_init__(self) -> None:
        self.slot = slot_of(self.tag)

    def overlaps(self, other: Hypothesis) -> bool:
        if self.end < other.start or other.end < self.start:
            return False
        shared = min(self.end, other.end) - max(self.start, other.start)
        return shared > max(2, 0.35 * min(self.end - self.start, other.end - other.start)) or self.end == other.end

    def excludes(self, other: Hypothesis) -> bool:
        if self.slot and self.slot == other.slot:
            return True
        return self.overlaps(other) and other.tag not in self.companions and self.tag not in other.companions


def best_set(weights: Mapping[Hypothesis, float]) -> list[Hypothesis]:
    """The hypotheses that can all be true and weigh most together, by beam search."""
    ranked = sorted(weights, key=lambda hypothesis: -weights[hypothesis])
    beam = [(0.0, 0)]  # a total, and its members as bits
    for index, hypothesis in enumerate(ranked):
        rivals = sum(1 << n for n in range(index) if hypothesis.excludes(ranked[n]))
        beam += [(total + weights[hypothesis], bits | 1 << index) for total, bits in beam if not bits & rivals]
        beam = sorted(beam, reverse=True)[:BEAM]
    return sorted((h for n, h in enumerate(ranked) if beam[0][1] >> n & 1), key=lambda h: (h.start, h.tag))


def probability(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)


class Competition:
    """The hypotheses of one utterance."""

    def __init__(self, utterance: int, frame_samples: int) -> None:
        self._utterance, self._frame_samples = utterance, frame_samples
        self.open: list[Hypothesis] = []
        self._committed: list[tuple[Hypothesis, Word]] = []
        self._near_misses: list[Word] = []
        self._next_id = 0

    def propose(self, new: Hypothesis) -> None:
        """Keep the best proposal for each tag and place."""
        for old in self.open:
            if old.tag == new.tag and old.overlaps(new):
                if new.odds > old.odds:
                    vars(old).update(vars(new), id=old.id)
                return
        self.open.append(new)

    def _word(self, hypothesis: Hypothesis, state: Literal["added", "revoked", "committed"], odds: float) -> Word:
        start, end = ((self._utterance + at * self._frame_samples) / RATE for at in (hypothesis.start, hypothesis.end))
        # Words are committed from even odds on, which is cautious: most of those just above it are right.
        confidence = probability(1.2 * odds + 1)
        return Word(self._utterance, hypothesis.id or 0, hypothesis.tag, start, end, confidence, state)

    def _contest(self) -> tuple[list[Hypothesis], dict[Hypothesis, float]]:
        """The winners, and every open hypothesis's log odds once its rivals are taken into account."""
        odds = {h: h.odds for h in self.open}
        final = [hypothesis for hypothesis, _ in self._committed[-8:]]
        barred = {h for h in self.open if any(h.excludes(other) for other in final)}
        winners = best_set({h: h.odds for h in self.open if odds[h] > 0 and h not in barred})
        for loser in self.open:
            if loser in barred:
                odds[loser] = min(odds[loser], loser.odds - max(o.odds for o in final if loser.excludes(o)), -1e-3)
            elif loser not in winners and (beaten_by := [w for w in winners if loser.excludes(w)]):
                odds[loser] = min(odds[loser], loser.odds - sum(w.odds for w in beaten_by), -1e-3)
        for winner in winners:
            against = [odds[h] for h in self.open if h.tag != winner.tag and h.excludes(winner)]
            odds[winner] = max(1e-3, -math.log(sum(math.exp(max(value, -50)) for value in [-odds[winner], *against])))
        return winners, odds

    def _announce(self, winners: Sequence[Hypothesis], odds: Mapping[Hypothesis, float]) -> list[Word]:
        words = []
        for hypothesis in self.open:
            if hypothesis.id is not None and hypothesis not in winners:
                words.append(self._word(hypothesis, "revoked", odds[hypothesis]))
                hypothesis.id = None
        for hypothesis in winners:
            if hypothesis.id is None:
                hypothesis.id, self._next_id = self._next_id, self._next_id + 1
                words.append(self._word(hypothesis, "added", odds[hypothesis]))
        return words

    def _close(self, hypothesis: Hypothesis, odds: float, won: bool) -> list[Word]:
        self.open.remove(hypothesis)
        word = self._word(hypothesis, "committed" if won else "revoked", odds)
        if won:
            self._committed.append((hypothesis, word))
        elif odds > PLAUSIBLE:
            self._near_misses.append(word)
        return [word] if won else []

    def advance(self, now: int) -> list[Word]:
        """Publish what has changed, now that the frames before `now` have been proposed."""
        winners: list[Hypothesis] = []
        odds = {hypothesis: hypothesis.odds for hypothesis in self.open}
        if any(h.odds > 0 or h.id is not None for h in self.open) or self._committed:
            winners, odds = self._contest()
        words = self._announce(winners, odds)
        weakest = sorted(self.open, key=lambda h: h.odds)[: max(0, len(self.open) - MOST_OPEN)]
        for hypothesis in sorted(self.open, key=lambda h: h.start):
            won, plain = hypothesis in winners, not hypothesis.slot
            if (plain and now >= hypothesis.due + (0 if won else 16)) or (not won and hypothesis in weakest):
                words += self._close(hypothesis, odds[hypothesis], won)
        return words

    def abandon(self) -> list[Word]:
        """The audio broke off."""
        return self._announce([], {hypothesis: hypothesis.odds for hypothesis in self.open})

    def finish(self, end: Utterance) -> list[Word | Heard]:
        """Commit or revoke all that is open."""
        winners, odds = self._contest()
        if sum(h.odds for h in winners if h.slot) <= SURE:
            odds.update({h: min(odds[h], 0.0) + (h.odds - SURE) / 100 for h in winners if h.slot})
            winners = [h for h in winners if not h.slot]
        words = self._announce(winners, odds)
        for hypothesis in sorted(self.open, key=lambda h: h.start):
            words += self._close(hypothesis, odds[hypothesis], hypothesis in winners)
        committed = sorted((word for _, word in self._committed), key=lambda word: word.start)
        misses = {word.tag: word for word in sorted(self._near_misses, key=lambda word: word.confidence)}
        others = [replace(w, id=0) for tag, w in misses.items() if all(tag != word.tag for word in committed)]
        candidates = sorted(others, key=lambda word: -word.confidence)[:5]
        return [
            *words,
            Heard(end.id, end.end_sample, end.voiced, committed, candidates, {}),
        ]
