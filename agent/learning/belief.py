"""Which tags to believe (D5.3 4): those that the other episodes bear out, given how often their source is wrong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from acorns.agent.learning.corpus import Corpus
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.locating import locate
from acorns.agent.learning.refining import refine
from acorns.agent.matrices.concept import Nesting, activations, padded, stacked
from acorns.agent.parts.episode import Episode
from acorns.protocols.speech import Floats, Heard, slot_of

FOLDS, ROUNDS = 3, 4
ESTABLISHED = 3  # a tag with fewer episodes is new, and is never doubted in a lesson
TRUSTED = 0.06  # a source that is wrong less often than this is overruled only on strong evidence


def may_doubt(episode: Episode) -> bool:
    return episode.kind in ("lesson", "scene") and bool(episode.tags)


def source_of(episode: Episode) -> str:
    return f"{episode.kind}:{episode.source}"


def confidence(heard: Heard) -> float:
    """`c = (a_N - a_(N-1)) / sum(a)` (D5.3 4B.2) among the rivals of each word, "nothing" being one; the mean."""
    measures = []
    for word in heard.words:
        rivals = [
            other.confidence
            for other in heard.candidates
            if slot_of(word.tag) == slot_of(other.tag) != "" or (other.start < word.end and word.start < other.end)
        ]
        rivals.append(max(0.0, 1 - word.confidence - sum(rivals)))
        measures.append(max(0.0, word.confidence - max(rivals)) / (word.confidence + sum(rivals)))
    return float(np.mean(measures)) if measures else 0.0


def folds(examples: Sequence[Taught]) -> Iterator[set[int]]:
    """The indices of each third of the episodes, with every tag spread over the thirds."""
    order = sorted(range(len(examples)), key=lambda n: sorted(examples[n].tags))
    return (set(order[fold::FOLDS]) for fold in range(FOLDS))


def _held_out(
    examples: Sequence[Taught], tags: list[str], background: Sequence[Floats]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each tag's peak activation in each episode, from matrices not fitted to it (NaN if there are none).

    And for each pair of tags, whether the first holds the second.
    """
    holds = np.zeros((len(tags), len(tags)), bool)
    senses = locate(examples, tags)
    corpus, peaks = Corpus(examples, background[::8]), np.full((len(examples), len(tags)), np.nan)
    for fold in folds(examples):
        hidden = {examples[n] for n in fold}
        rest = [replace(s, spans={e: span for e, span in s.spans.items() if e not in hidden}) for s in senses]
        concepts = refine(corpus.without(hidden), [sense for sense in rest if sense.spans], rounds=2, checks=False)
        matrices, biases = stacked(concepts, corpus.width)
        columns = np.array([tags.index(concept.tag) for concept in concepts], int)
        for n in fold:
            np.fmax.at(peaks[n], columns, activations(padded(examples[n].frames), matrices, biases).max(axis=0))
        nesting = Nesting(concepts)
        for index, column in enumerate(columns):
            holds[[tags.index(tag) for tag in nesting.around(index)], column] = True
    return peaks, holds


def _evidence(peaks: NDArray[np.float64], given: NDArray[np.bool_], said: NDArray[np.float64]) -> tuple[Floats, Floats]:
    """Log likelihood ratios that each word was said in each episode; and how far each word stands out when it is."""
    ratios, heights = np.zeros(peaks.shape, np.float32), np.full(peaks.shape[1], np.nan, np.float32)
    for column, values in enumerate(peaks.T):
        known = ~np.isnan(values)
        absent, weights = values[known & ~given[:, column]], said[:, column] * known
        if len(absent) >= 3 and weights.sum() > 0.5:
            low, middle, high = np.quantile(absent, [0.16, 0.5, 0.84])
            scores = np.nan_to_num((values - middle) / max((high - low) / 2, 0.5))
            heights[column] = weights @ scores / weights.sum()
            height = np.clip(heights[column], 0, 5)
            ratios[:, column] = known * np.clip(height * (scores - height / 2) / 1.5, -6, 6)
    return ratios, heights


