"""What is lost without the Concept Matrices, and without SLVQ. The calibration stays as it is.

python benchmarks/parts.py SPEECH
"""

import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from accuracy_common import exact, listen_to, percent, report, tags_in, task, teach

from acorns.agent.decoding import decoder
from acorns.agent.learning.contrasting import Contraster
from acorns.agent.learning.prior import load_prior
from acorns.agent.quantizer.slvq import Slvq

TASKS = ("other-voices", "s1"), ("tv-on", "s1"), ("strangers", "a"), ("digit-strings", "a"), ("orders-40", "a")


def measured(model, test):
    unknown = [bool(tags_in(model, listen_to(row.path))) for row in test if not row.tags]
    return [exact(model, [row for row in test if row.tags]), percent(unknown)] if unknown else exact(model, test)


def one_saying(known):
    """Each word is its saying of middle length, as recorded, in place of what is counted over all of them."""

    def plain(concept):
        said = sorted(concept.sayings, key=lambda s: s.end - s.start)[len(concept.sayings) // 2]
        return replace(concept, matrix=known.examples[said.episode].sounds[said.start : said.end], sayings=(said,))

    return replace(known, concepts=list(map(plain, known.concepts)))


def no_contrasts(known):
    """Each word is told from talk alone, and not from the other words."""
    with patch.object(Contraster, "_foils", lambda *_: ()):
        return replace(known, contrasts={}).contrasted()


def flat_background(known):
    """Every frame counts as explained as well as the lesson's are on average."""
    centroids = known.codebook.centroids[0] / np.linalg.norm(known.codebook.centroids[0], axis=1, keepdims=True).clip(
        1e-6
    )
    mean = np.mean([(example.sounds @ centroids.T).max(axis=1).mean() for example in known.examples.values()])
    return patch.object(decoder, "explained_by", lambda _, sounds, labels: np.full(len(labels), mean, np.float32))


for name, fold in TASKS:
    lesson, test = task(sys.argv[1], name, fold)
    model = teach(lesson)
    known, figures = model.learner.vocabulary, {"whole": measured(model, test)}
    with flat_background(known):
        figures["no_background"] = measured(model, test)
    model.learner.vocabulary = no_contrasts(known)
    figures["no_rivals"] = measured(model, test)
    model.learner.vocabulary = one_saying(known)
    figures["no_matrices"] = measured(model, test)
    model.learner.vocabulary = replace(known, codebook=load_prior(model.preset).codebook)
    with patch.object(Slvq, "adapt"):
        figures["frozen_background"] = measured(model, test)
    report(name, **figures)
