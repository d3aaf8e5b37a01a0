"""The learner of `nmf` (D5.3 2.3.1 and 3.6): histograms of acoustic co-occurrence, factorised with their grounding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from acorns.agent.baselines.factorising import absorb, explain, factorise, mapping, normalised, one_row, single_out
from acorns.agent.baselines.following import Follower, Hearing, Spots
from acorns.agent.baselines.remembering import Remembered, Remembering, concepts_of
from acorns.agent.matrices import count_pairs, pair_keys, places_in
from acorns.agent.parts.recipe import VISUAL, Recipe
from acorns.agent.quantizer.quantisers import fit_centroids, labels_of
from acorns.protocols.speech import Floats, slot_of

LAGS = (2, 5, 9)
ROUNDS, TEST_ROUNDS = 25, 15
SMOOTHING = 0.5  # of every part is the mean histogram, so that a pair that a word never had does not rule it out
WINDOWS = 30, 80  # the least and the most frames in the sliding window, which follows the words' length
LEAST_FRAMES = 0.2  # of an utterance, that a slot's value must explain
LEAST_SHARE = 0.13  # of a window's pairs, that a word must explain


def histogram(recipe: Recipe, centroids: Floats, frames: Floats, weights: Floats) -> tuple[NDArray[np.int64], Floats]:
    """The pairs of labels that occur in these frames, and their weighted counts."""
    keys = pair_keys(labels_of(recipe, centroids, frames), LAGS, len(centroids))
    return count_pairs(keys, np.outer(weights, recipe.stream_weights).astype(np.float32)[..., None])


@dataclass(frozen=True)
class Factors:
    centroids: Floats
    grounds: NDArray[np.str_]  # the rows of G
    pairs: NDArray[np.int64]  # the rows of V
    masses: Floats  # [Wg; W], before its columns are normalised
    concepts: NDArray[np.str_]
    readout: Floats  # part by concept: Wg, or the peek matrix Q
    window: NDArray[np.int64]

    @cached_property
    def parts(self) -> Floats:
        return _acoustic_parts(self.masses[len(self.grounds) :])


def _acoustic_parts(masses: Floats) -> Floats:
    mean = normalised(masses.sum(axis=1, keepdims=True) + np.float32(1e-12))
    parts = normalised(masses + np.float32(1e-12))
    parts *= 1 - SMOOTHING
    parts += SMOOTHING * mean
    return parts


class _Follower(Follower):
    def __init__(self, factors: Factors, hearing: Hearing) -> None:
        super().__init__(hearing, factors.concepts.tolist())
        self._factors, self.lookahead = factors, int(factors.window) // 2
        self._slots = np.array([slot_of(tag) for tag in self.concepts])
        self._tops, self._onsets = np.zeros(len(self.concepts)), np.zeros(len(self.concepts), np.int64)

    def _activations(self, start: int, end: int) -> Floats:
        """A = Wg H for these frames, in frames explained."""
        factors, frames = self._factors, self.frames[start:end]
        pairs, counts = histogram(self.recipe, factors.centroids, frames, np.ones(len(frames), np.float32))
        places, seen = places_in(factors.pairs, pairs)
        uses = explain(
            one_row(np.arange(seen.sum()), counts[seen], int(seen.sum())), factors.parts[places[seen]], TEST_ROUNDS
        )
        return np.asarray(uses[0] @ factors.readout * np.float32(len(frames) / max(1, float(counts.sum()))))

    def spot(self, first: int, end: int) -> Spots:
        middle = (first + end) // 2
        start, stop = max(0, middle - self.lookahead), min(len(self.frames), middle + self.lookahead)
        shares = self._activations(start, stop) / (2 * self.lookahead)
        # Windows in a row in which a word is active are one saying of it, which ends at its most active window.
        self._onsets = np.where(self._tops > 0, self._onsets, start)
        rising = (shares > self._tops) & (self._slots == "")
        self._tops = np.where(shares > LEAST_SHARE, np.maximum(shares, self._tops), 0)
        odds = np.where(rising, 4 * np.log(shares / LEAST_SHARE + 1e-9), -np.inf)
        starts = np.where(self._slots == "", self._onsets, start)
        return Spots(np.tile(shares, (end - first, 1)), shares, odds, starts, np.full(len(shares), stop))

    def conclude(self) -> NDArray[Any]:
        """As published, the scores come from the whole utterance. So do the slots, each at its most active window."""
        self.evidence = self._activations(0, len(self.frames)).astype(np.float64)
        scores = np.log(self.evidence / LEAST_FRAMES + 1e-12)
        self.fill_slots(scores)
        return np.asarray(scores)


class NmfLearner(Remembering[Factors]):
    """A tag that begins with ~ is a visual feature. Where a lesson has some, they alone are its grounding, and its
    words serve only to fit the peek matrix.
    """

    knowledge_type = Factors

    @property
    def tags(self) -> list[str]:
        """The words; or the features, while it has been told no word."""
        tags = super().tags
        return [tag for tag in tags if not tag.startswith(VISUAL)] or tags

    def _start(self, scenes: Floats, words: Floats, visual: bool, random: np.random.Generator) -> Floats:
        """Wg before the first update (D5.3 3.7)."""
        start = self.recipe.start if self.recipe.start != "auto" else "singling" if visual else "identity"
        count = (scenes if start == "identity" else words).shape[1] + self.recipe.spare
        seeds = np.zeros((0, scenes.shape[1]), np.float32)
        if start == "identity":
            seeds = np.eye(scenes.shape[1], dtype=np.float32)
        elif start == "words":
            seeds = mapping(scenes, words)
        elif start == "singling":
            seeds = single_out(scenes, count)
        grounding = random.random((scenes.shape[1], count), np.float32) * np.float32(1e-3 if len(seeds) else 1)
        grounding[:, : len(seeds)] += seeds.T
        return grounding

    def _factors(
        self, centroids: Floats, lessons: Sequence[Remembered], old: Factors | None, first_new: int
    ) -> Factors:
        recipe, random = self.recipe, np.random.default_rng(self.recipe.seed)
        seen = [{t: c for t, c in lesson.tags.items() if t.startswith(VISUAL)} or lesson.tags for lesson in lessons]
        grounds, named = sorted({tag for scene in seen for tag in scene}), concepts_of(lessons)
        visual = any(tag.startswith(VISUAL) for tag in grounds)
        concepts = [tag for tag in named if not tag.startswith(VISUAL) or tag in self.tags] if visual else grounds
        scenes = np.array([[scene.get(tag, 0) for tag in grounds] for scene in seen], np.float32)
        words = np.array([[lesson.tags.get(tag, 0) for tag in concepts] for lesson in lessons], np.float32)

        heard = (histogram(recipe, centroids, n.frames.sounds, n.frames.attention) for n in lessons)
        keys, counts = zip(*heard, strict=True)
        pairs, columns = np.unique(np.concatenate(keys), return_inverse=True)
        starts = np.cumsum([0, *map(len, keys)])
        sounds = sparse.csr_array((np.concatenate(counts), columns, starts), (len(lessons), len(pairs)))
        weight = recipe.acoustic_weight or (0.01 if visual else 1.0)
        shown = scenes * np.float32(max(1, sounds.sum()) / scenes.sum() / weight)
        data = sparse.hstack([sparse.csr_array(shown), sounds], "csr", np.float32)

        grounding = self._start(scenes, words, visual, random)
        masses = np.vstack(
            [grounding / np.float32(weight), random.random((len(pairs), grounding.shape[1]), np.float32)]
        )
        masses[len(grounds) :] = normalised(masses[len(grounds) :] + 1)
        uses = scenes @ normalised(grounding) * (grounding.max(axis=0) > 0.01) + np.float32(0.01)
        if old is not None:
            places = np.searchsorted(grounds, old.grounds)
            rows = np.append(places, len(grounds) + np.searchsorted(pairs, old.pairs))
            masses[np.ix_(rows, np.append(places, len(grounds) + np.arange(recipe.spare)))] = old.masses
        if old is not None or recipe.incremental:
            totals = masses.sum(axis=0)
            for row in range(first_new, len(lessons)):
                entries = slice(data.indptr[row], data.indptr[row + 1])
                absorb(masses, totals, data.indices[entries], data.data[entries], uses[row], 10)
        else:
            masses = factorise(data, masses, uses, ROUNDS)[0]

        if visual:
            told = words.any(axis=1)
            uses = explain(sounds[told], _acoustic_parts(masses[len(grounds) :]), TEST_ROUNDS)
            readout = mapping(words[told], uses) * np.float32(uses.sum() / words.sum())
        else:
            grounded = masses[: len(grounds)].T
            readout = grounded / (grounded.sum(axis=1) + 0.1 * masses[len(grounds) :].sum(axis=0) + 1e-6)[:, None]
        lengths = [
            np.ptp(lesson.spoken) / max(1, said) for lesson, said in zip(lessons, (words > 0).sum(axis=1), strict=True)
        ]
        window = np.array(np.clip(1.2 * np.median(lengths), *WINDOWS), np.int64)
        return Factors(centroids, np.array(grounds), pairs, masses, np.array(concepts), readout, window)

    def fit(self, lessons: Sequence[Remembered]) -> Factors:
        return self._factors(fit_centroids(self.recipe, [lesson.frames.sounds for lesson in lessons]), lessons, None, 0)

    def extended(self, knowledge: Factors, lessons: Sequence[Remembered], first_new: int) -> Factors:
        """Only while each tag has a part of its own is there a place for a new one."""
        own = self.recipe.start in ("auto", "identity") and not any(t.startswith(VISUAL) for t in concepts_of(lessons))
        return self._factors(knowledge.centroids, lessons, *((knowledge, first_new) if own else (None, 0)))

    def follower(self, knowledge: Factors, hearing: Hearing) -> Follower:
        return _Follower(knowledge, hearing)
