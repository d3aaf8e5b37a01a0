"""Spots words in an utterance as its frames arrive: the matrices propose, and the best few proposals are checked."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from acorns.agent.alignment import align
from acorns.agent.competition import Competition, Hypothesis
from acorns.agent.concept import AFTER, BEFORE, LAGS, Concept, Nesting, smoothed, stacked, unit
from acorns.agent.odds import Odds, odds_for
from acorns.agent.preset import Preset
from acorns.agent.prior import centroids_of
from acorns.protocols.speech import RATE, Activations, Codebook, Floats, Heard, Labels, Utterance, Word, slot_of

BLOCK = 4  # frames between decisions
CHECKS = 4  # a block, whatever the size of the vocabulary
LAST_CHECKS = 16  # more at the utterance's end, for the most active concepts that had none
FAINTEST = -6.5  # activations below this are not worth a check
SETTLE = 3  # frames without a better match before a word is final
PAUSE = 9  # frames of quiet on each side of a word said alone
MASKED_DB = 30  # so far under the sound around it, a match is a tail or an echo
ALIKE = 0.72  # the similarity of two templates from which users are warned
LONGEST_WAIT = 40  # frames
COVERAGE = 0.35  # log odds for each frame that a word explains better than chance


class Lexicon:
    """The concepts, laid out for listening. Streams share it, and nothing changes it."""

    def __init__(self, preset: Preset, concepts: Sequence[Concept]) -> None:
        self.preset, self.concepts = preset, concepts
        self.width = preset.clustering.streams * preset.clustering.values
        self.matrices, self.biases = stacked(concepts, self.width)
        self.tags = sorted({concept.tag for concept in concepts})
        self._by_tag = np.argsort([concept.tag for concept in concepts], kind="stable")
        self._tag_starts = np.searchsorted(sorted(concept.tag for concept in concepts), self.tags)
        self.nesting = Nesting([c.tag for c in concepts], [c.template for c in concepts])

    def odds(self, concept: Concept) -> Odds:
        return odds_for(self.preset, concept.inside)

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
        return np.maximum.reduceat(values[:, self._by_tag], self._tag_starts, axis=1) if self.tags else values

    @cached_property
    def slot_odds(self) -> Mapping[str, float]:
        """A slot that nearly every lesson fills is probably filled now."""
        filled: dict[str, set[int]] = {}
        for concept in self.concepts:
            if slot := slot_of(concept.tag):
                filled.setdefault(slot, set()).update(concept.episodes)
        count = len(set().union(*filled.values()))
        return {s: float(np.clip(1.5 * np.log((len(e) + 1) / (count - len(e) + 2)), 1, 7)) for s, e in filled.items()}


class Spotter:
    """One utterance's state."""

    def __init__(self, lexicon: Lexicon, codebook: Codebook, utterance: int) -> None:
        self._lexicon, self._codebook, self._utterance = lexicon, codebook, utterance
        self._competition = Competition(utterance, lexicon.preset.frame_samples, lexicon.slot_odds)
        self._buffer = np.zeros((256, lexicon.width), np.float32)  # BEFORE silent frames, then the utterance
        self._levels = np.zeros(0, np.float32)
        self._done = 0  # frames whose activations are known
        count = len(lexicon.concepts)
        self._before = np.full(count, -np.inf, np.float32)  # each concept's peak in the last block
        self._peaks, self._peak_frames = self._before.copy(), np.zeros(count, int)
        self._checked = np.zeros(count, bool)
        self._maybe_alone: dict[Hypothesis, float] = {}

    def push(self, labels: Labels) -> list[Activations | Word]:
        return self.hear(unit(centroids_of(self._codebook, labels.values)), labels.levels_db)

    def hear(self, frames: Floats, levels: Floats) -> list[Activations | Word]:
        start = BEFORE + len(self._levels)
        if (needed := start + len(frames) + AFTER + BLOCK) > len(self._buffer):
            self._buffer = np.pad(self._buffer, ((0, needed), (0, 0)))
        self._buffer[start : start + len(frames)] = frames
        self._levels = np.concatenate([self._levels, levels])
        messages: list[Activations | Word] = []
        # The first block is cut short, so that each later one is complete as soon as a block of the encoder's arrives.
        while (end := self._done + (BLOCK if self._done else 3)) + AFTER <= len(self._levels):
            messages += self._block(end)
        return messages

    def _block(self, end: int) -> Iterator[Activations | Word]:
        lexicon, first, self._done = self._lexicon, self._done, end
        if not lexicon.concepts:
            return
        smooth = smoothed(self._buffer[first : end + BEFORE + AFTER])
        lagged = smooth[BEFORE + np.arange(end - first)[:, None] + LAGS].reshape(end - first, -1)
        values = lagged @ lexicon.matrices.reshape(lagged.shape[1], -1) + lexicon.biases
        hop = lexicon.preset.frame_samples
        yield Activations(
            self._utterance, (self._utterance + first * hop) / RATE, hop / RATE, lexicon.tags, lexicon.by_tag(values)
        )

        peaks, frames = values.max(axis=0), first + values.argmax(axis=0)
        higher = peaks > self._peaks
        self._peaks[higher], self._peak_frames[higher] = peaks[higher], frames[higher]
        worth = np.flatnonzero((peaks > FAINTEST) & (peaks > self._before - 1))
        self._before = peaks
        known = min(end + AFTER, len(self._levels))
        for index in worth[np.argsort(-peaks[worth], kind="stable")[:CHECKS]].tolist():
            self._check(index, int(frames[index]), known)
        self._note_pauses(known, ended=False)
        yield from self._competition.advance(end)

    def _check(self, index: int, at: int, known: int) -> None:
        concept = self._lexicon.concepts[index]
        odds = self._lexicon.odds(concept)
        match = concept.match(self._buffer[BEFORE : BEFORE + known], at, odds)
        self._checked[index] = True
        if self._levels[match.start : match.end].max() < self._levels[max(0, at - 40) : known].max() - MASKED_DB:
            match = match._replace(odds=match.odds - 8)
        coverage = COVERAGE * (match.end - match.start) * max(0.0, match.similarity - 0.2)
        within = self._lexicon.nesting.around(index) if match.odds + odds.alone > -2 else {}
        # A word that a longer one begins with waits until that one has had time to finish.
        due = match.end + SETTLE + min(LONGEST_WAIT, 3 * max(within.values(), default=0) // 2)
        new = Hypothesis(concept.tag, match.start, match.end, match.odds, coverage, due, concept.companions, within)
        if held := self._competition.propose(new):
            self._maybe_alone.pop(held, None)
            if odds.alone and self._quiet(held, held.start - 2 - 2 * PAUSE, held.start - 2):
                self._maybe_alone[held] = odds.alone

    def _quiet(self, word: Hypothesis, start: int, end: int) -> bool:
        loud = self._levels[word.start : word.end].max() - 12
        return bool((self._levels[max(0, start) : max(0, end)] > loud).sum() < 3)

    def _note_pauses(self, known: int, ended: bool) -> None:
        """A word that was taught alone is likelier when it is said alone."""
        for word, bonus in list(self._maybe_alone.items()):
            if ended or known >= word.end + 2 + PAUSE:
                del self._maybe_alone[word]
                if self._quiet(word, word.end + 2, word.end + 2 + PAUSE):
                    word.odds += bonus

    def finish(self, end: Utterance) -> list[Activations | Word | Heard]:
        messages: list[Activations | Word | Heard] = []
        count = len(self._levels)
        while self._done < count:
            messages += self._block(min(count, self._done + BLOCK))
        unchecked = np.flatnonzero(~self._checked & (self._peaks > FAINTEST - 2))
        for index in unchecked[np.argsort(-self._peaks[unchecked], kind="stable")[:LAST_CHECKS]].tolist():
            self._check(index, int(self._peak_frames[index]), count)
        self._note_pauses(count, ended=True)
        faint = np.clip(self._lexicon.by_tag(self._peaks[None])[0], -40, 0) - 10
        return messages + self._competition.finish(end, dict(zip(self._lexicon.tags, faint.tolist(), strict=True)))

    def abandon(self) -> list[Word]:
        return self._competition.abandon()
