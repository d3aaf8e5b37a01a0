"""The learner of `hhmm` (Kurzweil): hierarchical hidden Markov models on labels, trained from tags alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.baselines.following import Follower, Hearing, Spots
from acorns.agent.baselines.hierarchy import NEVER, Network, begin, best_visit, search
from acorns.agent.baselines.keywords import KeywordSearch
from acorns.agent.baselines.remembering import Remembered, Remembering, concepts_of
from acorns.agent.decoding.recognizer import MOST_FRAMES
from acorns.agent.parts.frames import Layout
from acorns.agent.parts.recipe import Recipe
from acorns.agent.quantizer.quantisers import fit_centroids, kmeans, labels_of, squared_distances, streams_of
from acorns.protocols.speech import Floats

BLUR = 0.03  # a unit also emits labels near its own: the width, as a share of the mean squared distance of two frames
WORST_FIT = -10.0  # of a frame, against the unit that fits it best
BRANCHES = 16  # units that a state keeps at most
CREDIT = 1.5, 7.5  # a word's credit is the first, plus the second over its examples: few examples fit new speech worse
TOLL = 8.0  # for each word, or a string of short ones would explain anything
STEPS = 0.5, 10.0, 0.5  # the counts that the steps of 0, 1 and 2 states start from
ROUNDS = 3
SLOT_ODDS = 2.0  # added for a slot's best value
WHITE = 2.0  # as a share of the mean variance: directions with less than this are not raised to the others' level
LEAST_GAIN = 2.3  # over the filler, that a word needs: times the square of its credit


@dataclass(frozen=True)
class Models:
    """Counts, from which the probabilities follow."""

    centroids: Floats
    emissions: Floats  # stream, label, unit: log probability
    stays: Floats  # unit: the probability of going on
    concepts: NDArray[np.str_]
    firsts: NDArray[np.int64]  # each word's first state, and then the number of states
    calls: Floats  # state by unit
    steps: Floats  # state by 3
    follows: Floats  # word by word
    examples: Floats  # word
    prune: Floats

    def fits(self, recipe: Recipe, frames: Floats) -> Floats:
        """How well each unit explains each frame, against the best one."""
        labels = labels_of(recipe, self.centroids, frames)
        total = self.emissions[np.arange(labels.shape[1]), labels].sum(axis=1)
        return np.asarray(np.maximum(total - total.max(axis=1, keepdims=True), WORST_FIT))

    def _pruned(self, counts: Floats) -> Floats:
        """Log probabilities, without the transitions that were hardly used."""
        shares = counts / (counts.sum(axis=1, keepdims=True) + 1e-9)
        kept = (shares > 0) & (shares >= np.minimum(self.prune, shares.max(axis=1, keepdims=True)))
        return np.where(kept, np.log(shares + 1e-30), NEVER).astype(np.float32)

    @cached_property
    def network(self) -> Network:
        units = np.ascontiguousarray(np.argsort(-self.calls, axis=1, kind="stable")[:, :BRANCHES])
        calls = self._pruned(np.take_along_axis(self.calls, units, axis=1))
        calls -= calls.max(axis=1, keepdims=True)  # the best call stands for the sum of all, or skipping would pay
        steps = self._pruned(self.steps)
        opens = np.full(len(self.concepts), -np.log(len(self.concepts)) - TOLL, np.float32)
        follows = self._pruned(self.follows) - np.float32(TOLL)
        credits = (CREDIT[0] + CREDIT[1] / np.maximum(3, self.examples)).astype(np.float32)
        stay, leave = np.log(self.stays), np.log1p(-self.stays)
        return Network(stay, leave, units, calls, steps, self.firsts, follows, opens, credits)

    def word(self, index: int) -> Network:
        net, (first, end) = self.network, self.firsts[index : index + 2]
        states: dict[str, Any] = {
            "units": net.units[first:end],
            "calls": net.calls[first:end],
            "steps": net.steps[first:end],
        }
        states["credits"] = net.credits[index : index + 1]
        return net._replace(firsts=np.array([0, end - first]), follows=np.full((1, 1), NEVER, np.float32), **states)


def _units(recipe: Recipe, centroids: Floats, utterances: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Sub-word units that nobody named: what each emits, and how long it lasts."""
    frames = np.concatenate(utterances[:: 1 + sum(map(len, utterances)) // 20_000])
    means = kmeans(frames, recipe.units, recipe.seed)
    units, labels = squared_distances(frames, means).argmin(axis=1), labels_of(recipe, centroids, frames)
    emissions = []
    streams = zip(streams_of(recipe, centroids), streams_of(recipe, frames), recipe.stream_weights, strict=True)
    for stream, (book, values, weight) in enumerate(streams):
        counts = np.zeros((len(book), len(means)))
        np.add.at(counts, (labels[:, stream], units), 1)
        # Through the distance table, a label that a unit never emitted is as likely as it is near to those it did.
        near = np.exp(-np.minimum(squared_distances(book, book) / (2 * BLUR * values.var(axis=0).sum() + 1e-6), 60))
        emissions.append(weight * np.log(near @ (counts / np.maximum(1, counts.sum(axis=0))) + 1e-30))
    same = np.bincount(units[1:], units[1:] == units[:-1], len(means))
    stays = (same + 2) / (np.bincount(units, minlength=len(means)) + 4)
    return np.array(emissions, np.float32), stays.astype(np.float32)


def _posteriors(fits: Floats) -> Floats:
    likelihoods = np.exp(fits) * (fits > WORST_FIT)
    return np.asarray(likelihoods / likelihoods.sum(axis=1, keepdims=True))


def _decorrelated(lessons: Sequence[Remembered]) -> list[Remembered]:
    """Neighbouring bands rise and fall together, so that by their cosine all loud frames would be alike."""
    frames = np.concatenate([lesson.frames.sounds[slice(*lesson.spoken)] for lesson in lessons])
    mean = frames.mean(axis=0)
    variances, axes = np.linalg.eigh((frames - mean).T @ (frames - mean) / len(frames))
    projection = axes / np.sqrt(variances + WHITE * variances.mean() + 1e-6)
    layout = Layout(len(mean), attention=True)
    heard = (lesson.frames for lesson in lessons)
    new = (layout.frames(old.levels_db, (old.sounds - mean) @ projection, old.attention) for old in heard)
    return [replace(lesson, frames=frames) for lesson, frames in zip(lessons, new, strict=True)]


class _Follower(Follower):
    def __init__(self, models: Models, hearing: Hearing) -> None:
        super().__init__(hearing, models.concepts.tolist())
        self._models, self._tokens = models, begin(models.network, MOST_FRAMES)
        self._lengths = np.diff(models.firsts)
        self._best = np.full(len(self.concepts), -50.0)

    def spot(self, first: int, end: int) -> Spots:
        fits = self._models.fits(self.recipe, self.frames[first:end])
        gains, starts, _, _ = search(self._models.network, self._tokens, fits, first)
        gains -= self._models.network.opens
        # A hum that suits one state would gain without end.
        gains *= np.minimum(1, 1.5 * self._lengths / (np.arange(first, end)[:, None] + 1 - starts))
        rows, best = gains.argmax(axis=0), gains.max(axis=0)
        credits = self._models.network.credits
        odds = (best - LEAST_GAIN * credits**2) / (2.5 * credits)
        self._best = np.maximum(self._best, odds)
        began = starts[rows, np.arange(len(rows))]
        return Spots(np.maximum(gains, 0), best, odds, began, first + rows + 1)

    def conclude(self) -> NDArray[Any]:
        self.fill_slots(self._best + SLOT_ODDS)
        return self._best


class HhmmLearner(Remembering[Models]):
    knowledge_type = Models
    learns_in_use = True

    def _examples(self, lessons: Sequence[Remembered], tags: Sequence[str]) -> dict[str, Floats]:
        """A first example of each word: the word said alone, or else a stretch from keyword discovery."""
        examples = {}
        for tag in tags:
            alone = (n.frames.sounds[slice(*n.spoken)] for n in lessons if n.lone and tag in n.tags)
            if lone := sorted(alone, key=len):
                examples[tag] = lone[len(lone) // 2]
        if missing := [tag for tag in tags if tag not in examples]:
            holding = [lesson for lesson in lessons if set(missing) & set(lesson.tags)]
            discovery = KeywordSearch(_decorrelated(holding), Recipe.window)
            discovery.go_on(0)
            for tag, found in discovery.most_telling(discovery.classes(missing)).items():
                examples[tag] = holding[found.lesson].frames.sounds[found.start : found.end]
        return examples

    def _with_words(self, models: Models, lessons: Sequence[Remembered]) -> Models:
        """With a model for each tag that has none. It starts with a state for each frame of one example."""
        old, concepts = models.concepts.tolist(), concepts_of(lessons)
        calls = dict(zip(old, np.split(models.calls, models.firsts[1:-1]), strict=False))
        steps = dict(zip(old, np.split(models.steps, models.firsts[1:-1]), strict=False))
        for tag, frames in self._examples(lessons, [tag for tag in concepts if tag not in calls]).items():
            calls[tag] = _posteriors(models.fits(self.recipe, frames))
            steps[tag] = np.tile(np.array(STEPS, np.float32), (len(frames), 1))
        heard = Counter(tag for lesson in lessons for tag in lesson.tags)
        follows, places = np.zeros((len(concepts),) * 2, np.float32), [concepts.index(tag) for tag in old]
        follows[np.ix_(places, places)] = models.follows
        return replace(
            models,
            concepts=np.array(concepts),
            firsts=np.cumsum([0, *(len(calls[tag]) for tag in concepts)]),
            calls=np.concatenate([calls[tag] for tag in concepts]),
            steps=np.concatenate([steps[tag] for tag in concepts]),
            follows=follows,
            examples=np.array([heard[tag] for tag in concepts], np.float32),
        )

    def _counted(self, models: Models, lessons: Sequence[Remembered], start: Models) -> Models:
        """Viterbi training: the counts of `start`, and those of each lesson's best paths through its words."""
        calls, steps, follows = start.calls.copy(), start.steps.copy(), start.follows.copy()
        words = {tag: (index, models.word(index)) for index, tag in enumerate(models.concepts.tolist())}
        for lesson in lessons:
            spoken = slice(*lesson.spoken)
            fits, order = models.fits(self.recipe, lesson.frames.sounds[spoken]), []
            sums = np.pad((_posteriors(fits) * lesson.frames.attention[spoken, None]).cumsum(axis=0), ((1, 0), (0, 0)))
            for tag, certainty in lesson.tags.items():
                index, network = words[tag]
                if visits := best_visit(network, fits):
                    state, first, end, step = np.array(visits).T
                    state += models.firsts[index]
                    np.add.at(calls, state, certainty * np.maximum(0, sums[end] - sums[first]))
                    np.add.at(steps, (state[:-1], step[1:]), certainty)
                    order.append((first[0] + end[-1], index))
            for (_, before), (_, after) in pairwise(sorted(order)):
                follows[before, after] += 1
        return replace(start, calls=calls, steps=steps, follows=follows)

    def fit(self, lessons: Sequence[Remembered]) -> Models:
        utterances = [lesson.frames.sounds for lesson in lessons]
        centroids = fit_centroids(self.recipe, utterances)
        emissions, stays = _units(self.recipe, centroids, utterances)
        none, prune = np.zeros((0, 0), np.float32), np.array(self.recipe.prune, np.float32)
        blank = Models(centroids, emissions, stays, np.array([], str), np.array([0]), none, none, none, none, prune)
        models = start = self._with_words(blank, lessons)
        for _ in range(ROUNDS):
            models = self._counted(models, lessons, start)
        return models

    def extended(self, knowledge: Models, lessons: Sequence[Remembered], first_new: int) -> Models:
        for index in range(first_new, len(lessons)):
            knowledge = self._with_words(knowledge, lessons[: index + 1])
            knowledge = self._counted(knowledge, lessons[index : index + 1], knowledge)
        return knowledge

    def follower(self, knowledge: Models, hearing: Hearing) -> Follower:
        return _Follower(knowledge, hearing)
