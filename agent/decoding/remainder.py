"""What an utterance holds beside its words: speech that nothing explains, and signs that more is to come."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.calibration import Calibration, linear
from acorns.agent.decoding.evidence import FAR, LOUD_DB, NEAR, Match
from acorns.agent.decoding.usage import WINDOW, Usage
from acorns.agent.parts.frames import Frames, Span
from acorns.protocols.speech import Floats


class Beside(NamedTuple):
    unexplained: list[Span]
    doubtful: bool
    final: bool  # it ends as commands do


def _covered(spans: Sequence[Span], frames: int) -> NDArray[np.bool_]:
    covered = np.zeros(frames, bool)
    for start, end in spans:
        covered[start:end] = True
    return covered


def _spans(at: NDArray[np.int64]) -> list[Span]:
    """Runs of these frames, which only a pause of a syllable's length parts."""
    runs = np.split(at, np.flatnonzero(np.diff(at) > NEAR) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def loud(frames: Frames, words: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Speech that is about as loud as the words, and so is not a television's."""
    peak = frames.levels_db[words].max() if words.any() else -np.inf
    return np.asarray((frames.speech > 0.5) & (frames.levels_db > peak - LOUD_DB))


def beside_words(frames: Frames, words: Sequence[Span]) -> list[Span]:
    """Plain words are spotted in any sentence, so the rest of it is unexplained but casts no doubt on them."""
    covered = _covered(words, len(frames))
    return [(a, b) for a, b in _spans(np.flatnonzero(loud(frames, covered) & ~covered)) if b - a >= WINDOW]


def measured(usage: Usage, frames: Frames, values: Sequence[Span]) -> tuple[NDArray[np.int64], Floats, float]:
    """The loud frames within a second of these words, the measures of each, and the finality of that speech."""
    covered = _covered(values, len(frames))
    near = _covered([(max(0, start - FAR), end + FAR) for start, end in values], len(frames))
    spoken = np.flatnonzero(near & (frames.speech >= frames.speech[covered].max().clip(max=0.5)))
    own, sounds = loud(frames, covered)[spoken], frames.sounds[spoken]
    last = np.flatnonzero(own | covered[spoken])[-1] + 1  # a television may go on after it
    finality = max(usage.finality(sounds[:end]) for end in {len(sounds), int(last)})
    return spoken[own], usage.measures(sounds, covered[spoken])[own], finality


def misfits(values: Sequence[Match]) -> Floats:
    """For each value of an utterance: how it matches beside what is usual for it, and at its worst; and how its best
    companion does, which shows what this voice and this room allow."""
    own = np.array([(m.likeness, m.worst, m.agreement or m.usual_agreement) for m in values], np.float32)
    others = [np.delete(own, n, axis=0) if len(own) > 1 else own for n in range(len(own))]
    return np.column_stack([own, [rest[rest[:, 0].argmax()] for rest in others]])


def beside_commands(
    usage: Usage, calibration: Calibration, frames: Frames, commands: Sequence[Sequence[Span]], plain: Sequence[Span]
) -> Beside:
    """What the lessons' sentences also say is explained. Other speech casts doubt, unless it is an aside: one word,
    such as a name, before, after or between commands."""
    at, measures, finality = measured(usage, frames, [span for command in commands for span in command])
    named = _covered([(max(0, start - WINDOW), end + WINDOW) for start, end in plain], len(frames))
    novel = _spans(at[(linear(calibration.novelty, measures) > 0) & ~named[at]])
    # The window at a command's edge lies half outside it.
    within = _covered([(own[0][0] + WINDOW, own[-1][1] - WINDOW) for own in commands], len(frames))
    outside = (frames.speech > 0.5) & ~_covered([(own[0][0], own[-1][1]) for own in commands] + [*plain], len(frames))
    gaps = np.cumsum(within)  # one number for each stretch between commands
    strange = _covered(novel, len(frames))
    lengths = np.bincount(gaps[strange & outside])
    doubtful = (strange & within).any() or lengths.max(initial=0) > calibration.aside
    return Beside(novel, bool(doubtful), finality > calibration.finality)
