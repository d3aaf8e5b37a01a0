"""Judges a word of the search's best path: which of its rivals it is, and whether it was said at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from acorns.agent.decoding.calibration import Calibration, Judge
from acorns.agent.decoding.evidence import Match, Passage, Setting, discord, match_of, setting_of
from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.search import Ending, Search

SLACK = 4  # frames: rivals end this near each other
RIVALS = 3
SETTLED = 0.8  # a word is final once all that could still take its place lie this far behind it


@dataclass(eq=False)
class Judged:
    place: Ending
    concept: int  # the place may have gone to a rival
    match: Match
    setting: Setting
    judge: Judge
    odds: float
    witness: float  # its log odds if nothing is given. A command stands if these are above 0 for one of its words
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
        self._matches: dict[tuple[int, int, int], Match] = {}

    def _match(self, word: Ending, sound: Passage) -> Match:
        if word[:3] not in self._matches:
            self._matches[word[:3]] = match_of(self._lexicon, word, sound)
        return self._matches[word[:3]]

    def _rivals(self, word: Ending, sound: Passage) -> list[tuple[Ending, float]]:
        """It and the other words that could fill its place, each with its log odds against the likeliest, in order."""
        concepts, classes = self._lexicon.concepts, self._lexicon.classes
        found = {(concepts[word.concept].tags, concepts[word.concept].decoy): word}
        for other in self._search.endings(max(word.start + 1, word.end - SLACK), word.end + SLACK):
            if classes[other.concept] == classes[word.concept] and other.start < (word.start + word.end) / 2:
                found.setdefault((concepts[other.concept].tags, concepts[other.concept].decoy), other)
            if len(found) > RIVALS:
                break
        words, fitted = list(found.values()), self._calibration
        apart = discord(self._lexicon, words, sound)
        odds = [fitted.rivalry(max(0.0, word.total - w.total), *d) for w, d in zip(words, apart, strict=True)]
        return sorted(((w, o - max(odds)) for w, o in zip(words, odds, strict=True)), key=lambda rival: -rival[1])

    def judge(self, path: Sequence[Ending], at: int, sound: Passage) -> Judged:
        lexicon, fitted, place = self._lexicon, self._calibration, path[at]
        (word, _), *rivals = ranked = self._rivals(place, sound)
        lead = -rivals[0][1] if rivals else fitted.sharpness * max(0.0, word.gain)
        match, setting = self._match(word, sound), setting_of(lexicon, path, at, lead, sound, self._amid_talk)
        if lexicon.classes[place.concept]:
            judge, settled = Judge.GIVEN, sound.ended
            odds, witness = (fitted.odds([*match, *setting], one) for one in (judge, Judge.COMMAND))
        else:
            judge = Judge.INSIDE if lexicon.concepts[word.concept].in_sentences else Judge.ALONE
            settled = sound.ended or self._search.challenge(place.end - SLACK) < place.total - SETTLED
            odds = witness = fitted.odds([*match, *setting], judge)
        return Judged(place, word.concept, match, setting, judge, odds, witness, ranked, settled)
