"""Cuts a word free of its usual neighbours.

A few sayings of "mocha" may all go on with "with", which then seems a part of the word. But other sentences have
"with" where no tag lies, and they have no "mocha" there.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from acorns.agent.learning.examples import Sense, Taught, agreement, lined_up
from acorns.agent.learning.locating import grown
from acorns.agent.matrices.concept import Concept, unit
from acorns.protocols.speech import Floats

SENTENCES = 60  # whose untagged speech a word is compared with
COMMON = 0.8  # the quantile of those that counts: a sound that a fifth of them have is no word's own
TELLING = 0.27  # how much better an edge must match the word's other sayings than it does that speech
DULL = 0.75  # and at most this times the square of the word's best: dull ears find every sound everywhere
# A word whose best is this low, or of which only this share would be left, is often said untagged, and stays whole.
UNCLEAR, FRAGMENT = 0.1, 0.25


def _in_context(frames: Floats, at: NDArray[np.int64]) -> Floats:
    """These frames, each with one from just before it and one from just after."""
    return unit(frames[(at[:, None] + [-2, 0, 2]).clip(0, len(frames) - 1)].reshape(len(at), -1))


def _telling_rows(sayings: Floats, untagged: Sequence[Floats]) -> tuple[int, int]:
    """The stretch to keep of sayings that are lined up: saying, row, value."""
    own, mean = np.median(agreement(sayings), axis=0), unit(sayings.sum(axis=0))
    telling = own - np.quantile([(mean @ speech.T).max(axis=1) for speech in untagged], COMMON, axis=0)
    best = float(telling.max())
    first, last = grown(telling - min(TELLING, DULL * best**2), int(telling.argmax()))
    return (0, len(telling)) if best < UNCLEAR or last - first < FRAGMENT * len(telling) else (first, last)


def trim(senses: Sequence[Sense], kept: Sequence[Concept], metric: Floats) -> None:
    """Shorten the spans of the words that lie inside sentences. `kept` tells where the other words are."""
    inside = [sense for sense in senses if sense.inside]
    free = {example: np.ones(len(example.frames), bool) for sense in inside for example in sense.spans}
    by_id = {example.id: flags for example, flags in free.items()}
    for spans in [*({e.id: span for e, span in s.spans.items()} for s in senses), *(c.spans for c in kept)]:
        for episode in spans.keys() & by_id.keys():
            by_id[episode][slice(*spans[episode])] = False
    sentences = sorted((example for example in free if free[example].any()), key=lambda example: example.id)

    @cache
    def frames(example: Taught) -> Floats:
        return unit(example.frames @ metric)

    @cache
    def untagged(example: Taught) -> Floats:
        return _in_context(frames(example), np.flatnonzero(free[example]))

    for sense in inside:
        others = [untagged(e) for e in [e for e in sentences if e not in sense.spans][:SENTENCES]]
        if others and len(sense.spans) > 1:
            paths = dict(zip(sense.spans, lined_up([(frames(e), s) for e, s in sense.spans.items()]), strict=True))
            sayings = [_in_context(frames(example), paths[example]) for example in [*paths][:SENTENCES]]
            first, last = _telling_rows(np.stack(sayings), others)
            sense.spans = {example: (int(path[first]), int(path[last - 1]) + 1) for example, path in paths.items()}
