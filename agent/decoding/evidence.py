"""What is measured of a word that the search found. Nothing here weighs one measure against another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.search import Ending
from acorns.agent.hearing.timbre import timbre_of
from acorns.agent.matrices.concept import tune_of
from acorns.agent.matrices.contrast import pattern_of
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.frames import Frames
from acorns.protocols.speech import Floats

NEAR, FAR = 8, 40  # frames to each side of a word: a syllable, and a second
LOUD_DB = 12  # speech further under a word's peak is not its speaker's


class Passage(NamedTuple):
    """An utterance so far."""

    frames: Frames
    explained: Floats  # each frame's likeness to its centroid
    ended: bool


class Match(NamedTuple):
    """A word against its own stretch of sound."""

    likeness: float
    explained: float
    beginning: float  # the likeness of its first quarter
    ending: float
    worst: float  # and of its worst stretch of that length
    speech: float
    voiced: float
    gain: float  # these three as logarithms
    lags: float
    tempo: float
    sayings: float
    agreement: float  # of the word's own sayings, and of the brain's
    usual_agreement: float
    commonness: float
    inside: float
    strangeness: float  # of its voice, beside those that taught
    contrast: float  # with its rivals: by the ear, by its spectra, and as its own sayings have it
    spectral_contrast: float
    usual_contrast: float


class Setting(NamedTuple):
    """A word among its rivals and neighbours."""

    lead: float  # over its best rival
    heard_after: float  # the share of NEAR frames after it that have come, and of FAR
    heard_long_after: float
    speech_before: float  # within NEAR frames, and FAR
    speech_after: float
    talk_before: float
    talk_after: float
    loud_before: float  # the same, of speech about as loud as the word
    loud_after: float
    loud_talk: float
    word_before: float  # what other words gain within NEAR frames
    word_after: float
    company: float  # and in all the utterance: for each frame of speech, and as a logarithm of the total
    much_company: float
    slotted: float
    expected: float  # the grammar's log odds for a word of its class here
    amid_talk: float
    quiet: float  # how far the word lies above the sound around it, from 0 for not at all to 1 for 40 dB
    fainter: float  # and a slot's value under the loudest speech, likewise


MEASURES = Match._fields + Setting._fields


class Aligned(NamedTuple):
    """A word's speech, lined up with its matrix."""

    spoken: NDArray[np.int64]  # its frames
    path: NDArray[np.int64]  # which of those lies at each lag
    along: Floats  # and its likeness there
    contrast: tuple[float, float]


def aligned(lexicon: Lexicon, word: Ending, frames: Frames) -> Aligned:
    speech = frames.speech[word.start : word.end]
    spoken = word.start + np.flatnonzero(speech >= min(0.5, float(speech.max())))
    along, path = align(lexicon.concepts[word.concept].matrix, frames.sounds[spoken])
    return Aligned(spoken, path, along, lexicon.contrasts[word.concept].of(pattern_of(frames[spoken[path]])))


def match_of(lexicon: Lexicon, word: Ending, lined: Aligned, sound: Passage) -> Match:
    concept, span = lexicon.concepts[word.concept], slice(word.start, word.end)
    speech, (spoken, path, along, contrast) = sound.frames.speech[span], lined
    lags, quarter = len(along), max(1, len(along) // 4)
    quarters = np.convolve(along, np.full(quarter, 1 / quarter), "valid").tolist()
    said = sound.frames[spoken]
    return Match(
        float(along.sum()) / lags,
        float(sound.explained[spoken[path]].sum()) / lags,
        quarters[0],
        quarters[-1],
        min(quarters),
        float(speech.sum()) / len(speech),
        np.count_nonzero(sound.frames.pitch[span]) / len(speech),
        math.log1p(max(0.0, word.gain)),
        math.log(lags),
        math.log(len(spoken) / lags),
        math.log(min(len(concept.sayings), 16)),
        concept.agreement,
        lexicon.agreement,
        lexicon.contrasts[word.concept].commonness,
        concept.inside,
        lexicon.teachers.strangeness(timbre_of(said.timbre, said.levels_db)),
        *contrast,
        lexicon.contrasts[word.concept].usual,
    )


def discord(lexicon: Lexicon, words: Sequence[Ending], sound: Passage) -> list[tuple[float, float]]:
    """For each word: how much further its pitch contour lies from what was heard than the first's does; and how alike
    their matrices are, since pitch tells words apart only where little else does."""
    concepts = [lexicon.concepts[word.concept] for word in words]
    if len(words) == 1 or concepts[0].in_sentences:  # there, pitch is mostly the sentence's
        return [(0.0, 0.0)] * len(words)
    tunes = np.array([tune_of(sound.frames.pitch[words[0].start : words[0].end]), *(c.tune for c in concepts)])
    shapes = tunes / np.sqrt(np.square(tunes).mean(axis=1, keepdims=True) + 1)  # people differ in their range
    apart = np.abs(shapes[1:] - shapes[0]).mean(axis=1)
    alike = [1.0, *(float(align(other.matrix, concepts[0].matrix)[0].mean()) for other in concepts[1:])]
    return list(zip(np.nan_to_num(apart - apart[0]).tolist(), alike, strict=True))


def setting_of(
    lexicon: Lexicon, path: Sequence[Ending], at: int, lead: float, sound: Passage, amid_talk: bool
) -> Setting:
    """Of the word at this place in the path."""
    word, now = path[at], len(sound.frames.speech)
    gains = np.zeros(now, np.float32)
    for other in (*path[:at], *path[at + 1 :]):
        gains[other.start : other.end] = max(0.0, other.gain) / (other.end - other.start)
    # 1 for speech as loud as the word's loudest, and 0 for speech LOUD_DB under that.
    levels = sound.frames.levels_db - sound.frames.levels_db[word.start : word.end].max()
    loud = sound.frames.speech * (levels / LOUD_DB + 1).clip(0, 1)
    around = np.sort(np.concatenate([levels[max(0, word.start - NEAR) : word.start], levels[word.end :][:NEAR], [-40]]))
    sums = np.zeros((now + 1, 3), np.float32)
    np.cumsum(np.stack([sound.frames.speech, loud, gains], axis=1), axis=0, out=sums[1:])
    edges = [max(0, word.start - FAR), max(0, word.start - NEAR), word.start, word.end, word.end + NEAR, word.end + FAR]
    far_before, near_before, start, end, near_after, far_after = sums[np.minimum(edges, now)]
    before, after = ((start - near_before) / NEAR).tolist(), ((near_after - end) / NEAR).tolist()
    long_before, long_after = ((start - far_before) / FAR).tolist(), ((far_after - end) / FAR).tolist()
    others_speech, _, others_gain = (sums[-1] - end + start).tolist()
    classes = [0, *(int(lexicon.classes[other.concept]) for other in path), 0][at : at + 3]
    return Setting(
        math.log1p(lead),
        min(1.0, sound.ended + (now - word.end) / NEAR),
        min(1.0, sound.ended + (now - word.end) / FAR),
        before[0],
        after[0],
        long_before[0],
        long_after[0],
        before[1],
        after[1],
        long_before[1] + long_after[1],
        before[2],
        after[2],
        others_gain / (others_speech + NEAR),
        math.log1p(max(0.0, others_gain)) if classes[1] else 0.0,
        classes[1] > 0,
        lexicon.grammar.expects(*classes) if classes[1] else 0.0,
        amid_talk,
        min(1.0, -float(around[len(around) // 2]) / 40),
        float(levels[sound.frames.speech > 0.5].max(initial=0)) / 40 if classes[1] else 0.0,
    )
