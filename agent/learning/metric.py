"""A brain's own measure of likeness: it plays down the ways in which its teachers' sayings of one word differ."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from acorns.agent.learning.examples import Sense, lined_up
from acorns.protocols.speech import Floats

SAYINGS = 60  # of a word that are compared, at most
RIDGE = 0.25  # of the mean variance, added in every direction
DOUBT = 500  # and as much as this many frames that differ alike in every direction


def fit_metric(senses: Sequence[Sense], width: int) -> Floats:
    """The matrix that whitens those differences, frame by frame.

    Only words from sentences count. For words said alone, the prior's projection is already as good.
    """
    scatter, count = np.zeros((width, width)), 0
    for sense in (sense for sense in senses if sense.inside and len(sense.spans) > 1):
        sayings = [(example.frames, span) for example, span in islice(sense.spans.items(), SAYINGS)]
        frames = np.stack([said[path] for (said, _), path in zip(sayings, lined_up(sayings), strict=True)])
        differences = (frames - frames.mean(axis=0)).reshape(-1, width)
        scatter += differences.T @ differences
        count += len(differences)
    if not count:
        return np.eye(width, dtype=np.float32)
    spreads, axes = np.linalg.eigh(scatter)
    scales = (spreads / (spreads.mean() + 1e-9) + RIDGE + DOUBT / count) ** -0.5
    return np.asarray(axes * scales @ axes.T, np.float32)
