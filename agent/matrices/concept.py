"""A concept: what the agent knows about one way of saying a tag."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.matrices.odds import Odds
from acorns.agent.numeric.alignment import align, likeness, pooled
from acorns.agent.parts.frames import Span
from acorns.protocols.speech import Floats

LAGS = np.arange(-8, 2) * 3 - 1
"""In frames, from the end of the word: eq. 2.9 looks back over the word, and one lag forward."""
BEFORE, AFTER = 1 - int(LAGS[0]), 1 + int(LAGS[-1])  # the frames that one activation needs around it
SLACK = 3  # how far from the peak of the activation the word may end
NESTED = 0.68  # the similarity from which one word counts as part of another
EXTRA = 5  # frames that a word must have beyond a part
CONTEXT = 0.7  # the weight of what surrounds a word that was taught inside sentences


class Match(NamedTuple):
    odds: float  # logarithm
    start: int
    end: int
    similarity: float
    parts: Floats
    fit: Floats  # the similarity at each frame of the template
    path: NDArray[np.int64]  # and the frame of the speech there


@dataclass(frozen=True)
class Concept:
    """The Concept Matrices propose where the word ends; the template and its classifier check the proposal."""

    tag: str
    episodes: frozenset[int]
    inside: bool  # taught inside sentences
    template: Floats  # frame, value
    guises: tuple[Floats, ...]  # the template as it sounds clipped, in a small room, in a hall, and in mid-sentence
    matrix: Floats  # lag, value: P(label | lag) in a stream is that stream's values times the label's centroid
    matrix_bias: float
    check: Floats  # part, value
    check_bias: float
    timbres: Floats  # saying, value
    contour: Floats  # frame, value: the teachers' timbre along the template
    spans: Mapping[int, Span]  # where its episodes say it, as far as is known
    companions: frozenset[str] = frozenset()  # tags that name the same stretch of speech, and so do not compete
    agreement: float = 0.0  # the similarity of each saying to the others; 0 if there is only one

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.template.mean(axis=0))

    @cached_property
    def _templates(self) -> Floats:
        return np.stack([self.template, *self.guises])

    def match(self, frames: Floats, at: int, odds: Odds) -> Match:
        similarity, path = align(self.template, frames, at - SLACK, at + SLACK)
        parts = pooled(frames, path, len(self.check) - 2)
        # The worst third counts too: half a phrase is not the phrase.
        best, fit = likeness(self._templates, frames, path, odds.worst)
        best -= (1 - odds.worst) * (float(fit.sum()) / len(fit) - similarity)  # the cost of warping
        total = odds.check * (float(np.vdot(self.check, parts)) + self.check_bias) + odds.similarity * (best - odds.par)
        # Until it has slept, a word has had no replays, and its examples count for less.
        total += odds.prior(len(self.episodes) if self.guises else min(len(self.episodes), 1.8), len(self.template))
        return Match(total, int(path[0]), int(path[-1]) + 1, similarity, parts, fit, path)


def unit(frames: Floats) -> Floats:
    """Each row at length 1."""
    return np.asarray(frames / (np.sqrt(np.einsum("...i,...i", frames, frames))[..., None] + 1e-9), np.float32)


def smoothed(frames: Floats) -> Floats:
    """Each frame averaged with its neighbours."""
    total = frames.copy()
    total[1:] += frames[:-1]
    total[:-1] += frames[1:]
    total /= 3
    return total


def padded(frames: Floats) -> Floats:
    """An utterance as `activations` takes it."""
    return smoothed(np.pad(frames, ((BEFORE, AFTER), (0, 0))))


def activations(smooth: Floats, matrices: Floats, biases: Floats) -> Floats:
    """Eq. 2.10 with tied matrices, for each frame of `smooth` that has BEFORE frames before it and AFTER after it.

    `matrices` is lag, value, concept. Summing the streams' table rows is the same as one product with the centroids.
    """
    count = len(smooth) - BEFORE - AFTER
    total = np.tile(biases, (count, 1))
    for lag, matrix in zip(LAGS, matrices, strict=True):
        if matrix.any():
            total += smooth[BEFORE + lag :][:count] @ matrix
    return total


def stacked(concepts: Sequence[Concept], width: int) -> tuple[Floats, Floats]:
    """The matrices and biases as `activations` takes them, contiguous over concepts."""
    matrices = np.zeros((len(LAGS), width, len(concepts)), np.float32)
    for column, concept in enumerate(concepts):
        matrices[..., column] = concept.matrix
    return matrices, np.array([concept.matrix_bias for concept in concepts], np.float32)


def _place_in(long: Floats, short: Floats) -> Span | None:
    """The frames of a long template that come before a short one in it, and after; None if that is no part of it."""
    if len(short) < 8 or len(long) < len(short) + 4:
        return None
    similarity, path = align(short, long, 0, len(long))
    before, after = int(path[0]), len(long) - 1 - int(path[-1])
    return (before, after) if similarity > NESTED and before + after >= EXTRA else None


class Nesting:
    """Which words lie inside longer ones, as "milk" does in "soy milk"."""

    def __init__(self, concepts: Sequence[Concept]) -> None:
        self._concepts = concepts
        self._means = unit(np.array([concept.mean for concept in concepts])) if concepts else np.zeros((0, 0))
        self._found: dict[int, dict[str, Span]] = {}

    def nearest(self, index: int) -> list[int]:
        """The dozen words whose sounds are most like this one's, in any order of time."""
        return [int(n) for n in np.argsort(-(self._means @ self._means[index]))[:12]]

    def around(self, index: int) -> dict[str, Span]:
        """The longer words that hold this one, each with its frames before and after it."""
        if index not in self._found:
            part, found = self._concepts[index], {}
            for whole in (self._concepts[other] for other in self.nearest(index)):
                if whole.tag != part.tag and (place := _place_in(whole.template, part.template)):
                    found[whole.tag] = place
            self._found[index] = found
        return self._found[index]


