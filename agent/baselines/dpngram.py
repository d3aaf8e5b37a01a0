"""The learner of `dpngram` (D2.2 2.2): exemplars that keyword discovery found, matched by their quality scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.baselines.following import Follower, Hearing, Spots
from acorns.agent.baselines.keywords import PAR, Exemplar, KeywordSearch, cosines, joined
from acorns.agent.baselines.remembering import Remembered, Remembering, concepts_of
from acorns.agent.local_alignment import Scores, quality_scores
from acorns.agent.parts.frames import unit
from acorns.protocols.speech import Floats

MOST_EXEMPLARS = 16  # of a class that are matched: the report's unbounded list could not keep up with live speech
LEAST_GAIN, SHORT = 0.33, 1.0  # a word needs this log quality for each frame of its exemplar, and this much more


@dataclass(frozen=True)
class Exemplars:
    found: NDArray[np.float64]  # lesson, start, end and quality of all that was discovered
    meanings: NDArray[np.str_]  # of those
    concepts: NDArray[np.str_]
    frames: Floats  # of the exemplars that are matched, joined
    blanks: NDArray[np.int64]
    owners: NDArray[np.int64]  # the concept of each


class _Follower(Follower):
    def __init__(self, exemplars: Exemplars, hearing: Hearing) -> None:
        super().__init__(hearing, exemplars.concepts.tolist())
        self._exemplars = exemplars
        lengths = np.diff(exemplars.blanks, append=len(exemplars.frames))
        self._needed = np.repeat(LEAST_GAIN * (lengths - 1) + SHORT, lengths)  # by column
        self._firsts = exemplars.blanks[np.searchsorted(exemplars.owners, np.arange(len(self.concepts)))]
        self._owners = np.repeat(exemplars.owners, lengths)
        self._best = np.full(len(self.concepts), -50.0)
        self._before: Scores | None = None

    def spot(self, first: int, end: int) -> Spots:
        known = self._exemplars
        heard = unit(self.frames[first:end, : known.frames.shape[1]])
        quality, _, origins = self._before = quality_scores(
            cosines(heard, known.frames, known.blanks), PAR, self._before
        )
        activations = np.maximum.reduceat(quality, self._firsts, axis=1)
        odds = quality.max(axis=0) - self._needed
        best = np.maximum.reduceat(odds, self._firsts)
        self._best = np.maximum(self._best, best)
        tops = np.flatnonzero(odds == best[self._owners])
        columns = tops[np.searchsorted(tops, self._firsts)]
        rows = quality[:, columns].argmax(axis=0)
        starts = first + origins[rows, columns] // quality.shape[1]
        return Spots(activations, activations.max(axis=0), best, starts, first + rows + 1)

    def conclude(self) -> NDArray[Any]:
        """The highest quality, less what its exemplar's length should give: or parts of long words would win."""
        return self._best


class DpNgramLearner(Remembering[Exemplars]):
    knowledge_type = Exemplars

    def _discovered(self, discovery: KeywordSearch, old: Exemplars | None, first_new: int) -> Exemplars:
        discovery.go_on(first_new)
        concepts = concepts_of(discovery.lessons)
        pieces: dict[str, list[Floats]] = {}
        if old is not None:
            for owner, piece in zip(old.owners, np.split(old.frames, old.blanks[1:]), strict=True):
                pieces.setdefault(str(old.concepts[owner]), []).append(piece[1:])
        most = 1 if self.recipe.exemplars == "centroid" else MOST_EXEMPLARS
        for tag, exemplars in discovery.classes(concepts_of(discovery.lessons[first_new:])).items():
            pieces[tag] = [discovery.frames(exemplar) for exemplar in exemplars[:most]]
        found = [exemplar for kept in discovery.found.values() for exemplar in kept]
        return Exemplars(
            np.array([(e.lesson, e.start, e.end, e.quality) for e in found]),
            np.array([" ".join(sorted(exemplar.tags)) for exemplar in found]),
            np.array(concepts),
            *joined([piece for tag in concepts for piece in pieces[tag]]),
            np.repeat(np.arange(len(concepts)), [len(pieces[tag]) for tag in concepts]),
        )

    def fit(self, lessons: Sequence[Remembered]) -> Exemplars:
        return self._discovered(KeywordSearch(lessons, self.recipe.window), None, 0)

    def extended(self, knowledge: Exemplars, lessons: Sequence[Remembered], first_new: int) -> Exemplars:
        discovery = KeywordSearch(lessons, self.recipe.window)
        for (lesson, start, end, quality), tags in zip(knowledge.found, knowledge.meanings.tolist(), strict=True):
            exemplar = Exemplar(int(lesson), int(start), int(end), float(quality), frozenset(tags.split()))
            discovery.found.setdefault(exemplar.lesson, []).append(exemplar)
        return self._discovered(discovery, knowledge, first_new)

    def follower(self, knowledge: Exemplars, hearing: Hearing) -> Follower:
        return _Follower(knowledge, hearing)
