"""Concept Matrices as published (D2.2 2.5): counts of label pairs, normalised in three stages."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from acorns.agent.competition import Competition, Hypothesis
from acorns.agent.episode import Episode, SleepReport
from acorns.agent.learner import Night
from acorns.agent.model import codebook_of
from acorns.agent.preset import Preset
from acorns.agent.prior import centroids_of
from acorns.agent.rehearsal import rehearse
from acorns.agent.slvq import blank_codebook, fit_codebook, label
from acorns.protocols.speech import NOTHING, RATE, Activations, Codebook, Floats, Heard, Labels, Utterance, Word

LAGS = tuple(range(1, 26))  # 10 to 250 ms
MEDIAN = 15  # frames in the median filter
SHORTEST, LONGEST = 25, 80  # L_min and L_max, in frames
BLOCK = 10  # frames between decisions
STANDS_OUT = 3.5  # the report has no threshold: a word must be this many deviations above the concepts' mean


def pair_keys(symbols: NDArray[Any], lags: Sequence[int], size: int) -> NDArray[np.int64]:
    """For each frame, stream and lag, one number for (stream, lag, earlier label, label); -1 before the first label."""
    symbols = symbols.astype(np.int64)
    keys = np.full((*symbols.shape, len(lags)), -1, np.int64)
    for index, lag in enumerate(lags):
        table = np.arange(symbols.shape[1]) * len(lags) + index
        keys[lag:, :, index] = (table * size + symbols[: max(0, len(symbols) - lag)]) * size + symbols[lag:]
    return keys


class ConceptMatrices:
    """The activation matrices P for any sequences of symbols (frame by stream), kept only for the pairs seen."""

    def __init__(
        self,
        lessons: Iterable[tuple[NDArray[Any], Collection[str]]],
        size: int,
        lags: Sequence[int] = LAGS,
        stream_weights: Sequence[float] = (1.0,),
    ) -> None:
        """Eq. 2.6 to 2.8. `size` is the number of symbols."""
        self._size, self._lags, self._weights = size, lags, np.array(stream_weights, np.float32)
        seen: dict[str, list[NDArray[np.int64]]] = {}
        for symbols, tags in lessons:
            keys = pair_keys(symbols, lags, size)
            for tag in tags:
                seen.setdefault(tag, []).append(keys[keys >= 0])
        self.concepts = sorted(seen)
        counted = [np.unique(np.concatenate(seen[tag]), return_counts=True) for tag in self.concepts]
        self._pairs = np.unique(np.concatenate([[-2], *(pairs for pairs, _ in counted)]))  # row 0: any unseen pair
        self._table = np.zeros((len(self._pairs), len(counted)), np.float32)
        for column, (pairs, counts) in enumerate(counted):
            rows, tables = pairs // size, pairs // size**2
            share = counts / np.bincount(rows, counts)[rows] + counts / np.bincount(tables, counts)[tables]
            self._table[np.searchsorted(self._pairs, pairs), column] = share
        self._table[1:] = self._table[1:] / self._table[1:].sum(axis=1, keepdims=True) - 1 / max(1, len(counted))

    def activations(self, symbols: NDArray[Any], both_ways: bool = False) -> Floats:
        """Eq. 2.9 and 2.10: frame by concept."""
        keys = pair_keys(symbols, self._lags, self._size)
        rows = np.minimum(np.searchsorted(self._pairs, keys), len(self._pairs) - 1)
        rows[self._pairs[rows] != keys] = 0
        each = np.einsum("tslc,s->ltc", self._table[rows], self._weights)
        total: Floats = each.sum(axis=0)
        if both_ways:
            for lag, pairs in zip(self._lags, each, strict=True):
                total[: max(0, len(total) - lag)] += pairs[lag:]
        return total


class _Listener:
    def __init__(self, learner: "CountedLearner", codebook: Codebook, utterance: int) -> None:
        self._matrices, self._own, self._codebook = learner.matrices, learner.codebook, codebook
        self._preset, self._utterance, self._tags = learner.preset, utterance, learner.tags
        self._columns = [self._matrices.concepts.index(tag) for tag in self._tags]
        self._competition = Competition(utterance, self._preset.frame_samples, {})
        self._symbols = np.zeros((0, self._preset.clustering.streams), np.uint8)
        self._sums = np.zeros((1, len(self._matrices.concepts)), np.float32)  # of the filtered activations so far
        self._best = np.full(len(self._tags), -50.0)

    def push(self, labels: Labels) -> list[Activations | Word]:
        # The counts refer to the learner's codebook; the stream's has moved on since.
        own = label(self._preset.clustering, self._own, centroids_of(self._codebook, labels.values))
        self._symbols = np.concatenate([self._symbols, own])
        messages: list[Activations | Word] = []
        while self._tags and len(self._sums) - 1 + BLOCK + LAGS[-1] + MEDIAN // 2 <= len(self._symbols):
            messages += self._block(len(self._sums) - 1 + BLOCK)
        return messages

    def _block(self, end: int) -> list[Activations | Word]:
        first, margin, hop = len(self._sums) - 1, LAGS[-1] + MEDIAN // 2, self._preset.frame_samples
        offset = max(0, first - margin)
        raw = self._matrices.activations(self._symbols[offset : end + margin], both_ways=True)
        around = np.arange(first, end)[:, None] - offset + np.arange(MEDIAN) - MEDIAN // 2
        values = np.median(raw[around.clip(0, len(raw) - 1)], axis=1)
        self._sums = np.concatenate([self._sums, self._sums[-1] + values.cumsum(axis=0)])

        ends = np.arange(first + 1, end + 1)[:, None]
        starts = np.maximum(0, ends - np.arange(SHORTEST, LONGEST + 1))
        totals = (self._sums[ends] - self._sums[starts]).reshape(starts.size, -1)
        best = totals.max(axis=0)
        self._best = np.maximum(self._best, best[self._columns] / 100 - 50)
        for column in np.argsort(-best)[:3].tolist():
            place, tag = int(totals[:, column].argmax()), self._matrices.concepts[column]
            rivals = np.append(np.delete(totals[place], column), 0.0)
            start, stop = int(starts.flat[place]), int(ends[place // starts.shape[1], 0])
            odds = best[column] - rivals.mean() - STANDS_OUT * rivals.std() - 0.5 * (stop - start)
            if tag != NOTHING and odds > 0:
                self._competition.propose(Hypothesis(tag, start, stop, float(odds) / 30, due=stop + SHORTEST))
        start_seconds = (self._utterance + first * hop) / RATE
        table = Activations(self._utterance, start_seconds, hop / RATE, self._tags, values[:, self._columns])
        return [table, *self._competition.advance(end)]

    def finish(self, end: Utterance) -> list[Activations | Word | Heard]:
        messages: list[Activations | Word | Heard] = []
        while self._tags and len(self._sums) - 1 < len(self._symbols):
            messages += self._block(min(len(self._symbols), len(self._sums) - 1 + BLOCK))
        *words, heard = self._competition.finish(end, {})
        assert isinstance(heard, Heard)
        heard.scores.update(zip(self._tags, self._best.tolist(), strict=True))  # the report ranks by the best stretch
        return [*messages, *words, heard]

    def abandon(self) -> list[Word]:
        return self._competition.abandon()


class CountedLearner:
    """The learner of `reports`. It keeps its lessons' frames, so that it can count them again when labels change."""

    def __init__(self, preset: Preset, arrays: Mapping[str, NDArray[Any]] | None = None) -> None:
        self.preset = preset
        self._lessons: dict[int, tuple[Floats, frozenset[str]]] = {}
        self._codebook: Codebook | None = None
        self._matrices: ConceptMatrices | None = None
        if arrays is not None:
            frames = np.split(arrays["frames"], arrays["lengths"].cumsum())
            for episode, values, tags in zip(
                arrays["episodes"].tolist(), frames, arrays["tags"].tolist(), strict=False
            ):
                self._lessons[episode] = values, frozenset(tags.split())
            self._codebook = codebook_of(arrays)

    @property
    def tags(self) -> list[str]:
        return sorted({tag for _, tags in self._lessons.values() for tag in tags} - {NOTHING})

    @property
    def codebook(self) -> Codebook:
        if self._codebook is None:
            settings, lessons = self.preset.clustering, [frames for frames, _ in self._lessons.values()]
            self._codebook = fit_codebook(settings, lessons) if lessons else blank_codebook(settings)
        return self._codebook

    @property
    def matrices(self) -> ConceptMatrices:
        if self._matrices is None:
            settings = self.preset.clustering
            lessons = [(label(settings, self.codebook, frames), tags) for frames, tags in self._lessons.values()]
            # Eq. 2.8 is zero while there is one concept, so a background concept hears every lesson backwards.
            lessons += [(symbols[::-1], frozenset({NOTHING})) for symbols, _ in lessons]
            self._matrices = ConceptMatrices(lessons, settings.labels)
        return self._matrices

    def arrays(self) -> dict[str, NDArray[Any]]:
        frames = [frames for frames, _ in self._lessons.values()]
        return {
            "centroids": self.codebook.centroids,
            "counts": self.codebook.counts,
            "episodes": np.array(list(self._lessons), np.int64),
            "tags": np.array([" ".join(sorted(tags)) for _, tags in self._lessons.values()], str),
            "lengths": np.array([len(values) for values in frames], np.int64),
            "frames": np.concatenate([np.zeros((0, self.preset.clustering.values), np.float32), *frames]),
        }

    def learn(self, episode: Episode, features: Floats) -> list[str]:
        self.forget_episode(episode.id)
        if episode.tags or episode.wrong:
            self._lessons[episode.id] = features[:, 1:], frozenset(episode.tags or {NOTHING})
        if len(self._lessons) < 50:  # too few for a codebook that will last until the next sleep
            self._codebook = None
        return []

    def forget_episode(self, episode: int) -> None:
        self._lessons.pop(episode, None)
        self._matrices = None

    def forget_tag(self, tag: str) -> None:
        self._lessons = {n: (frames, tags - {tag}) for n, (frames, tags) in self._lessons.items() if tags != {tag}}
        self._matrices = None

    def listen(self, codebook: Codebook, utterance: int) -> _Listener:
        return _Listener(self, codebook, utterance)

    def slept(self, night: Night) -> tuple[Self, SleepReport]:
        after = type(self)(self.preset)
        for episode, features, _ in rehearse(self.preset, night, replays=False):
            after.learn(episode, features)
        return after, SleepReport()
