"""Normalises the matrices across concepts (after D2.2 eq. 2.8): what a word shares with its rivals counts for less."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acorns.agent.learning.counting import Sounds
from acorns.agent.learning.locating import Background
from acorns.agent.matrices.concept import Concept
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.frames import unit

FEWEST, MOST = 12, 40  # sayings: with fewer, a word would learn their accidents
RIVALS, STEPS = 8, 6
STEP, SHARPNESS = 1.5, 9.0  # the latter in log odds for each unit of mean likeness


def contrasted(concepts: Sequence[Concept], sounds: Sounds, background: Background) -> list[Concept]:
    """A few steps up the likelihood that each saying is its own word, rather than a like one of the same slot."""
    known = [concept for concept in concepts if len(concept.sayings) >= FEWEST]
    matrices, means = {c: c.matrix for c in known}, {c: unit(c.matrix.sum(axis=0)) for c in known}
    rivals = {}
    for concept in known:
        others = [other for other in known if other.slot == concept.slot and other.tags != concept.tags]
        rivals[concept] = [concept, *sorted(others, key=lambda other: -means[other] @ means[concept])[:RIVALS]]
    for _ in range(STEPS):
        moved = {concept: matrix.copy() for concept, matrix in matrices.items()}
        for concept in (concept for concept in known if len(rivals[concept]) > 1):
            for episode, start, end in concept.sayings[-MOST:]:
                said = sounds[episode][start:end]
                matches = [align(matrices[rival], said) for rival in rivals[concept]]
                chances = np.exp([SHARPNESS * along.sum() / len(along) for along, _ in matches])
                errors = (np.arange(len(matches)) == 0) - chances / chances.sum()
                for rival, error, (_, path) in zip(rivals[concept], errors.tolist(), matches, strict=True):
                    if abs(error) > 0.01:
                        moved[rival] += STEP * error / min(MOST, len(rival.sayings)) * said[path]
        matrices = {concept: unit(matrix) for concept, matrix in moved.items()}
    return [
        replace(c, matrix=matrices[c].astype(np.float16).astype(np.float32)) if c in matrices else c for c in concepts
    ]
