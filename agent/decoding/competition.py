"""Inhibition: overlapping words compete, and so do the values of a slot. The winners are added, then committed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from acorns.agent.decoding.grammar import Grammar
from acorns.agent.parts.frames import Span
from acorns.protocols.speech import RATE, Floats, Heard, Utterance, Word, slot_of

BEAM = 96
MOST_OPEN = 96  # hypotheses; the weakest give way
OWN, SHARED = 29, 15  # a whole against its part: the weights of its match beyond the part, and within it
PLAUSIBLE = -2.5  # log odds from which a near miss is offered as a candidate
CLEAR = 3.0  # log odds from which a word's place says where the others should be
MISPLACED = 7.0  # the most that an unusual place costs, so that a clear word is heard in any order
SURE = 2.0  # slots' values this likely show that the utterance is one of ours; twice that if it lacks a usual slot


@dataclass(eq=False)
class Hypothesis:
    """A word that may have been said. Times are frames of the utterance."""

    tag: str
    start: int
    end: int
    evidence: float  # log odds
    coverage: float = 0.0  # counts only against rivals: "iced mocha" explains more than "mocha" does
    due: int = 0  # the frame from which a plain tag may be committed
    companions: frozenset[str] = frozenset()
    within: Mapping[str, Span] = field(default_factory=dict)  # longer words, and their frames before and after it
    fit: Floats = field(default_factory=lambda: np.zeros(0, np.float32))  # the similarity along its template
    credit: float = 0.0  # added to the evidence if it is said alone
    alone: bool = False
    id: int | None = None  # while it is added

    def __post_init__(self) -> None:
        self.slot = slot_of(self.tag)

    @property
    def odds(self) -> float:
        return self.evidence + self.credit * self.alone

    def overlaps(self, other: "Hypothesis") -> bool:
        if self.end < other.start or other.end < self.start:
            return False
        shared = min(self.end, other.end) - max(self.start, other.start)
        return shared > max(2, 0.35 * min(self.end - self.start, other.end - other.start)) or self.end == other.end

    def lead_over(self, part: "Hypothesis") -> float:
        """The log odds that this was said, and not only its part. The match of the part shows what to expect."""
        before, after = part.within[self.tag]
        shared = self.fit[before : len(self.fit) - after]
        if not 0 < len(shared) < len(self.fit):  # another way of saying this tag holds the part
            return self.odds
        own = (self.fit.sum() - shared.sum()) / (len(self.fit) - len(shared))
        return self.odds + float(OWN * own - SHARED * shared.mean())

    def excludes(self, other: "Hypothesis") -> bool:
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

    def __init__(self, utterance: int, frame_samples: int, grammar: Grammar) -> None:
        self._utterance, self._frame_samples, self._grammar = utterance, frame_samples, grammar
        self.open: list[Hypothesis] = []
        self._committed: list[tuple[Hypothesis, Word]] = []
        self._scores: dict[str, float] = {}
        self._near_misses: list[Word] = []
        self._next_id = 0

    def propose(self, new: Hypothesis) -> None:
        """Keep the best proposal for each tag and place."""
        for old in self.open:
            if old.tag == new.tag and old.overlaps(new):
                if new.evidence > old.evidence:
                    vars(old).update(vars(new), id=old.id)
                return
        self.open.append(new)

    def _word(self, hypothesis: Hypothesis, state: Literal["added", "revoked", "committed"], odds: float) -> Word:
        start, end = ((self._utterance + at * self._frame_samples) / RATE for at in (hypothesis.start, hypothesis.end))
        # Words are committed from even odds on, which is cautious: most of those just above it are right.
        confidence = probability(1.2 * odds + 1)
        return Word(self._utterance, hypothesis.id or 0, hypothesis.tag, start, end, confidence, state)

    def _in_sentence(self, winners: Sequence[Hypothesis]) -> dict[Hypothesis, float]:
        """What each hypothesis gains or loses as a part of the sentence that these words belong to."""
        grammar, clear = self._grammar, [(h.tag, (h.start, h.end)) for h in winners if h.odds > CLEAR]
        penalties = {h: min(MISPLACED, grammar.penalty(h.tag, (h.start, h.end), clear)) for h in self.open}
        return {h: grammar.slot_odds.get(h.slot, 0.0) - penalty for h, penalty in penalties.items()}

    def _contest(self, context: Mapping[Hypothesis, float]) -> tuple[list[Hypothesis], dict[Hypothesis, float]]:
        """The winners, and every open hypothesis's log odds once its rivals are taken into account."""
        odds = {h: h.odds + context.get(h, 0.0) for h in self.open}
        final = [hypothesis for hypothesis, _ in self._committed[-8:]]
        barred = {h for h in self.open if any(h.excludes(other) for other in final)}
        weights = {h: odds[h] + h.coverage * probability(odds[h]) for h in self.open}
        # A word's check has learned to refuse its parts, but a part is rightly heard in the whole.
        for part in sorted((h for h in self.open if h.within and odds[h] > 0), key=lambda h: h.end - h.start):
            for whole in self.open:
                if whole.tag in part.within and whole.overlaps(part):
                    placed = context.get(whole, 0.0) - context.get(part, 0.0)
                    weights[whole] = weights[part] + whole.lead_over(part) + placed
        winners = best_set({h: weights[h] for h in self.open if odds[h] > 0 and h not in barred})
        for loser in self.open:
            if loser in barred:
                odds[loser] = min(odds[loser], loser.odds - max(o.odds for o in final if loser.excludes(o)), -1e-3)
            elif loser not in winners and (beaten_by := [w for w in winners if loser.excludes(w)]):
                odds[loser] = min(odds[loser], weights[loser] - sum(weights[w] for w in beaten_by), -1e-3)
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
        self._scores[hypothesis.tag] = max(odds, self._scores.get(hypothesis.tag, -math.inf))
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
            winners, odds = self._contest({})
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

    def finish(self, end: Utterance, unproposed: Mapping[str, float]) -> list[Word | Heard]:
        """Commit or revoke all that is open. `unproposed` has a score for every tag, for those with no hypothesis."""
        winners, odds = self._contest({})
        if slots := [h for h in winners if h.slot]:
            usual = self._grammar.usual
            bar = SURE if usual <= {h.slot for h in slots} else 2 * SURE
            if sum(h.odds for h in slots) > bar:
                # A sentence that lacks a usual slot or two probably had them; one that lacks more is another kind.
                if len(slots) >= len(usual) - 2:
                    winners, odds = self._contest(self._in_sentence(slots))
            else:
                winners = [h for h in winners if h not in slots]
                odds.update({h: min(odds[h], 0.0) + (h.odds - bar) / 100 for h in slots})
        words = self._announce(winners, odds)
        for hypothesis in sorted(self.open, key=lambda h: h.start):
            words += self._close(hypothesis, odds[hypothesis], hypothesis in winners)
        committed = sorted((word for _, word in self._committed), key=lambda word: word.start)
        misses = {word.tag: word for word in sorted(self._near_misses, key=lambda word: word.confidence)}
        others = [replace(w, id=0) for tag, w in misses.items() if all(tag != word.tag for word in committed)]
        candidates = sorted(others, key=lambda word: -word.confidence)[:5]
        return [
            *words,
            Heard(end.id, end.end_sample, end.voiced, committed, candidates, {**unproposed, **self._scores}),
        ]
