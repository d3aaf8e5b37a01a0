"""What a sleep learns from: episodes, their replays and background, laid out so that all can be searched at once."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.timbre import TIMBRE
from acorns.agent.learning.examples import Replayed, Sense, Taught, average
from acorns.agent.matrices.concept import AFTER, BEFORE, Concept, activations, smoothed, stacked, unit
from acorns.agent.numeric.alignment import align
from acorns.agent.numeric.cores import in_parallel
from acorns.protocols.speech import Floats

_PIECE = 42  # frames of background that compete for one impostor
_CACHED = 2048  # frames that stay in the processor's cache


@dataclass(frozen=True)
class _Take:
    """An episode, one of its replays, or a piece of background."""

    example: Taught | None
    speed: float
    guise: str
    offset: int
    frames: Floats


def _in_pieces(sounds: Sequence[Floats]) -> list[Replayed]:
    return [Replayed(piece) for sound in sounds for piece in np.array_split(sound, 1 + len(sound) // _PIECE)]


class Corpus:
    """All takes end to end, with silence between them."""

    def __init__(
        self,
        examples: Sequence[Taught],
        background: Sequence[Floats],
        replays: Mapping[Taught, Sequence[Replayed]] | None = None,
        metric: Floats | None = None,
        foils: Sequence[Floats] = (),
    ) -> None:
        """`foils` count as background, and have been through the metric already."""
        self._hidden: Collection[Taught] = ()
        sources: list[tuple[Taught | None, Replayed, Floats | None]] = []
        for example in examples:
            takes = [Replayed(example.features), *(replays or {}).get(example, ())]
            sources += [(example, t._replace(features=t.features[:, 1:-TIMBRE]), metric) for t in takes]
        sources += [(None, piece, metric) for piece in _in_pieces(background)]
        sources += [(None, piece, None) for piece in _in_pieces(foils)]
        sources = [source for source in sources if len(source[1].features)]
        self.width = sources[0][1].features.shape[1]
        self._offsets = np.cumsum([0] + [len(take.features) + BEFORE for _, take, _ in sources])
        self._frames = np.zeros((self._offsets[-1] + BEFORE + AFTER, self.width), np.float32)
        self.takes: list[_Take] = []
        self._of: dict[Taught | None, list[int]] = {}
        for (owner, (sounds, speed, guise), through), offset in zip(sources, self._offsets.tolist(), strict=False):
            place = self._frames[offset + BEFORE :][: len(sounds)]
            place[:] = unit(sounds if through is None else sounds @ through)
            self._of.setdefault(owner, []).append(len(self.takes))
            self.takes.append(_Take(owner, speed, guise, offset, place))

    def without(self, hidden: Collection[Taught]) -> "Corpus":
        """The same corpus, in which these episodes offer no impostors."""
        corpus = copy(self)
        corpus._hidden = hidden
        return corpus

    def activations(self, concepts: Sequence[Concept]) -> Floats:
        """Concept by frame."""
        matrices, biases = stacked(concepts, self.width)

        def piece(at: int) -> Floats:
            return activations(smoothed(self._frames[at : at + _CACHED + BEFORE + AFTER]), matrices, biases).T

        return np.hstack(list(in_parallel(partial(piece, at) for at in range(0, self._offsets[-1], _CACHED))))

    def lagged(self, places: Sequence[tuple[int, int]], lags: NDArray[np.int64]) -> Floats:
        """Place, lag, value: the smoothed frames, which are too many to keep."""
        rows = BEFORE + np.array([self.takes[take].offset + frame for take, frame in places])[:, None] + lags
        total: Floats = self._frames[rows]
        total += self._frames[rows - 1]
        total += self._frames[rows + 1]
        total /= 3
        return total

    def lined_up(self, sense: Sense, most: int) -> tuple[Floats, list[tuple[int, NDArray[np.int64]]]]:
        """A word's template; and for a sample of its sayings, the take and its frame for each of the template's."""
        template = average([self.takes[self._of[e][0]].frames[start:end] for e, (start, end) in sense.spans.items()])
        ends = [(take, end) for example, (_, end) in sense.spans.items() for take in self._of[example]]
        sayings = []
        for take, end in (ends[n] for n in np.random.default_rng(0).permutation(len(ends))[:most]):
            frames = self.takes[take].frames
            last = max(1, min(round(end / self.takes[take].speed), len(frames)))
            sayings.append((take, align(template, frames, last - 3, last + 1)[1]))
        return template, sayings

    def recording(self, take: int) -> Taught | None:
        """The take's episode, unless it is a replay."""
        example = self.takes[take].example
        return example if self._of[example][0] == take else None

    def lacking(self, tag: str, around: Collection[str]) -> NDArray[np.bool_]:
        """The takes known to hold neither the word nor a longer one that it is part of."""
        owners = {e for e in self._of if e is None or (e.denies(tag) and e.tags.isdisjoint(around))} - {*self._hidden}
        return np.array([take.example in owners for take in self.takes])

    def peaks(self, activation: Floats, allowed: NDArray[np.bool_], count: int) -> list[tuple[int, int]]:
        """The best frame of each of the `count` most active takes."""
        heights = np.where(allowed, np.maximum.reduceat(activation, self._offsets[:-1]), -np.inf)
        best = np.argsort(-heights, kind="stable")[: min(count, allowed.sum())].tolist()
        return [(n, int(activation[self.takes[n].offset :][: len(self.takes[n].frames)].argmax())) for n in best]
