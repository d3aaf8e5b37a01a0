"""Normalises the matrices across concepts (after D2.2 eq. 2.8), by the errors that the search makes on the lesson."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.learning.counting import Sounds
from acorns.agent.learning.locating import Background
from acorns.agent.matrices.concept import Concept, Saying
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.frames import unit

MOST_EPISODES, PASSES = 500, 4
MARGIN = 1.5  # by which a right word must win, in the search's units
STEP = 0.5  # of an error, against the weight of one saying


def contrasted(concepts: Sequence[Concept], sounds: Sounds, background: Background) -> list[Concept]:
    """A perceptron with a margin: a word that is missed moves towards its saying, and a false one away from the sound.

    So a slot's value counts for less what it shares with its rivals, and with whatever else commands say. Plain words
    are left as they are: their few sentences do not show what else will be said around them.
    """
    if not (words := [concept for concept in concepts if concept.slot and not concept.decoy]):
        return list(concepts)
    lexicon, said = Lexicon(words, words[0].matrix.shape[1]), defaultdict[int, list[tuple[int, Saying]]](list)
    matrices = np.split(lexicon.rows, lexicon.bounds[1:-1])  # views: the next search sees each step
    for number, word in enumerate(words):
        for saying in word.sayings:
            said[saying.episode].append((number, saying))
    episodes, random = sorted(said)[-MOST_EPISODES:], np.random.default_rng(0)
    for episode in (episodes[n] for _ in range(PASSES) for n in random.permutation(len(episodes))):
        frames, tags = sounds[episode], sounds.examples[episode].tags
        right = np.array([word.tags[0] in tags for word in words])
        path = background.path(lexicon, frames, np.where(right, -MARGIN, MARGIN).astype(np.float32))
        found = {words[word.concept].tags for word in path}
        errors = [(word.concept, word.start, word.end, -STEP) for word in path if not right[word.concept]]
        errors += [(n, start, end, STEP) for n, (_, start, end) in said[episode] if words[n].tags not in found]
        for number, start, end, step in errors:
            matrix, stretch = matrices[number], frames[start:end]
            matrix[:] = unit(matrix + step / len(words[number].sayings) * stretch[align(matrix, stretch)[1]])
    moved = dict(zip(words, matrices, strict=True))
    return [replace(c, matrix=moved[c].astype(np.float16).astype(np.float32)) if c in moved else c for c in concepts]
