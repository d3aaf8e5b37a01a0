"""From the sayings of a word to its concept: they are lined up, and what is heard at each lag is counted (D2.2 2.5)."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.timbre import timbre_of
from acorns.agent.learning.examples import Taught
from acorns.agent.matrices.concept import TUNE, Concept, Saying, tune_of
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.frames import unit
from acorns.protocols.speech import Floats

MOST_COUNTED = 100  # of a word's sayings: the latest
VOICES = 10  # and of those, the ones whose pitch and timbre are kept
LEFT_OVER = 10  # frames: less speech than this beside a word is not another word


class Sounds(dict[int, Floats]):
    """The speech of each episode, unpacked when it is first wanted."""

    def __init__(self, examples: Mapping[int, Taught]) -> None:
        self.examples = examples

    def __missing__(self, episode: int) -> Floats:
        return self.setdefault(episode, self.examples[episode].sounds)


def _sum(stretches: Sequence[Floats], paths: Iterable[NDArray[np.int64]]) -> Floats:
    return np.asarray(sum(stretch[path] for stretch, path in zip(stretches, paths, strict=True)))


def lined_up(stretches: Sequence[Floats]) -> NDArray[np.int64]:
    """For each stretch, its frame at each lag of their common matrix."""
    lags = sorted(map(len, stretches))[len(stretches) // 2]
    paths = [np.arange(lags) * (2 * len(stretch) - 1) // (2 * lags - 1) for stretch in stretches]
    if len(stretches) == 1:
        return np.array(paths)
    matrix = next(stretch for stretch in stretches if len(stretch) == lags)
    for turn in range(2):
        if turn or len(stretches) > 4:  # enough for an even pace to show what they share
            matrix = unit(_sum(stretches, paths))
        paths = [align(matrix, stretch)[1] for stretch in stretches]
    return np.array(paths)


def concept_of(tags: tuple[str, ...], sayings: Sequence[Saying], sounds: Sounds) -> Concept:
    sayings = sorted(sayings)
    latest = sayings[-MOST_COUNTED:]
    stretches = [sounds[episode][start:end] for episode, start, end in latest]
    counts = _sum(stretches, lined_up(stretches))
    matrix = unit(counts).astype(np.float16).astype(np.float32)  # as it will be saved
    voices = [sounds.examples[episode].said(start, end) for episode, start, end in latest[-VOICES:]]
    tunes = [tune for frames in voices if np.isfinite((tune := tune_of(frames.pitch))[0])]
    inside = [len(sounds[n]) - (end - start) > max(LEFT_OVER, end - start) for n, start, end in latest]
    agreement = (np.vecdot(counts, counts).mean() - len(latest)) / max(1, len(latest) * (len(latest) - 1))
    return Concept(
        tags,
        matrix,
        np.mean(tunes, axis=0) if tunes else np.full(TUNE, np.nan, np.float32),
        np.array([timbre_of(frames.timbre, frames.levels_db) for frames in voices]),
        tuple(sayings),
        float(agreement) if len(latest) > 1 else 0.0,
        2 * sum(inside) > len(inside),
    )
