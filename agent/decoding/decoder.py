"""Follows one utterance: the search finds words, the calibration judges them, and they are added and committed."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.calibration import Calibration
from acorns.agent.decoding.evidence import FAR, Match, Passage, Setting, discord, match_of, setting_of
from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.search import Ending, Search
from acorns.agent.decoding.usage import Usage
from acorns.agent.parts.frames import Frames, unit
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import RATE, Activations, Codebook, Floats, Heard, Labels, Utterance, Word

SLACK = 4  # frames: rivals end this near each other
RIVALS, CANDIDATES = 3, 5
SETTLED = 0.8  # a word is final once all that could still take its place lie this far behind it
PLAUSIBLE = -3.0  # log odds from which a near miss is offered as a candidate
UNFOUND = -20.0  # the score of a word that the search never found, before its gain is added


def explained_by(codebook: Codebook, sounds: Floats, labels: NDArray[np.uint8]) -> Floats:
    """Each frame's likeness to its centroid: how well the background explains it."""
    return np.asarray(np.vecdot(sounds, unit(codebook.centroids[0, labels[:, 0]])))


@dataclass(eq=False)
class Judged:
    """A word of the best path."""

    place: Ending
    concept: int  # its pitch may have given the place to a rival
    match: Match
    setting: Setting
    odds: float
    rivals: list[tuple[Ending, float]]  # it and the others, with their log odds against it
    settled: bool  # nothing is likely to take its place any more
    id: int | None = None  # while it is added; its other tags have the next ones

    def overlaps(self, other: Judged) -> bool:
        return self.place.start < other.place.end and other.place.start < self.place.end


