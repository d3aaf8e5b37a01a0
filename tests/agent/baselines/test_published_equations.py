"""The reports' equations and procedures, on cases small enough to work by hand."""

import doctest
from importlib import import_module

import numpy as np
import pytest
from scipy import sparse

from acorns.agent.baselines.factorising import explain, factorise, mapping, normalised, single_out
from acorns.agent.baselines.hierarchy import NEVER, Network, begin, best_visit, search
from acorns.agent.baselines.keywords import KeywordSearch
from acorns.agent.baselines.remembering import Remembered, confidence
from acorns.agent.local_alignment import local_alignments, quality_scores
from acorns.agent.matrices import ConceptMatrices, SymbolLearner
from acorns.agent.parts.frames import Layout
from acorns.agent.quantizer.quantisers import merging
from acorns.agent.quantizer.slvq import radii

approx = pytest.approx


def column(*labels):
    return np.array(labels)[:, None]


@pytest.mark.parametrize("module", ["baselines.factorising", "local_alignment", "matrices", "quantizer.quantisers"])
def test_the_examples_in_docstrings(module):
    failed, tried = doctest.testmod(import_module(f"acorns.agent.{module}"))
    assert tried and not failed


def test_eq_2_4_and_2_5_give_the_sparsest_cluster_the_largest_radius():
    # Clusters at 0, 1 and 5, of 2, 1 and 1 frames: w = (1 + 5)/4, (2 + 4)/4, (10 + 4)/4.
    places = np.float32([0, 1, 5])
    assert radii(np.abs(places[:, None] - places), np.float32([2, 1, 1]), 0.1, 0.5) == approx([0.1, 0.1, 0.5])
    # With 1, 1 and 2 frames: w = 11/4, 9/4, 9/4. With 1 each: w = 2, 5/3, 3, and 2 is a quarter of the way up.
    assert radii(np.abs(places[:, None] - places), np.float32([1, 1, 2]), 0.1, 0.5) == approx([0.5, 0.1, 0.1])
    assert radii(np.abs(places[:, None] - places), np.float32([1, 1, 1]), 0.1, 0.5) == approx([0.2, 0.1, 0.5])


# At lag 1, a has the pairs 00, 01 and 10, and b has 01 twice, 10 and 12.
#   eq. 2.6, 2.7   a: 00 = 01 = 1/2 + 1/3, 10 = 1 + 1/3      b: 01 = 1 + 2/4, 10 = 12 = 1/2 + 1/4
#   eq. 2.8 for a  00: 1 - 1/2   01: (5/6)/(5/6 + 3/2) - 1/2 = -1/7   10: (4/3)/(4/3 + 3/4) - 1/2 = 7/50   12: -1/2
# At lag 2, a has 01 and 00, and b has 00, 11 and 02.
#   eq. 2.6, 2.7   a: 00 = 01 = 1/2 + 1/2                    b: 00 = 02 = 1/2 + 1/3, 11 = 1 + 1/3
#   eq. 2.8 for a  00: 1/(1 + 5/6) - 1/2 = 1/22   01: 1/2   02 and 11: -1/2
LESSONS = [(column(0, 0, 1, 0), ["a"]), (column(0, 1, 0, 1, 2), ["b"])]
HEARD = column(0, 0, 1, 0, 2)  # its last pairs, 02 at lag 1 and 12 at lag 2, were never seen
LAG_1, LAG_2 = np.array([0, 1 / 2, -1 / 7, 7 / 50, 0]), np.array([0, 0, 1 / 2, 1 / 22, 0])


def test_eq_2_6_to_2_9():
    matrices = ConceptMatrices(LESSONS, 3, lags=(1, 2))
    assert matrices.activations(HEARD) == approx(np.outer(LAG_1 + LAG_2, [1, -1]), abs=1e-6)
    ahead = np.roll(LAG_1, -1) + np.roll(LAG_2, -2)
    assert matrices.activations(HEARD, both_ways=True)[:, 0] == approx(LAG_1 + LAG_2 + ahead, abs=1e-6)


