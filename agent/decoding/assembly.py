"""Puts the words of one utterance together as commands, and says what is left beside them."""

import math
from dataclasses import replace
from itertools import compress, groupby

from acorns.agent.decoding.calibration import Calibration, linear
from acorns.agent.decoding.grammar import CHAINED
from acorns.agent.decoding.judging import SLACK, Judged
from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.remainder import beside_commands, beside_words, misfits
from acorns.agent.decoding.track import Track
from acorns.agent.decoding.usage import Usage
from acorns.protocols.speech import Heard


class Assembly:
    def __init__(self, lexicon: Lexicon, usage: Usage, calibration: Calibration, track: Track) -> None:
        self._lexicon, self._usage, self._calibration, self._track = lexicon, usage, calibration, track
        self.told: list[Judged] = []  # the words that were committed, also by an utterance that this one goes on from
        self._contradicted: list[Judged] = []

    def _is_told(self, word: Judged, told: list[Judged]) -> bool:
        concepts, within = self._lexicon.concepts, word.place.end <= self._track.carried + SLACK
        return any(
            word.overlaps(w) and (within or concepts[w.concept].slot == concepts[word.concept].slot) for w in told
        )

    def reported(self, judged: list[Judged]) -> list[Judged]:
        """Those above the bar, each with the number of its command. A slot takes one value in a command."""
        concepts = self._lexicon.concepts
        sure = [word for word in judged if word.odds > 0 and not concepts[word.concept].decoy]
        told = [word for word in self.told if word.is_value]
        values = told + [word for word in sure if word.is_value and not self._is_told(word, told)]
        values.sort(key=lambda word: word.span)
        odds = [math.inf if word in told else word.odds for word in values]
        parts = self._lexicon.shapes.split([concepts[word.concept] for word in values], odds) if values else []
        surest = max(parts, key=lambda part: sum(values[n].witness for n in part), default=None)
        # A further command is a surprise, which its words must outweigh.
        witness = [math.inf if word in told else word.witness for word in values]
        parts = [part for part in parts if part is surest or sum(witness[n] for n in part) > CHAINED]
        commands = [[values[n] for n in part] for part in parts if max(values[n].witness for n in part) > 0]
        kept = {n for part in parts for n in part}
        self._contradicted = [word for n, word in enumerate(values) if n not in kept and word.witness > 0]
        for number, command in enumerate(commands):
            for word in command:
                word.command = number
        return [word for word in sure if not word.is_value or any(word in command for command in commands)]

    def with_remainder(self, heard: Heard) -> Heard:
        lexicon, frames, own = self._lexicon, self._track.passage(True).frames, self._track.carried
        told = sorted(self.told, key=lambda word: word.span)
        values, plain = [w for w in told if w.is_value], [w.span for w in told if not w.is_value]
        if commands := [list(words) for _, words in groupby(values, lambda word: word.command)]:
            spans = [[word.span for word in command] for command in commands]
            novel, doubtful, final = beside_commands(self._usage, self._calibration, frames, spans, plain)
            unfit = linear(self._calibration.misfit, misfits([word.match for word in values])) > 0
            # A pause within a word changes its sounds on both sides.
            unfit &= [not (own and word.place.start - SLACK < own < word.place.end + SLACK) for word in values]
            suspect = [word.span for word in (*self._contradicted, *compress(values, unfit))]
            novel, doubtful = novel + suspect, doubtful or bool(suspect)
            whole = lexicon.shapes.is_whole(lexicon.concepts[word.concept] for word in commands[-1])
            heard = replace(heard, doubtful=doubtful, complete=(final and whole) or told[-1] is not values[-1])
        else:
            novel = beside_words(frames, plain)
            heard = replace(heard, complete=bool(plain) or not lexicon.classes.any())  # a command may open with no word
        return replace(heard, unexplained=[self._track.seconds(max(a, own), b) for a, b in sorted(novel) if b > own])
