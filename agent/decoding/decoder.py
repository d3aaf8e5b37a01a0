"""Follows one utterance: the search finds words, the calibration judges them, and they are added and committed."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.assembly import Assembly
from acorns.agent.decoding.calibration import Calibration
from acorns.agent.decoding.evidence import FAR, NEAR
from acorns.agent.decoding.judging import SLACK, Court, Judged
from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.search import Search
from acorns.agent.decoding.track import Track, explained_by
from acorns.agent.decoding.usage import Usage
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import RATE, Activations, Codebook, Heard, Labels, Utterance, Word

CANDIDATES = 5
PLAUSIBLE = -3.0  # log odds from which a near miss is offered as a candidate
UNFOUND = -20.0  # the score of a word that the search never found, before its gain is added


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
        self._codebook, self._search = codebook, Search(lexicon, calibration.costs)
        self._track = Track(preset, self._search, start.id)
        self._court = Court(lexicon, calibration, self._search, start.amid_talk)
        self._assembly = Assembly(lexicon, usage, calibration, self._track)
        self._added: list[Judged] = []
        self._final = self._next_id = 0  # all words that end by this frame are closed
        self._peaks = np.full(len(lexicon.concepts), -np.inf, np.float32)
        self._odds: dict[int, float] = {}  # of the concepts that were judged
        self._committed: list[Word] = []
        self._near_misses: list[Word] = []
        self.unfinished = False  # once it has ended: the next utterance may be the rest of its command

    def go_on(self, before: Decoder) -> None:
        """Begins with the last command of the utterance before, as if there had been no pause."""
        spoken = np.flatnonzero(before._track.passage(True).frames.speech > 0.5)
        if before._lexicon is not self._lexicon or not len(spoken):
            return
        told = [word for word in before._assembly.told if word.is_value]
        told, last = [word for word in told if word.command == told[-1].command], int(spoken[-1]) + 1
        first = max(0, told[0].place.start - NEAR if told else last - FAR)
        self._track.carry(before._track, first, last)
        self._final = last - first
        for word in told:
            place = word.place._replace(start=word.place.start - first, end=word.place.end - first)
            self._assembly.told.append(replace(word, place=place, command=0))

    def push(self, labels: Labels) -> list[Activations | Word]:
        layout = self._preset.frontend.layout
        if labels.features is None or labels.features.shape != (len(labels.values), layout.columns):
            return []
        return self.hear(layout.read(labels.features), labels.values)

    def hear(self, frames: Frames, labels: NDArray[np.uint8]) -> list[Activations | Word]:
        lexicon, start = self._lexicon, self._track.next_sample / RATE
        if not lexicon.tags or not len(frames):
            return []
        gains = self._track.push(frames, explained_by(self._codebook, frames.sounds, labels))
        np.maximum(self._peaks, gains.max(axis=0, initial=-np.inf), out=self._peaks)
        values = np.zeros((len(frames), len(lexicon.tags)), np.float32)
        values[len(frames) - len(gains) :] = lexicon.by_tag(np.maximum(gains, 0))
        table = Activations(self._start.id, start, self._preset.frame_samples / RATE, lexicon.tags, values)
        return [table, *self._decide(ended=False)]

    def judge(self, ended: bool) -> list[Judged]:
        """The words of the best path that are still open."""
        path, sound, judged = self._search.path(closed=ended), self._track.passage(ended), []
        for at, place in enumerate(path):
            if self._lexicon.classes[place.concept]:
                is_open = ended or place.end > self._search.now - FAR
            else:
                is_open = place.end > self._final and place.start >= self._final - SLACK
            if is_open:
                judged.append(self._court.judge(path, at, sound))
        return judged

    def _words(self, word: Judged, state: Literal["added", "revoked", "committed"]) -> list[Word]:
        concept, confidence = self._lexicon.concepts[word.concept], self._calibration.confidence(word.odds, word.judge)
        if concept.slot:  # its odds are those that the slot is filled here, with any value
            confidence /= sum(math.exp(odds) for _, odds in word.rivals)
        start, end = self._track.seconds(*word.span)
        first = Word(self._start.id, word.id or 0, "", start, end, confidence, state, command=word.command)
        return [replace(first, id=first.id + n, tag=tag) for n, tag in enumerate(concept.tags)]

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
        waiting = [word for word in waiting if not any(map(word.overlaps, judged))]
        messages = self._announce(self._assembly.reported(waiting + judged))
        # A doubtful word stays open, as what follows may bear it out; but words are closed in order.
        plain = [word for word in judged if ended or not concepts[word.concept].slot]
        due = (w.place.end for w in plain if ended or w.place.end <= now - FAR or (w.settled and w in self._added))
        self._final = max([self._final, *due])
        return messages + [message for word in plain if word.place.end <= self._final for message in self._close(word)]

    def _close(self, word: Judged) -> list[Word]:
        won = word in self._added
        odds = word.odds if won else min(word.odds, word.witness, 0.0)
        # A rival would have been as likely but for the word's lead, and has no more than the chance that is left.
        rivals = [replace(word, concept=r.concept, odds=min(odds, 0.0) + behind) for r, behind in word.rivals[1:]]
        for one in (replace(word, odds=odds), *rivals):
            self._odds[one.concept] = max(one.odds, self._odds.get(one.concept, -math.inf))
            if one.odds > PLAUSIBLE and not any(self._lexicon.concepts[w.concept].decoy for w in (word, one)):
                self._near_misses += self._words(replace(one, id=None), "revoked")
        if not won:
            return []
        self._added.remove(word)
        self._assembly.told.append(word)
        self._committed += (words := self._words(word, "committed"))
        return words

    def finish(self, end: Utterance) -> list[Word | Heard]:
        messages, heard = self.close(end)
        heard = self._assembly.with_remainder(heard)
        self.unfinished = not heard.complete
        return [*messages, heard]

    def close(self, end: Utterance) -> tuple[list[Word], Heard]:
        """The last words, and all that was heard, without a look at the speech beside them."""
        messages = self._decide(ended=True)
        odds = np.asarray(UNFOUND + np.tanh(self._peaks / 16), np.float32)
        odds[list(self._odds)] = np.maximum(list(self._odds.values()), odds[list(self._odds)])
        scores = dict(zip(self._lexicon.tags, self._lexicon.by_tag(odds).tolist(), strict=True))
        words, latest = [], 0
        for word in sorted(self._committed, key=lambda word: word.start):  # a plain word joins the command before it
            words.append(replace(word, command=(latest := max(latest, word.command))))
        misses = {word.tag: replace(word, id=0) for word in sorted(self._near_misses, key=lambda word: word.confidence)}
        others = sorted((m for m in misses.values() if all(m.tag != w.tag for w in words)), key=lambda w: -w.confidence)
        return messages, Heard(end.id, end.end_sample, end.voiced, words, others[:CANDIDATES], scores)

    def abandon(self) -> list[Word]:
        """The audio broke off."""
        added, self._added = self._added, []
        return [message for word in added for message in self._words(word, "revoked")]
