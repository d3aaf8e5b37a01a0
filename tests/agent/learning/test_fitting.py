"""The mathematics of sleep, on made-up frames."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize

from acorns.agent.hearing.timbre import TIMBRE
from acorns.agent.learning.examples import Sense, Taught
from acorns.agent.learning.metric import fit_metric
from acorns.agent.learning.trimming import trim
from acorns.agent.matrices.concept import AFTER, BEFORE, LAGS, activations, stacked, unit
from acorns.agent.matrices.responses import Responses
from acorns.agent.numeric.logistic import LEAST_WEIGHT, logistic

WIDTH = 48


def example(number, tag, frames):
    return Taught(number, np.pad(frames, ((0, 0), (1, TIMBRE))).astype(np.float32), frozenset({tag}))


@pytest.mark.parametrize("seed", range(5))
def test_logistic_regression_finds_what_scipy_does(seed):
    random, count = np.random.default_rng(seed), LEAST_WEIGHT + 10 * seed
    inputs, signs = random.normal(0, 0.3, (300, 20)).astype(np.float32), np.where(np.arange(300) < count, 1, -1)
    inputs[:count] += 0.1

    def loss(point):
        return np.logaddexp(0, -signs * (inputs @ point[:-1] + point[-1])).sum() + point[:-1] @ point[:-1] / 30

    assert loss(np.append(*logistic(inputs, count, 15))) < 1.002 * minimize(loss, np.zeros(21)).fun


@pytest.mark.parametrize("frames", [1, 4, 7, 40])
def test_listening_in_8_bits_gives_the_activations_that_sleep_fitted(frames):
    random, concepts = np.random.default_rng(frames), []
    for first, last in (0, 10), (3, 9), (8, 9), (0, 0):
        matrix = np.zeros((len(LAGS), WIDTH), np.float32)
        matrix[first:last] = random.normal(size=(last - first, WIDTH))
        concepts.append(SimpleNamespace(matrix=matrix, matrix_bias=random.normal()))
    smooth = unit(random.normal(size=(BEFORE + frames + AFTER, WIDTH)))
    exact = activations(smooth, *stacked(concepts, WIDTH))
    assert Responses(concepts, WIDTH).to(smooth) == pytest.approx(exact, abs=0.08)


def test_the_metric_plays_down_what_differs_between_sayings_in_sentences():
    random = np.random.default_rng(0)
    word, spans = random.normal(size=(20, WIDTH)), {}
    for number in range(40):
        voice = np.eye(WIDTH)[0] * random.normal(0, 4)
        spans[example(number, "a", word + voice + random.normal(0, 0.3, word.shape))] = (0, 20)
    gains = np.linalg.norm(fit_metric([Sense("a", spans, inside=True)], WIDTH), axis=1)
    assert gains[0] < 0.3 * gains[1:].min()
    assert (fit_metric([Sense("a", spans, inside=False)], WIDTH) == np.eye(WIDTH)).all()


def test_a_word_is_cut_free_of_a_neighbour_that_others_have_untagged_but_keeps_what_they_have_tagged():
    random = np.random.default_rng(0)
    sounds = {name: unit(random.normal(size=(10, WIDTH))) for name in ("soy", "oat", "milk", "with")}

    def sense(kind, first, end):
        said = np.concatenate([sounds[kind], sounds["milk"], sounds["with"]])
        takes = [example(first + n, kind, said + random.normal(0, 0.07, said.shape)) for n in range(6)]
        return Sense(kind, dict.fromkeys(takes, (0, end)), inside=True)

    soy, oat = sense("soy", 0, 30), sense("oat", 10, 20)
    trim([soy, oat], [], np.eye(WIDTH, dtype=np.float32))
    assert all(start == 0 and 18 <= end <= 22 for start, end in [*soy.spans.values(), *oat.spans.values()])

    mislaid = sense("oat", 20, 10)  # these have "milk with" untagged, so nothing sets that stretch apart
    soy.spans = dict.fromkeys(soy.spans, (10, 30))
    trim([soy, mislaid], [], np.eye(WIDTH, dtype=np.float32))
    assert set(soy.spans.values()) == {(10, 30)}