_UNEVEN = "episodes", "templates", "checks", "timbres", "contours", "spans"


def _uneven(c: Concept) -> tuple[NDArray[Any], ...]:
    """The arrays whose lengths differ from concept to concept. They are saved end to end."""
    spans = np.array([(episode, *span) for episode, span in c.spans.items()])
    return np.array(sorted(c.episodes)), np.concatenate([c.template, *c.guises]), c.check, c.timbres, c.contour, spans


def to_arrays(concepts: Sequence[Concept]) -> dict[str, NDArray[Any]]:
    if not concepts:
        return {"tags": np.array([], str)}
    uneven = [_uneven(concept) for concept in concepts]
    return {
        "tags": np.array([c.tag for c in concepts]),
        "companions": np.array([" ".join(sorted(c.companions)) for c in concepts]),
        "numbers": np.array([(c.inside, len(c.guises), c.matrix_bias, c.check_bias, c.agreement) for c in concepts]),
        "matrices": np.stack([c.matrix for c in concepts]),
        "sizes": np.array([[len(piece) for piece in pieces] for pieces in uneven]),
        **{name: np.concatenate(pieces) for name, pieces in zip(_UNEVEN, zip(*uneven, strict=True), strict=True)},
    }


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Iterator[Concept]:
    if not len(arrays["tags"]):
        return
    cuts = arrays["sizes"].cumsum(axis=0)[:-1].T
    pieces = [np.split(arrays[name], at) for name, at in zip(_UNEVEN, cuts, strict=True)]
    columns = arrays["tags"].tolist(), arrays["companions"].tolist(), arrays["numbers"].tolist(), arrays["matrices"]
    for tag, companions, numbers, matrix, episodes, templates, check, timbres, contour, places in zip(
        *columns, *pieces, strict=True
    ):
        inside, count, bias, check_bias, agreement = numbers
        template, *guises = np.split(templates, 1 + int(count))
        yield Concept(
            tag=tag,
            episodes=frozenset(episodes.tolist()),
            inside=bool(inside),
            template=template,
            guises=tuple(guises),
            matrix=matrix,
            matrix_bias=bias,
            check=check,
            check_bias=check_bias,
            timbres=timbres,
            contour=contour,
            spans={episode: (start, end) for episode, start, end in places.tolist()},
            companions=frozenset(companions.split()),
            agreement=agreement,
        )
