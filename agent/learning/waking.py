"""Learning awake: one lesson, in a fraction of a second, with no audio and no replays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.spotting import BLOCK, Spotter
from acorns.agent.hearing.timbre import TIMBRE
from acorns.agent.learning.corpus import Corpus
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.locating import locate
from acorns.agent.learning.prior import load_prior
from acorns.agent.learning.refining import refine
from acorns.agent.matrices.concept import BEFORE, LAGS, Concept, Match, padded
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.frames import Frames
from acorns.protocols.speech import NOTHING, Floats, Heard, Utterance, slot_of

MARGIN = 2.0  # the log odds by which a lesson's own recording must come out right
REFITTED = 8  # a word with no more episodes than this, all fresh, is fitted anew with each


def example_of(episode: Episode, frames: Frames) -> Taught:
    tags = frozenset(episode.tags) - {NOTHING}
    return Taught(episode.id, frames.rows, tags, None if episode.tags else episode.wrong)


def hear(lexicon: Lexicon, example: Taught) -> Heard:
    """The verdict on an episode, from its frames rather than their labels."""
    spotter = Spotter(lexicon, load_prior(lexicon.preset).codebook, Utterance(0, "started", 0))
    for block in np.split(example.features, range(BLOCK, len(example.features), BLOCK)):
        spotter.hear(block[:, 1:], block[:, 0])
    heard = spotter.finish(Utterance(0, "ended", 0))[-1]
    assert isinstance(heard, Heard)
    return heard


def sounds_like(lexicon: Lexicon, example: Taught) -> list[str]:
    """The other words that are heard in the lesson of a new word."""
    if example.tags <= set(lexicon.tags):
        return []
    return sorted({word.tag for word in hear(lexicon, example).words if word.confidence > 0.8} - example.tags)


def best_match(lexicon: Lexicon, concept: Concept, frames: Floats, activation: Floats) -> tuple[int, Match]:
    """The likelier of the two most active places."""
    first = int(activation.argmax())
    second = int(np.where(np.abs(np.arange(len(activation)) - first) > 6, activation, -np.inf).argmax())
    matches = [(at, lexicon.match(concept, frames, at)) for at in {first, second}]
    return max(matches, key=lambda found: found[1].odds)


def _moved(weights: Floats, inputs: Floats, change: float) -> Floats:
    """The least change to the weights in use that changes their product with `inputs` by this much."""
    direction = inputs * weights.any(axis=1, keepdims=True)
    return np.asarray(weights + change * direction / (np.vdot(direction, direction) + 1e-6), np.float32)


def nudged(lexicon: Lexicon, example: Taught) -> Lexicon:
    """The lexicon, changed as little as it can be (a passive-aggressive step) to get this episode right."""
    frames = lexicon.frames(example.frames)
    concepts, smooth = list(lexicon.concepts), padded(frames)
    table = lexicon.responses.to(smooth).T
    for tag in sorted(example.tags):
        senses = [n for n, concept in enumerate(concepts) if concept.tag == tag]
        found = [(n, *best_match(lexicon, concepts[n], frames, table[n])) for n in senses]
        if not found:
            continue
        index, at, match = max(found, key=lambda entry: entry[2].odds)
        concept = concepts[index]
        matrix = _moved(concept.matrix, smooth[BEFORE + at + LAGS], max(0.0, -float(table[index, at])))
        check = _moved(concept.check, match.parts, max(0.0, MARGIN - match.odds) / lexicon.odds(concept).check)
        concepts[index] = replace(concept, matrix=matrix, check=check, episodes=concept.episodes | {example.id})
    lexicon = lexicon.with_concepts(concepts)
    for attempt in range(4):
        false = [word for word in hear(lexicon, example).words if example.denies(word.tag)]
        if not false:
            break
        concepts = list(concepts)
        for word, (index, concept) in ((w, c) for w in false for c in enumerate(concepts) if c[1].tag == w.tag):
            odds = lexicon.odds(concept)
            match = lexicon.match(concept, frames, lexicon.preset.frame_at(word.end) - 1)
            gains = lexicon.credit(concept, match, example.features[:, -TIMBRE:], example.features[:, 0], False)
            # Its slot's prior alone can let a weak value in. That step is large, so it is taken only if need be.
            if attempt and (slot := slot_of(word.tag)) and slot not in map(slot_of, example.tags):
                gains += lexicon.grammar.slot_odds[slot] + odds.activation * max(0.0, float(table[index].max()))
            excess = max(0.0, match.odds + gains + MARGIN / 2)
            concepts[index] = replace(concept, check=_moved(concept.check, match.parts, -excess / odds.check))
        lexicon = lexicon.with_concepts(concepts)
    return lexicon


def learn(lexicon: Lexicon, fresh: Sequence[Taught]) -> Lexicon:
    """Take in the last of the fresh lessons: fit its new words, and nudge the others."""
    example, ids = fresh[-1], {e.id for e in fresh}
    episodes: dict[str, set[int]] = {tag: set() for tag in example.tags}
    for concept in lexicon.concepts:
        episodes.get(concept.tag, set()).update(concept.episodes)
    if young := sorted(tag for tag, known in episodes.items() if known <= ids and len(known) < REFITTED):
        others = [concept for concept in lexicon.concepts if concept.tag not in young]
        beside = {tag for e in fresh if e.tags & example.tags for tag in e.tags}
        foils = [c.template for c in others if c.tag not in beside]
        corpus = Corpus(fresh, load_prior(lexicon.preset).background, metric=lexicon.metric, foils=foils)
        lexicon = lexicon.with_concepts(others + refine(corpus, locate(fresh, young), others, rounds=2))
    return nudged(lexicon, example)
