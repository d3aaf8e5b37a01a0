"""Fits the two small networks that judge a word from its evidence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as surprise

from acorns.agent.decoding.calibration import Calibration
from acorns.protocols.speech import Floats

Group = tuple[str, str]  # the kinds of a lesson and of a trial

MEMBERS, UNITS = 4, 8  # each network is the mean of several, which go wrong in different places
DECAY, ROUNDS, STEPS = 1e-3, 7, 40
FIRST_LOOK = 0.15  # it decides only whether a word is added
SAME_WORD = 0.82  # Debian's packages hold some words twice, under two names; a likeness above this gives them away
ALLOWED: dict[Group, float] = {  # false words: in an hour of talk, or else in one trial
    ("lone", "talk"): 0.8,  # words taught alone by one person
    ("lone", "unknown"): 0.015,  # that person's other words
    ("lone", "near"): 0.04,  # and rhymes and half phrases
    ("lone", "foreign"): 0.09,  # other people's unknown words
    ("crowd", "talk"): 0.8,  # words taught alone by several
    ("crowd", "unknown"): 0.03,
    ("crowd", "foreign"): 0.03,
    ("strings", "talk"): 30.0,
    ("commands", "talk"): 8.0,
    ("free", "other"): 0.03,
}
WORTH = {False: 3.0, True: 2.0}  # of a right word against a false one that has no allowance: alone, and in sentences


@dataclass
class Candidate:
    """A word that the search found, at each look that was taken at it."""

    course: str
    trial: str
    inside: bool
    right: bool
    measures: Floats
    settled: NDArray[np.bool_]

    @property
    def group(self) -> Group:
        return self.course.split()[0], self.trial

    @property
    def looks(self) -> Floats:
        """The first, and three of those at which it could be committed."""
        at = np.flatnonzero(self.settled)
        return self.measures[[0, *at[np.linspace(0, len(at) - 1, 3).round().astype(int)]]]


def _fit(found: Sequence[Candidate], amounts: Mapping[Group, float]) -> tuple[Floats, Floats, Floats]:
    """One network's two layers, and each word's odds. A word is committed at its best look, so that is what counts."""
    measures, right = torch.tensor(np.stack([word.looks for word in found])), torch.tensor([w.right for w in found])
    mean, spread = measures.flatten(0, 1).mean(0), measures.flatten(0, 1).std(0) + 1e-2
    inputs, weights = (measures - mean) / spread, torch.where(right, WORTH[found[0].inside], 1.0)
    groups = {key: torch.tensor([w.group == key for w in found]) & ~right for key in ALLOWED if amounts[key]}
    torch.manual_seed(0)
    hidden, direct = nn.Linear(len(mean), MEMBERS * UNITS), nn.Linear(len(mean), MEMBERS)
    out = nn.Parameter(0.3 * torch.randn(MEMBERS * UNITS))

    def odds(rows: Tensor) -> Tensor:
        return direct(rows) + (out * hidden(rows).tanh()).unflatten(-1, (MEMBERS, UNITS)).sum(-1)

    def descend(chosen: Tensor) -> None:
        parameters = [out, *hidden.parameters(), *direct.parameters()]
        optimiser = torch.optim.LBFGS(parameters, max_iter=STEPS, line_search_fn="strong_wolfe")
        rows, target, weight = inputs[chosen], right[chosen, None].float().expand(-1, MEMBERS), weights[chosen, None]

        def loss() -> Tensor:
            optimiser.zero_grad()
            each = odds(rows)
            errors = surprise(each[:, 1:].amax(1), target, weight) + FIRST_LOOK * surprise(each[:, 0], target, weight)
            size = hidden.weight.square().sum() + out.square().sum() + 0.2 * direct.weight.square().sum()
            (total := errors * len(rows) / weights[right].sum() + DECAY * size / MEMBERS).backward()
            return total

        optimiser.step(loss)

    chosen = right | (torch.rand(len(found)) < 0.2)
    for round_ in range(ROUNDS):
        descend(chosen)
        best = odds(inputs).detach().mean(-1)[:, 1:].amax(1)
        chosen = right | (best > -8)  # the rest is refused beyond doubt
        for key, members in groups.items() if 0 < round_ < ROUNDS - 1 else ():
            rate = float(torch.sigmoid(3 * best[members]).sum() + 0.1) / amounts[key]
            weights[members] = (weights[members] * min(3, (rate / ALLOWED[key]) ** 0.8)).clamp(min=0.3)
    print({key: round(float(weights[m].mean()), 1) for key, m in groups.items() if m.sum() > 50})
    first, second = (
        torch.cat([(x.weight / spread).T, (x.bias - x.weight @ (mean / spread))[None]]) for x in (hidden, direct)
    )
    return first.detach().numpy(), torch.cat([second.mean(1), out / MEMBERS]).detach().numpy(), best.numpy()


def _surety(odds: Floats, right: NDArray[np.bool_]) -> tuple[float, float]:
    """Logistic regression, by Newton's method."""
    inputs, weights = np.column_stack([odds, np.ones(len(odds))]), np.zeros(2)
    for _ in range(20):
        chance = 1 / (1 + np.exp(-inputs @ weights))
        weights += np.linalg.solve(inputs.T * chance * (1 - chance) @ inputs, inputs.T @ (right - chance))
    return round(float(weights[0]), 3), round(float(weights[1]), 3)


def fit_judge(fitted: Calibration, found: Sequence[Candidate], tried: Mapping[Group, float]) -> Calibration:
    """`tried` has the hours of talk, and otherwise the words or trials. It prints what was found and false of each."""
    twice = {id(w) for w in found if w.course.endswith("spoken") and not w.right and w.measures[-1, 0] > SAME_WORD}
    kinds = [[w for w in found if w.inside == inside and w.settled.any() and id(w) not in twice] for inside in (0, 1)]
    amounts = {key: sum(n for (c, t), n in tried.items() if (c.split()[0], t) == key) for key in ALLOWED}
    hidden, weights, odds = zip(*(_fit(kind, amounts) for kind in kinds), strict=True)
    words, best = [*kinds[0], *kinds[1]], np.concatenate(odds)
    reported = Counter((w.course, w.trial, w.right) for w, each in zip(words, best, strict=True) if each > 0)
    for (course, trial), n in sorted(tried.items()):
        print(f"{course}, {trial}: {reported[course, trial, True] / n:.2f}, {reported[course, trial, False] / n:.2f}")
    near = (best > -2) & [word.trial != "near" for word in words]
    surety = _surety(best[near], np.array([word.right for word in words])[near])
    return replace(fitted, hidden=np.array(hidden), weights=np.array(weights), surety=surety)