def test_eq_2_10_weighs_the_streams():
    lessons = [(np.hstack([labels, np.full_like(labels, n)]), tags) for n, (labels, tags) in enumerate(LESSONS)]
    matrices = ConceptMatrices(lessons, 3, lags=(1,), stream_weights=(2, 3))
    second = np.array([0, -1, -1, -1, -1]) / 2  # the pair 11, which only b has in that stream
    assert matrices.activations(np.hstack([HEARD, np.ones_like(HEARD)]))[:, 0] == approx(2 * LAG_1 + 3 * second)


def test_pruning_drops_the_small_shares_and_keeps_the_answer():
    matrices = ConceptMatrices(LESSONS, 3, lags=(1,))
    assert matrices.entries == 6
    matrices.prune(0.4)  # a's 5/14 of 01, and b's 9/25 of 10
    assert matrices.entries == 4
    assert matrices.activations(HEARD)[:, 0] == approx([0, 1 / 2, -1 / 2, 7 / 50, 0])


def test_any_symbols_can_be_learned():
    learner, random = SymbolLearner(lags=(1, 2, 3), prune=0.2), np.random.default_rng(0)
    assert learner.predict("nothing yet") is None
    motifs = {"rise": [("C", 4), ("E", 4), ("G", 4), ("C", 5)], "fall": [("C", 5), ("G", 4), ("E", 4), ("C", 4)]}

    def tune(tag):
        return [*random.integers(0, 9, 8).tolist(), *motifs[tag], *random.integers(0, 9, 8).tolist()]

    for tag in list(motifs) * 20:
        learner.learn(tune(tag), [tag])
    assert [learner.predict(tune(tag), 2, 5) for tag in list(motifs) * 5] == list(motifs) * 5
    assert 8 <= learner.activations(tune("rise"))["rise"].argmax() < 12
    assert learner.predict(["never", "seen"]) is None and learner.predict([]) is None


def test_eq_2_2_with_a_seed():
    quality = np.exp(quality_scores(np.float32([[0.8, 0.9, 0.1], [0.1, 0.5, 1.0]]))[0])
    # A seed is d, a gap multiplies by 1 - 1.1 (1 - d), and a substitution by 1 + 1.1 d.
    assert quality == approx(np.array([[0.8, 0.9, 0.1], [0.1, 0.8 * 1.55, 0.9 * 2.1]]), rel=1e-5)
    assert np.exp(quality_scores(np.float32([[1, 0, 0], [0, 1, 0.9]]))[0][1, 2]) == approx(2.1 * 0.89, rel=1e-5)


def test_quality_scores_can_go_on_from_earlier_rows():
    similarity = np.random.default_rng(0).uniform(-0.5, 1, (30, 20)).astype(np.float32)
    whole, rest = (
        quality_scores(similarity, 0.4),
        quality_scores(similarity[11:], 0.4, quality_scores(similarity[:11], 0.4)),
    )
    assert rest[0] == approx(whole[0][11:]) and (rest[2] + 11 * 20 == whole[2][11:]).all()


def test_backtracking_finds_each_shared_stretch_best_first():
    first, second = np.eye(20)[[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]], np.eye(20)[[7, 8, 9, 15, 16, 1, 2, 2, 3, 4, 17]]
    found = local_alignments(first @ second.T, par=0.5)
    assert [(a.rows.tolist(), a.columns.tolist()) for a in found] == [
        ([1, 2, 2, 3, 4], [5, 6, 7, 8, 9]),
        ([7, 8, 9], [0, 1, 2]),
    ]


def utterances(*texts):
    """Each letter is a word of six frames of its own; the capitals are the tags."""
    sounds = np.eye(60, dtype=np.float32).reshape(10, 6, 60)
    frames = [np.concatenate([sounds[ord(letter) - ord("a")] for letter in text.lower()]) for text in texts]
    tags = [{letter: 1.0 for letter in text if letter.isupper()} for text in texts]
    return [Remembered(Layout(60).frames(np.zeros(len(f)), f), t, False) for f, t in zip(frames, tags, strict=True)]


def discovered(lessons, window):
    discovery = KeywordSearch(lessons, window)
    discovery.go_on(0)
    return {(e.lesson, e.start, e.end, "".join(sorted(e.tags))) for kept in discovery.found.values() for e in kept}


