"""Which tags to believe (D5.3 4): those that the other episodes bear out, given how often their source is wrong."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from acorns.agent.learning.examples import Taught
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.agent.parts.episode import Episode
from acorns.protocols.speech import Heard, slot_of

type Table = NDArray[np.float64]  # a row an episode, a column a tag

FOLDS, ROUNDS = 3, 4
ESTABLISHED = 3  # a tag with fewer episodes is new, and is never doubted in a lesson
FAINT, PLAIN = -4.0, 1.0  # log odds from which a word counts as heard at all, and as plainly heard
HEARD = 0.99  # the share of its sayings in which an easy word is at least faintly heard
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


def held_out(known: Vocabulary, examples: Mapping[int, Taught]) -> Iterator[tuple[Taught, Heard]]:
    """What is heard in each episode by matrices that were counted without its third of them."""
    order = sorted(examples, key=lambda n: sorted(examples[n].tags))
    for fold in range(FOLDS):
        rest = known.without(set(order[fold::FOLDS]))
        yield from ((examples[n], rest.hear(examples[n])) for n in order[fold::FOLDS])


def _evidence(scores: Table, given: NDArray[np.bool_], said: Table, suspect: NDArray[np.bool_]) -> Table:
    """Log likelihood ratios that each word was said in each episode, from how often it is heard either way.

    A word that is often missed may be a hard one. That is no excuse in an episode that is `suspect` anyway.
    """
    tested, heard = np.isfinite(scores), scores > FAINT
    hits = ((heard * said).sum(axis=0) + 2 * HEARD) / ((tested * said).sum(axis=0) + 2)
    false = ((heard & ~given).sum(axis=0) + 0.1) / ((tested & ~given).sum(axis=0) + 2)
    hits = np.maximum(np.where(suspect[:, None], HEARD, hits), false)
    return np.asarray(tested * np.log(np.where(heard, hits / false, (1 - hits) / (1 - false))))


def _posterior(ratios: Table, certainty: Table) -> Table:
    """For one source: the chance that each given tag was said.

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
    return np.asarray(said)


def believed(known: Vocabulary, episodes: Mapping[int, Episode]) -> Vocabulary:
    """Fitted to only those of its episodes' tags that are believed."""
    examples, tags = known.examples, known.tags
    certainty = np.array([[episodes[n].tags.get(tag, 0.0) for tag in tags] for n in examples])
    given = np.array([[tag in example.tags for tag in tags] for example in examples.values()], bool)
    doubtful = np.array([may_doubt(episodes[n]) for n in examples], bool)
    scene = np.array([episodes[n].kind == "scene" for n in examples], bool)
    sources = np.array([source_of(episodes[n]) for n in examples])
    if (
        not tags
        or not (judged := given & doubtful[:, None] & (scene[:, None] | (given.sum(axis=0) >= ESTABLISHED))).any()
    ):
        return known
    # One sighting among several things cannot show which was named, and nor can a thing that is always in view.
    only_seen = ~(given & ~scene[:, None]).any(axis=0) & ~given[given.sum(axis=1) == 1].any(axis=0)
    unknowable = only_seen & ((given.sum(axis=0) < 2) | given[given.any(axis=1)].all(axis=0))
    slots = np.unique([slot_of(tag) or f"={tag}" for tag in tags], return_inverse=True)[1]
    keep, said = given, given.astype(float)
    for _ in range(ROUNDS):
        verdicts = {example.id: heard.scores for example, heard in held_out(known, examples)}
        scores = np.array([[verdicts[n].get(tag, np.nan) for tag in tags] for n in examples])
        lenient, contradicted = np.zeros(len(examples), bool), ((scores > PLAIN) & ~given).any(axis=1)
        for _ in range(3):
            ratios = _evidence(scores, given, said, scene | contradicted)
            for source in np.unique(sources[judged.any(axis=1)]):
                rows = (sources == source) & judged.any(axis=1)
                chance = _posterior(ratios[rows], (np.maximum(certainty, 1e-3) * judged)[rows])
                said[rows] = np.where(judged[rows], chance, given[rows])
                lenient[rows] = 1 - chance.sum() / judged[rows].sum() < TRUSTED
            odds, in_slot = said / (1 + 1e-4 - said), np.zeros((slots.max() + 1, len(said)))
            np.add.at(in_slot, slots, odds.T)
            said = np.where(judged, odds / (1 + in_slot[slots].T), said)  # a slot takes one value
        # A source that is nearly always right is doubted only where another known word is plainly heard.
        benefit = lenient & ~contradicted
        before, keep = keep, given & ((said > 0.5) | benefit[:, None]) & ~unknowable
        # A tag that most of its lessons fail to bear out is a hard word, not a wrong one.
        keep |= given & ~scene[:, None] & (keep.sum(axis=0) < 2)
        if (keep != before).any():
            names = (frozenset(tags[n] for n in np.flatnonzero(row)) for row in keep)
            known = known.fitted(
                replace(e, tags=own, seen=False) for e, own in zip(examples.values(), names, strict=True)
            )
        if (keep != before).sum() <= 0.01 * given.sum():
            break
    return known