class Decoder:
    """One utterance's state."""

    def __init__(
        self,
        preset: Preset,
        lexicon: Lexicon,
        usage: Usage,
        calibration: Calibration,
        codebook: Codebook,
        start: Utterance,
    ) -> None:
        self._preset, self._lexicon, self._calibration, self._start = preset, lexicon, calibration, start
        self._usage, self._codebook = usage, codebook
        self._search = Search(lexicon, calibration.costs)
        self._rows = np.zeros((0, preset.frontend.layout.columns + 1), np.float32)  # frames, and `explained`
        self._matches: dict[tuple[int, int, int], Match] = {}
        self._added: list[Judged] = []
        self._final = self._next_id = 0  # all words that end by this frame are closed
        self._peaks = np.full(len(lexicon.concepts), -np.inf, np.float32)
        self._odds: dict[int, float] = {}  # of the concepts that were judged
        self._committed: list[Word] = []
        self._near_misses: list[Word] = []

    def push(self, labels: Labels) -> list[Activations | Word]:
        layout = self._preset.frontend.layout
        if labels.features is None or labels.features.shape != (len(labels.values), layout.columns):
            return []
        return self.hear(layout.read(labels.features), labels.values)

    def hear(self, frames: Frames, labels: NDArray[np.uint8]) -> list[Activations | Word]:
        lexicon, first, hop = self._lexicon, self._search.now, self._preset.frame_samples
        if not lexicon.tags or not len(frames):
            return []
        explained = explained_by(self._codebook, frames.sounds, labels)
        if (end := first + len(frames)) > len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros((end + 64, self._rows.shape[1]), np.float32)])
        self._rows[first:end, :-1], self._rows[first:end, -1] = frames.rows, explained
        gains = self._search.push(frames.sounds, frames.speech, explained)
        np.maximum(self._peaks, gains.max(axis=0), out=self._peaks)
        values = lexicon.by_tag(np.maximum(gains, 0))
        table = Activations(self._start.id, (self._start.id + first * hop) / RATE, hop / RATE, lexicon.tags, values)
        return [table, *self._decide(ended=False)]

    def sound(self, ended: bool) -> Passage:
        rows = self._rows[: self._search.now]
        return Passage(self._preset.frontend.layout.read(rows[:, :-1]), rows[:, -1], ended)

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
        apart = discord(self._lexicon, words, sound) if len(words) > 1 else [(0.0, 1.0)]
        odds = [fitted.rivalry(max(0.0, word.total - w.total), *d) for w, d in zip(words, apart, strict=True)]
        return sorted(((w, o - max(odds)) for w, o in zip(words, odds, strict=True)), key=lambda rival: -rival[1])

    def judge(self, ended: bool) -> list[Judged]:
        """The words of the best path that are still open."""
        lexicon, path, judged = self._lexicon, self._search.path(closed=ended), []
        sound, now = self.sound(ended), self._search.now
        for at, place in enumerate(path):
            slotted = lexicon.classes[place.concept]
            closed = place.end <= self._final or place.start < self._final - SLACK
            if (not ended and place.end <= now - FAR) if slotted else closed:
                continue
            (word, _), *rivals = ranked = self._rivals(place, sound)
            if word[:3] not in self._matches:
                self._matches[word[:3]] = match_of(lexicon, word, sound)
            lead = -rivals[0][1] if rivals else self._calibration.sharpness * max(0.0, word.gain)
            match, setting = self._matches[word[:3]], setting_of(lexicon, path, at, lead, sound, self._start.amid_talk)
            settled = ended or (not slotted and self._search.challenge(place.end - SLACK) < place.total - SETTLED)
            odds = self._calibration.odds([*match, *setting], lexicon.concepts[word.concept].in_sentences)
            judged.append(Judged(place, word.concept, match, setting, odds, ranked, settled))
        return judged

    def _words(self, word: Judged, state: Literal["added", "revoked", "committed"]) -> list[Word]:
        utterance, hop = self._start.id, self._preset.frame_samples
        start, end = ((utterance + at * hop) / RATE for at in (word.place.start, word.place.end))
        concept, confidence = self._lexicon.concepts[word.concept], self._calibration.confidence(word.odds)
        if concept.slot:  # its odds are those that the slot is filled here, with any value
            confidence /= sum(math.exp(odds) for _, odds in word.rivals)
        tags = concept.tags
        return [Word(utterance, (word.id or 0) + n, tag, start, end, confidence, state) for n, tag in enumerate(tags)]

    def _reported(self, judged: list[Judged]) -> list[Judged]:
        """Those above the bar. A slot takes one value, so of several the surest stands."""
        concepts = self._lexicon.concepts
        sure = [word for word in judged if word.odds > 0 and not concepts[word.concept].decoy]
        surest = {concepts[word.concept].slot: word for word in sorted(sure, key=lambda word: word.odds)}
        return [word for word in sure if not (slot := concepts[word.concept].slot) or surest[slot] is word]

    def _announce(self, reported: list[Judged]) -> list[Word]:
        """Revokes the added words that are gone, and adds the new ones."""
        concepts, messages = self._lexicon.concepts, []
        for old in self._added:
            same = (w for w in reported if concepts[w.concept].tags == concepts[old.concept].tags and w.overlaps(old))
            if heir := next((word for word in same if word.id in (None, old.id)), None):
                heir.id = old.id
            else:
                messages += self._words(old, "revoked")
        for word in (word for word in reported if word.id is None):
            word.id, self._next_id = self._next_id, self._next_id + len(concepts[word.concept].tags)
            messages += self._words(word, "added")
        self._added = reported
        return messages

    def _decide(self, ended: bool) -> list[Word]:
        judged, now, concepts = self.judge(ended), self._search.now, self._lexicon.concepts
        # A slot's value waits for the end of the utterance, and after a second is not judged again until then.
        waiting = [w for w in self._added if not ended and concepts[w.concept].slot and w.place.end <= now - FAR]
        messages = self._announce(self._reported([w for w in waiting if not any(map(w.overlaps, judged))] + judged))
        # A doubtful word stays open, as what follows may bear it out; but words are closed in order.
        plain = [word for word in judged if ended or not concepts[word.concept].slot]
        due = (w.place.end for w in plain if ended or w.place.end <= now - FAR or (w.settled and w in self._added))
        self._final = max([self._final, *due])
        return messages + [message for word in plain if word.place.end <= self._final for message in self._close(word)]

    def _close(self, word: Judged) -> list[Word]:
        won = word in self._added
        odds = word.odds if won else min(word.odds, 0.0)
        # A rival would have been as likely but for the word's lead, and has no more than the chance that is left.
        rivals = [replace(word, concept=r.concept, odds=min(odds, 0.0) + behind) for r, behind in word.rivals[1:]]
        for one in (replace(word, odds=odds), *rivals):
            self._odds[one.concept] = max(one.odds, self._odds.get(one.concept, -math.inf))
            if one.odds > PLAUSIBLE and not self._lexicon.concepts[one.concept].decoy:
                self._near_misses += self._words(replace(one, id=None), "revoked")
        if not won:
            return []
        self._added.remove(word)
        self._committed += (words := self._words(word, "committed"))
        return words

    def finish(self, end: Utterance) -> list[Word | Heard]:
        messages = self._decide(ended=True)
        odds = np.asarray(UNFOUND + np.tanh(self._peaks / 16), np.float32)
        odds[list(self._odds)] = np.maximum(list(self._odds.values()), odds[list(self._odds)])
        scores = dict(zip(self._lexicon.tags, self._lexicon.by_tag(odds).tolist(), strict=True))
        words = sorted(self._committed, key=lambda word: word.start)
        misses = {word.tag: replace(word, id=0) for word in sorted(self._near_misses, key=lambda word: word.confidence)}
        others = sorted((m for m in misses.values() if all(m.tag != w.tag for w in words)), key=lambda w: -w.confidence)
        return [*messages, Heard(end.id, end.end_sample, end.voiced, words, others[:CANDIDATES], scores)]

    def abandon(self) -> list[Word]:
        """The audio broke off."""
        added, self._added = self._added, []
        return [message for word in added for message in self._words(word, "revoked")]