def test_an_uncertain_segment_is_settled_by_a_later_utterance():
    lessons = utterances("AeB", "BfA", "gAC")
    assert {(1, 0, 6, "AB"), (1, 12, 18, "AB")} <= discovered(lessons[:2], 0)
    assert {(1, 0, 6, "AB"), (1, 12, 18, "A"), (2, 6, 12, "A")} <= discovered(lessons, 0)


def test_the_window_bounds_what_is_compared():
    lessons = utterances("AeB", "CfD", "gAhD")
    assert (2, 6, 12, "A") in discovered(lessons, 2)
    assert (2, 6, 12, "A") not in discovered(lessons, 1)


def test_nmf_lowers_the_divergence_and_finds_the_parts():
    random = np.random.default_rng(0)
    true = normalised(np.kron(np.eye(3), np.ones((4, 1))).astype(np.float32))
    data = (random.integers(0, 2, (40, 3)) * random.uniform(5, 20, (40, 3)) @ true.T).astype(np.float32)
    masses, uses, divergences = random.random((12, 3), np.float32), np.ones((40, 3), np.float32), []
    for _ in range(12):
        masses, uses = factorise(sparse.csr_array(data), masses, uses, 5)
        model = uses @ normalised(masses).T + 1e-12
        divergences.append((data * np.log((data + 1e-12) / model) - data + model).sum())
    assert (np.diff(divergences) < 1e-3).all() and divergences[-1] < 0.01
    assert explain(sparse.csr_array(np.float32([[2, 0, 6]]) @ true.T), true, 5)[0] == approx([2, 0, 6], abs=1e-4)


def test_singling_out_keeps_the_simple_scenes_and_the_peek_matrix_names_them():
    things = np.float32([[1, 1, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 1, 1, 1]])
    named = np.float32([[1, 1, 0], [1, 0, 0], [0, 1, 1], [0, 1, 0], [1, 1, 1], [0, 0, 1], [1, 0, 0]])
    assert sorted(single_out(named @ things, 3).tolist()) == sorted(things.tolist())
    assert mapping(named, named[:, ::-1] * 2) == approx(np.eye(3)[::-1] / 2, abs=0.01)


def test_the_merging_quantiser_agrees_with_a_plain_reading_of_the_text():
    frames = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    clusters = [[frame] for frame in frames[:8]]
    for frame in frames[8:]:
        centres = np.array([np.mean(points, axis=0) for points in clusters])
        table = np.linalg.norm(centres[:, None] - centres, axis=2) + 1e9 * np.eye(8)
        distances = np.linalg.norm(centres - frame, axis=1)
        if distances.min() > table.min():
            first, second = np.unravel_index(table.argmin(), table.shape)
            clusters[first], clusters[second] = clusters[first] + clusters[second], [frame]
        else:
            clusters[distances.argmin()].append(frame)
    expected = sorted(np.mean(points, axis=0).tolist() for points in clusters)
    assert np.array(sorted(merging(frames, 8).tolist())) == approx(np.array(expected), abs=1e-4)


def test_the_hierarchy_sums_its_three_levels_and_obeys_pruning():
    half = np.full(2, np.log(0.5), np.float32)
    steps, opens = np.float32([[NEVER, -0.1, NEVER]] * 2), np.float32([-1])
    network = Network(
        half,
        half,
        column(0, 1),
        np.float32([[-0.2], [-0.3]]),
        steps,
        np.array([0, 2]),
        steps[:1, :1].copy(),
        opens,
        np.float32([0.5]),
    )
    fits = np.float32([[-9, -9], [3, -9], [3, -9], [-9, 3], [-9, -9]])
    gains, starts, _, _ = search(network, begin(network, 5), fits, 0)
    # The word opens, its two states each call a unit, and the units stay once and return twice.
    assert gains[3, 0] == approx(9 + 3 * 0.5 - 1 - 0.2 - 0.1 - 0.3 + 3 * np.log(0.5)) and starts[3, 0] == 1
    assert best_visit(network, fits) == [(0, 1, 3, -1), (1, 3, 4, 1)]
    assert best_visit(network._replace(steps=np.full((2, 3), NEVER, np.float32)), fits) == []


def test_confidence_is_the_lead_as_a_share_of_all():
    assert confidence(np.array([5, -4, 2, 3])) == approx(0.2)
    assert confidence(np.array([-1, -2])) == 0