def _posterior(ratios: Floats, certainty: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """For one source: the chance that each given tag was said, and the share that was not.

    A source errs in two ways, whose rates are found by expectation maximisation: all of an episode's tags are
    wrong, or one tag names something that was not mentioned.
    """
    given, wholly, singly = certainty > 0, 0.1, 0.1
    for _ in range(25):
        prior = (1 - singly) * np.where(given, np.maximum(certainty, 0.05), 0)
        either = prior * np.exp(ratios) + 1 - prior
        sound = 1 / (1 + wholly / (1 - wholly) / either.prod(axis=1))
        said = sound[:, None] * prior * np.exp(ratios) / either
        counted = sound @ certainty.sum(axis=1)
        wholly = float(np.clip((1 - sound).sum() / (len(sound) + 2), 0.005, 0.9))
        singly = float(np.clip((counted - said.sum()) / (counted + 4), 0.005, 0.95))
    return said, float(1 - said.sum() / given.sum())


def believed(examples: Sequence[Taught], episodes: Mapping[int, Episode], background: Sequence[Floats]) -> list[Taught]:
    """The episodes with only the tags that are believed. One that has lost all its tags says nothing of any word."""
    tags = sorted({tag for example in examples for tag in example.tags})
    certainty = np.array([[episodes[e.id].tags.get(tag, 0.0) for tag in tags] for e in examples])
    given = np.array([[tag in example.tags for tag in tags] for example in examples])
    doubtful = np.array([may_doubt(episodes[e.id]) and bool(e.tags) for e in examples])
    scene = np.array([episodes[example.id].kind == "scene" for example in examples])
    sources = np.array([source_of(episodes[example.id]) for example in examples])
    judged = given & doubtful[:, None] & (scene[:, None] | (given.sum(axis=0) >= ESTABLISHED))
    if not judged.any():
        return list(examples)
    # One sighting among several things cannot show which was named, and nor can a thing that is always in view.
    only_seen = ~(given & ~scene[:, None]).any(axis=0) & ~given[given.sum(axis=1) == 1].any(axis=0)
    unknowable = only_seen & ((given.sum(axis=0) < 2) | given[given.any(axis=1)].all(axis=0))
    keep, said = given & ~unknowable, given.astype(float)
    unlisted = np.zeros_like(given)

    def kept() -> list[Taught]:
        result = []
        for example, row, original, overheard in zip(examples, keep, given, unlisted, strict=True):
            names = frozenset(tags[n] for n in np.flatnonzero(row))
            denied = example.only_denies
            if (row != original).any() or overheard.any():
                denied = frozenset(tags[n] for n in np.flatnonzero(~original & ~overheard) if names)
            result.append(replace(example, tags=names, only_denies=denied))
        return result

    ratios, heights = np.zeros(given.shape, np.float32), np.zeros(len(tags), np.float32)
    slots = np.array([slot_of(tag) for tag in tags])
    rivals = (slots[:, None] == slots) & (slots != "") & ~np.eye(len(tags), dtype=bool)
    for round_ in range(ROUNDS):
        before, heights_before = keep, heights
        # A word that has not come out clearly gets another try, wherever no clear one has taken its slot.
        unclear = (heights < 3) | (keep.sum(axis=0) < 2)
        keep = np.where(unclear, given & ~unknowable & ~((keep & ~unclear) @ rivals), keep) if round_ else keep
        peaks, holds = _held_out(kept(), tags, background)
        for _ in range(3):
            # "coffee" is rightly heard in "iced coffee", which is no sign that it was meant there.
            # But "iced coffee" stirs at plain "coffee" too, so untagged it must be heard at better than even odds.
            explained = (given & (said > 0.5) & (ratios >= 0) | (ratios > 4) & (peaks > 0)) @ holds
            ratios, heights = _evidence(np.where(explained, np.nan, peaks), given, said)
            ratios[explained & (round_ > 0)] = -2
            lenient = np.zeros(len(examples), bool)
            for source in np.unique(sources[judged.any(axis=1)]):
                rows = (sources == source) & judged.any(axis=1)
                chance, error_rate = _posterior(ratios[rows], (np.maximum(certainty, 1e-3) * judged)[rows])
                said[rows], lenient[rows] = np.where(judged[rows], chance, given[rows]), error_rate < TRUSTED
            odds = said / (1 + 1e-4 - said)
            said = np.where(judged, odds / (1 + odds + odds @ rivals), said)  # a slot takes one value
        # A source that is nearly always right is doubted only where another known word is plainly heard.
        benefit = lenient & ~((ratios >= 5) & ~given).any(axis=1)
        keep = given & ((said > 0.5) | benefit[:, None]) & ~unknowable
        # If that other try came out worse, the first one stands.
        worse = unclear & (heights < heights_before) & (round_ > 0)
        keep, heights = np.where(worse, before, keep), np.where(worse, heights_before, heights)
        keep &= ~(only_seen & (heights < 1) & (round_ > 0))
        # A tag that most of its lessons fail to bear out is a hard word, not a wrong one.
        keep |= given & ~scene[:, None] & (keep.sum(axis=0) < 2)
        unlisted = scene[:, None] & ~given & (ratios > 4)
        if (keep != before).sum() <= 0.01 * given.sum():
            break
    return kept()
