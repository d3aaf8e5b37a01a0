"""Judges a word of the search's best path: which of its rivals it is, and whether it was said at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from acorns.agent.decoding.calibration import Calibration, Judge
from acorns.agent.decoding.evidence import Aligned, Match, Passage, Setting, aligned, discord, match_of, setting_of
from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.search import Ending, Search
from acorns.protocols.speech import Floats

SLACK = 4  # frames: rivals end this near each other
RIVALS = 3
SETTLED = 0.5  # a word is final once all that could still take its place lie this far behind it


class Contest(NamedTuple):
    """The words that could fill one place. The first is the search's choice."""

    words: list[Ending]
    measures: Floats  # of each: its total less the first's, its two contrasts, and its `discord`

    def evidence(self, twins: float) -> Floats:
        """Contrasts tell apart words that cover the same frames, and totals a word from a part of it. Between
        twins both fade, and pitch takes over."""
        total, by_ear, by_spectra, apart, alike = (self.measures - self.measures[0] * (1, 1, 1, 1, 0)).T
        lengths, twin = np.array([word.end - word.start for word in self.words]), np.maximum(0, alike - twins)
        same, rest = np.minimum(lengths / lengths[0], 1) ** 2, 1 - twin / (1 - twins)
        return np.column_stack(
            [*(rest * m for m in (total, same * by_ear, same * by_spectra, same * total)), twin * apart]
        )


@dataclass(eq=False)
class Judged:
    place: Ending
    concept: int  # the place may have gone to a rival
    match: Match
    setting: Setting
    judge: Judge
    odds: float
    witness: float  # its log odds if nothing is given. A command stands if these are above 0 for one of its words
    contest: Contest
    rivals: list[tuple[Ending, float]]  # it and the others, with their log odds against it
    settled: bool  # nothing is likely to take its place any more
    id: int | None = None  # while it is added; its other tags have the next ones
    command: int = 0

    @property
    def span(self) -> tuple[int, int]:
        return self.place.start, self.place.end

    @property
    def is_value(self) -> bool:
        return self.judge == Judge.GIVEN

    def overlaps(self, other: Judged) -> bool:
        return self.place.start < other.place.end and other.place.start < self.place.end


class Court:
    """For one utterance."""

    def __init__(self, lexicon: Lexicon, calibration: Calibration, search: Search, amid_talk: bool) -> None:
        self._lexicon, self._calibration, self._search, self._amid_talk = lexicon, calibration, search, amid_talk
        self._alignments: dict[tuple[int, int, int], Aligned] = {}
        self._matches: dict[tuple[int, int, int], Match] = {}

    def _aligned(self, word: Ending, sound: Passage) -> Aligned:
        if word[:3] not in self._alignments:
            self._alignments[word[:3]] = aligned(self._lexicon, word, sound.frames)
        return self._alignments[word[:3]]

    def _match(self, word: Ending, sound: Passage) -> Match:
        if word[:3] not in self._matches:
            self._matches[word[:3]] = match_of(self._lexicon, word, self._aligned(word, sound), sound)
        return self._matches[word[:3]]

    def _contest(self, word: Ending, sound: Passage) -> Contest:
        concepts, classes = self._lexicon.concepts, self._lexicon.classes
        found = {(concepts[word.concept].tags, concepts[word.concept].decoy): word}
        near = self._search.endings(max(word.start + 1, word.end - SLACK), word.end + SLACK)
        for other in () if concepts[word.concept].decoy else near:  # what was marked wrong is not argued with
            if classes[other.concept] == classes[word.concept] and other.start < (word.start + word.end) / 2:
                within = other._replace(start=max(other.start, word.start - SLACK))  # what lies before is not at stake
                found.setdefault((concepts[other.concept].tags, concepts[other.concept].decoy), within)
            if len(found) > RIVALS:
                break
        words = list(found.values())
        apart = zip(words, discord(self._lexicon, words, sound), strict=True)
        measures = [(min(0.0, w.total - word.total), *self._aligned(w, sound).contrast, *d) for w, d in apart]
        return Contest(words, np.array(measures, np.float32))

    def judge(self, path: Sequence[Ending], at: int, sound: Passage) -> Judged:
        lexicon, fitted, place = self._lexicon, self._calibration, path[at]
        each = (contest := self._contest(place, sound)).evidence(fitted.twins) @ fitted.rivalry
        ranked = sorted(zip(contest.words, (each - each.max()).tolist(), strict=True), key=lambda rival: -rival[1])
        word, match = ranked[0][0], self._match(ranked[0][0], sound)
        # With no rival it leads the background, which gains nothing and has no contrast.
        lead = -ranked[1][1] if len(ranked) > 1 else max(0.0, float(fitted.rivalry[:2] @ (word.gain, match.contrast)))
        setting = setting_of(lexicon, path, at, lead, sound, self._amid_talk)
        if lexicon.classes[place.concept]:
            judge, settled = Judge.GIVEN, sound.ended
            odds, witness = (fitted.odds([*match, *setting], one) for one in (judge, Judge.COMMAND))
        else:
            judge = Judge.INSIDE if lexicon.concepts[word.concept].in_sentences else Judge.ALONE
            settled = sound.ended or self._search.challenge(place.end - SLACK) < place.total - SETTLED
            odds = witness = fitted.odds([*match, *setting], judge)
        return Judged(place, word.concept, match, setting, judge, odds, witness, contest, ranked, settled)
