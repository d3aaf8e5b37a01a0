"""Spots words in an utterance as its frames arrive: the matrices propose, and the best few proposals are checked."""

import numpy as np

from acorns.agent.decoding.competition import Competition, Hypothesis
from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.hearing.timbre import TIMBRE
from acorns.agent.matrices.concept import AFTER, BEFORE, Match, smoothed
from acorns.agent.parts.quantizer import centroids_of
from acorns.protocols.speech import RATE, Activations, Codebook, Floats, Heard, Labels, Utterance, Word

BLOCK = 8  # frames that share their checks
CHECKS = 5  # a block, whatever the size of the vocabulary
LAST_CHECKS = 16  # more at the utterance's end, for the most active concepts that had none
FAINTEST = -6.5  # activations below this are not worth a check
HOPELESS, UNLIKE = -4.0, 0.3  # under these log odds or this similarity, a strange sound is no strange voice
FAIR, DOUBT = 0.47, 200  # and below this similarity, its log odds must be higher by that times the squared shortfall
MISSING = 16  # frames: a match this much shorter than the template may be half of a phrase, and gets no credit
SETTLE = 3  # frames without a better match before a word is final
QUIET_BEFORE, QUIET_AFTER = 80, 14  # frames around a word said alone
MASKED_DB = 30  # so far under the sound around it, a match is a tail or an echo
LONGEST_WAIT = 40  # frames
COVERAGE = 0.35  # log odds for each frame that a word explains better than chance


def _plausible(match: Match) -> bool:
    """Whether it is close and whole enough to be the word in another voice."""
    return (
        match.similarity > UNLIKE
        and len(match.fit) - (match.end - match.start) < MISSING
        and match.odds > HOPELESS + DOUBT * max(0.0, FAIR - float(match.fit.mean())) ** 2
    )


class Spotter:
    """One utterance's state."""

    def __init__(self, lexicon: Lexicon, codebook: Codebook, start: Utterance) -> None:
        self._lexicon, self._codebook, self._utterance = lexicon, codebook, start.id
        self._amid_talk = start.amid_talk
        self._competition = Competition(start.id, lexicon.preset.frame_samples, lexicon.grammar)
        self._buffer = np.zeros((256, lexicon.width), np.float32)  # BEFORE silent frames, then the utterance
        self._levels = np.zeros(0, np.float32)
        self._timbres = np.zeros((0, TIMBRE), np.float32)
        self._done = 0  # frames whose activations are known
        count = len(lexicon.concepts)
        self._before = np.full(count, -np.inf, np.float32)  # each concept's peak in the last block
        self._peaks, self._peak_frames = self._before.copy(), np.zeros(count, int)
        self._checked = np.zeros(count, bool)

    def push(self, labels: Labels) -> list[Activations | Word]:
        return self.hear(centroids_of(self._codebook, labels.values), labels.levels_db)

    def hear(self, frames: Floats, levels: Floats) -> list[Activations | Word]:
        start = BEFORE + len(self._levels)
        if (needed := start + len(frames) + AFTER) > len(self._buffer):
            self._buffer = np.pad(self._buffer, ((0, needed), (0, 0)))
        self._buffer[start : start + len(frames)] = self._lexicon.frames(frames[:, :-TIMBRE])
        self._timbres = np.concatenate([self._timbres, frames[:, -TIMBRE:]])
        self._levels = np.concatenate([self._levels, levels])
        return self._decide(len(self._levels) - AFTER)

    def _decide(self, end: int) -> list[Activations | Word]:
        """Take in the frames up to `end`."""
        lexicon, first = self._lexicon, self._done
        if end <= first or not lexicon.concepts:
            return []
        self._done = end
        values = lexicon.responses.to(smoothed(self._buffer[first : end + BEFORE + AFTER]))
        for start in range(0, end - first, BLOCK):
            self._propose(values[start : start + BLOCK], first + start)
        self._note_pauses()
        hop = lexicon.preset.frame_samples
        start_seconds = (self._utterance + first * hop) / RATE
        table = Activations(self._utterance, start_seconds, hop / RATE, lexicon.tags, lexicon.by_tag(values))
        return [table, *self._competition.advance(end)]

    def _propose(self, values: Floats, first: int) -> None:
        """Check the most active concepts of a block, unless they are past their peak."""
        peaks, frames = values.max(axis=0), first + values.argmax(axis=0)
        higher = peaks > self._peaks
        self._peaks[higher], self._peak_frames[higher] = peaks[higher], frames[higher]
        worth = np.flatnonzero((peaks > FAINTEST) & (peaks > self._before - 1))
        self._before = peaks
        for index in worth[np.argsort(-peaks[worth], kind="stable")[:CHECKS]].tolist():
            self._check(index, int(frames[index]), float(peaks[index]))

    def _check(self, index: int, at: int, activation: float) -> None:
        concept, known = self._lexicon.concepts[index], len(self._levels)
        odds = self._lexicon.odds(concept)
        match = self._lexicon.match(concept, self._buffer[BEFORE : BEFORE + known], at)
        match = match._replace(odds=match.odds + odds.activation * activation)
        self._checked[index] = True
        if self._levels[match.start : match.end].max() < self._levels[max(0, at - 40) : known].max() - MASKED_DB:
            match = match._replace(odds=match.odds - 8)
        coverage = COVERAGE * (match.end - match.start) * max(0.0, match.similarity - 0.2)
        new = Hypothesis(concept.tag, match.start, match.end, match.odds, coverage, companions=concept.companions)
        before = new.start - 2
        if odds.alone and _plausible(match) and self._quiet(new, before - QUIET_BEFORE, before):
            new.credit = self._lexicon.credit(concept, match, self._timbres, self._levels, self._amid_talk)
        within = self._lexicon.nesting.around(index) if new.evidence + new.credit > -2 else {}
        # A word that a longer one begins with waits until that one has had time to finish.
        rest = max((after for _, after in within.values()), default=0)
        new.within, new.fit = within, match.fit
        new.due = new.end + SETTLE + min(LONGEST_WAIT, 3 * rest // 2)
        self._competition.propose(new)

    def _quiet(self, word: Hypothesis, start: int, end: int) -> bool:
        loud = self._levels[word.start : word.end].max() - 12
        return bool((self._levels[max(0, start) : max(0, end)] > loud).sum() < 3)

    def _note_pauses(self) -> None:
        """A word that was taught alone is likelier when it is said alone. It has that credit until speech goes on."""
        for word in self._competition.open:
            if word.credit:
                end = word.end + 2 + QUIET_AFTER
                word.alone = self._quiet(word, word.end + 2, end)
                if word.evidence <= 0:
                    word.due = max(word.due, end - AFTER)

    def finish(self, end: Utterance) -> list[Activations | Word | Heard]:
        count = len(self._levels)
        messages: list[Activations | Word | Heard] = [*self._decide(count)]
        unchecked = np.flatnonzero(~self._checked & (self._peaks > FAINTEST - 2))
        for index in unchecked[np.argsort(-self._peaks[unchecked], kind="stable")[:LAST_CHECKS]].tolist():
            self._check(index, int(self._peak_frames[index]), float(self._peaks[index]))
        self._note_pauses()
        faint = np.clip(self._lexicon.by_tag(self._peaks[None])[0], -40, 0) - 10
        return messages + self._competition.finish(end, dict(zip(self._lexicon.tags, faint.tolist(), strict=True)))

    def abandon(self) -> list[Word]:
        return self._competition.abandon()
