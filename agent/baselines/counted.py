"""The learner of `reports`: Concept Matrices on quantised speech, with a median filter and the best stretch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.baselines.following import Follower, Hearing, Spots
from acorns.agent.baselines.remembering import Remembered, Remembering
from acorns.agent.matrices import LAGS, ConceptMatrices
from acorns.agent.quantizer.quantisers import fit_centroids, labels_of
from acorns.protocols.speech import NOTHING, Codebook, Floats

MEDIAN = 15  # frames in the median filter
SHORTEST, LONGEST = 25, 80  # L_min and L_max, in frames
STANDS_OUT = 3.5  # the report has no threshold: a word must be this many deviations above the concepts' mean


@dataclass(frozen=True)
class Counts:
    """The lessons as labels. They are smaller than their matrices, which are counted again on loading."""

    centroids: Floats
    symbols: NDArray[np.int16]  # frame by stream
    weights: Floats  # of each frame
    lengths: NDArray[np.int64]
    meanings: NDArray[np.str_]
    stream_weights: Floats
    prune: Floats

    @cached_property
    def matrices(self) -> ConceptMatrices:
        cuts = self.lengths.cumsum()[:-1]
        symbols, weights = np.split(self.symbols, cuts), np.split(self.weights, cuts)
        lessons = [(labels, tags.split()) for labels, tags in zip(symbols, self.meanings.tolist(), strict=True)]
        # Eq. 2.8 is zero while there is one concept, so a background concept hears every lesson backwards.
        lessons += [(labels[::-1], [NOTHING]) for labels in symbols]
        weights += [frames[::-1] for frames in weights]
        matrices = ConceptMatrices(lessons, len(self.centroids), LAGS, self.stream_weights.tolist(), weights)
        matrices.prune(float(self.prune))
        return matrices


class _Follower(Follower):
    lookahead = LAGS[-1] + MEDIAN // 2

    def __init__(self, counts: Counts, hearing: Hearing) -> None:
        super().__init__(hearing, counts.matrices.concepts)
        self._counts = counts
        self._sums = np.zeros((1, len(self.concepts)), np.float32)  # of the filtered activations so far

    def spot(self, first: int, end: int) -> Spots:
        offset, counts = max(0, first - self.lookahead), self._counts
        symbols = labels_of(self.recipe, counts.centroids, self.frames[offset : end + self.lookahead])
        around = (np.arange(first, end)[:, None] - offset + np.arange(MEDIAN) - MEDIAN // 2).clip(0, len(symbols) - 1)
        raw = counts.matrices.activations(symbols, both_ways=True, only=slice(around[0, 0], around[-1, -1] + 1))
        values = np.sort(raw[around - around[0, 0]], axis=1)[:, MEDIAN // 2] / counts.stream_weights.sum()
        self._sums = np.concatenate([self._sums, self._sums[-1] + values.cumsum(axis=0)])

        ends = np.arange(first + 1, end + 1)[:, None]
        starts = np.maximum(0, ends - np.arange(SHORTEST, LONGEST + 1))
        totals = (self._sums[ends] - self._sums[starts]).reshape(starts.size, -1)
        places, best = totals.argmax(axis=0), totals.max(axis=0)
        start, stop = starts.ravel()[places], ends[places // starts.shape[1], 0]
        odds = np.full(len(best), -np.inf)
        for column in np.argsort(-best)[:3].tolist():
            rivals = np.append(np.delete(totals[places[column]], column), 0.0)
            lead = best[column] - rivals.mean() - STANDS_OUT * rivals.std() - 0.5 * (stop[column] - start[column])
            odds[column] = lead / 30 if lead > 0 else -np.inf
        return Spots(values, best, odds, start, stop)

    def conclude(self) -> NDArray[Any]:
        """The report ranks by the best stretch. The whole utterance's sum orders those that have none above zero."""
        scores = np.asarray(np.where(self.evidence > 0, self.evidence, self._sums[-1] / len(self._sums)) / 30)
        self.fill_slots(scores)
        return scores


class CountedLearner(Remembering[Counts]):
    """Concept Matrices as published (D2.2 2.5)."""

    knowledge_type = Counts

    def _counts(self, centroids: Floats, lessons: Sequence[Remembered]) -> Counts:
        labels = [labels_of(self.recipe, centroids, lesson.frames.sounds) for lesson in lessons]
        return Counts(
            centroids,
            np.concatenate(labels).astype(np.int16),
            np.concatenate([lesson.frames.attention for lesson in lessons]),
            np.array([len(lesson.frames) for lesson in lessons]),
            np.array([" ".join(lesson.tags) for lesson in lessons]),
            np.array(self.recipe.stream_weights, np.float32),
            np.array(self.recipe.prune, np.float32),
        )

    def fit(self, lessons: Sequence[Remembered]) -> Counts:
        return self._counts(fit_centroids(self.recipe, [lesson.frames.sounds for lesson in lessons]), lessons)

    def extended(self, knowledge: Counts, lessons: Sequence[Remembered], first_new: int) -> Counts:
        return self._counts(knowledge.centroids, lessons)

    def follower(self, knowledge: Counts, hearing: Hearing) -> Follower:
        return _Follower(knowledge, hearing)

    @property
    def codebook(self) -> Codebook:
        """As published, the stream's SLVQ goes on from the learner's own codebook."""
        if not self.recipe.as_published:
            return super().codebook
        codebook = self.preset.quantizer.blank()
        if self._lessons:
            centroids = self.knowledge.centroids
            codebook.centroids[0, : len(centroids)] = centroids
            codebook.counts[0, : len(centroids)] = 1 + np.bincount(self.knowledge.symbols[:, 0], None, len(centroids))
        return codebook
