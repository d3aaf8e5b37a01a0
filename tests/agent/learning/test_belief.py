"""Weighing the tags of scenes, given the activations that held-out matrices might have."""

import numpy as np

from acorns.agent.learning import belief
from acorns.agent.learning.examples import Taught
from acorns.agent.parts.episode import Episode

TAGS = ["coffee", "iced_coffee", "milk", "sugar"]
RANDOM = np.random.default_rng(0)
SAID = np.eye(len(TAGS), dtype=bool)[np.arange(160) % len(TAGS)]
IN_VIEW = np.array([row | np.roll(row, RANDOM.integers(1, len(TAGS))) for row in SAID])  # and one thing more
CLEAR = RANDOM.normal(-6, 0.6, SAID.shape) + 9 * SAID
NO_PARTS = np.zeros((len(TAGS), len(TAGS)), bool)


def share_believed(monkeypatch, tag, rounds, holds=NO_PARTS):
    """Of the scenes in which the tag was said. The last table of peaks serves all later rounds."""
    monkeypatch.setattr(belief, "_held_out", lambda *_: (rounds.pop(0) if len(rounds) > 1 else rounds[0], holds))
    seen = [[TAGS[n] for n in np.flatnonzero(row)] for row in IN_VIEW]
    examples = [Taught(n, np.zeros((1, 1), np.float32), frozenset(tags)) for n, tags in enumerate(seen)]
    episodes = {n: Episode(n, None, dict.fromkeys(tags, 1.0), "scene") for n, tags in enumerate(seen)}
    believed = np.array([tag in example.tags for example in belief.believed(examples, episodes, [])])
    return believed[SAID[:, TAGS.index(tag)]].mean()


def test_a_faint_word_is_not_lost_when_its_second_try_comes_out_worse(monkeypatch):
    faint, lost = CLEAR.copy(), CLEAR.copy()
    faint[:, 2] -= 7.7 * SAID[:, 2]
    lost[:, 2] -= 9 * SAID[:, 2]
    assert share_believed(monkeypatch, "milk", [faint, lost]) > 0.7
    assert share_believed(monkeypatch, "milk", [lost]) == 0


def test_a_word_is_not_explained_away_by_a_longer_one_that_merely_stirs_at_it(monkeypatch):
    peaks, holds = CLEAR.copy(), NO_PARTS.copy()
    holds[1, 0] = True
    peaks[:, 0] += 9 * SAID[:, 1]
    peaks[:, 1] += 4.5 * SAID[:, 0] * (np.arange(len(SAID)) % 12 == 0)
    assert share_believed(monkeypatch, "coffee", [peaks], holds) > 0.8
