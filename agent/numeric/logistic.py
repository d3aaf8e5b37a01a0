"""Logistic regression. The recognizer fits it for each lesson, and scipy's optimiser would cost that process 35 MB."""

from collections import deque
from collections.abc import Callable

import numpy as np

from acorns.protocols.speech import Floats

LEAST_WEIGHT = 20  # a word's sayings together weigh as much as this many impostors, however few they are
STEPS, REMEMBERED, TOLERANCE = 60, 10, 1e-4


def minimum(function: Callable[[Floats], tuple[float, Floats]], point: Floats) -> Floats:
    """Of a convex function that gives its value and its gradient, by L-BFGS with backtracking."""
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=REMEMBERED)
    value, gradient = function(point)
    scale = 1 / (float(np.linalg.norm(gradient)) + 1e-9)
    for _ in range(STEPS):
        step, shares = -gradient, []
        for moved, turned, curvature in reversed(history):
            shares.append(moved @ step / curvature)
            step -= shares[-1] * turned
        step *= scale
        for moved, turned, curvature in history:
            step += (shares.pop() - turned @ step / curvature) * moved
        for _ in range(20):
            new_value, new_gradient = function(point + step)
            if new_value <= value + 1e-4 * float(gradient @ step):
                break
            step /= 2
        point, turned = point + step, new_gradient - gradient
        if value - new_value <= TOLERANCE * max(value, 1) or (curvature := float(step @ turned)) <= 0:
            break
        history.append((step, turned, curvature))
        value, gradient, scale = new_value, new_gradient, curvature / float(turned @ turned)
    return point


def logistic(inputs: Floats, count: int, freedom: float) -> tuple[Floats, float]:
    """The weights and bias that tell the first `count` rows from the others. `freedom` is the inverse L2 penalty."""
    signs = np.where(np.arange(len(inputs)) < count, 1, -1).astype(np.float32)
    weights = np.where(signs > 0, max(1, LEAST_WEIGHT / count), 1).astype(np.float32)
    middle = (inputs[:count].mean(axis=0) + inputs[count:].mean(axis=0)) / 2
    centred = inputs - middle

    def loss(point: Floats) -> tuple[float, Floats]:
        slope = point[:-1]
        costs = np.logaddexp(0, -signs * (centred @ slope + point[-1]))
        pull = signs * weights * np.expm1(-costs)
        gradient = np.append(pull @ centred + slope / freedom, pull.sum())
        return float(weights @ costs + slope @ slope / (2 * freedom)), gradient

    best = minimum(loss, np.zeros(inputs.shape[1] + 1, np.float32))
    return best[:-1], float(best[-1] - best[:-1] @ middle)
