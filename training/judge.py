"""Fits the small networks that judge a word from its evidence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as surprise
from torch.nn.functional import linear, softplus

from acorns.agent.decoding.calibration import Calibration, Judge
from acorns.agent.decoding.evidence import MEASURES
from acorns.protocols.speech import Floats

Group = tuple[str, str]  # the kinds of a lesson and of a trial

MEMBERS, UNITS = 6, 8  # each network is the mean of several, which go wrong in different places
ROUNDS, STEPS = 7, 40
DECAY = {Judge.ALONE: 8e-4, Judge.INSIDE: 4e-4, Judge.COMMAND: 8e-4, Judge.GIVEN: 1e-3}
FIRST_LOOK = 0.15  # it decides only whether a word is added
SAME_WORD = 0.82  # Debian's packages hold some words twice, under two names; a likeness above this gives them away
ALLOWED: dict[Group, float] = {  # false words: in an hour of talk, or else in one trial
    ("lone", "talk"): 2.5,  # words taught alone by one person, in talk that is in their own language
    ("lone", "unknown"): 0.02,  # that person's other words, some of which rhyme by chance
    ("lone", "near"): 0.1,  # and rhymes and half phrases
    ("lone", "foreign"): 0.09,  # other people's unknown words
    ("lone", "half"): 0.025,  # half of a long word
    ("crowd", "half"): 0.06,
    ("once", "half"): 0.04,
    ("once", "talk"): 2.5,  # with one take, which does not show how the word varies
    ("once", "unknown"): 0.07,
    ("crowd", "talk"): 0.6,  # words taught alone by several
    ("crowd", "unknown"): 0.05,
    ("crowd", "foreign"): 0.05,
    ("strings", "talk"): 60.0,
    ("commands", "talk"): 3.0,  # words that would make a command stand
    ("free", "other"): 0.06,
}
# Of a right word, against a false one with no allowance.
WORTH = {Judge.ALONE: 3.0, Judge.INSIDE: 3.0, Judge.COMMAND: 2.0, Judge.GIVEN: 1.0}
# Simulated sentences are joined from words, so they do not show how these behave in real ones.
OF_THE_VOICE = {"strangeness", "spectral_contrast"}
# And these would only tell its few lessons apart.
OF_THE_LESSON = {"agreement", "usual_agreement"}
# More of these never counts against a word. Left free, a network may find exceptions that only the simulation has.
IN_FAVOUR = {"likeness", "beginning", "ending", "worst", "gain", "contrast", "spectral_contrast", "lead", "expected"}
UNHEEDED = {Judge.INSIDE: OF_THE_VOICE | OF_THE_LESSON}


@dataclass
class Candidate:
    """A word that the search found, at each look that was taken at it."""

    course: str
    trial: str
    judge: Judge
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


def _fit(judge: Judge, found: Sequence[Candidate], amounts: Mapping[Group, float]) -> tuple[Floats, Floats, Floats]:
    """One network's two layers, and each word's odds. A word is committed at its best look, so that is what counts."""
    measures, right = torch.tensor(np.stack([word.looks for word in found])), torch.tensor([w.right for w in found])
    mean, spread = measures.flatten(0, 1).mean(0), measures.flatten(0, 1).std(0) + 1e-2
    spread[[MEASURES.index(name) for name in UNHEEDED.get(judge, ())]] = torch.inf
    inputs, weights = (measures - mean) / spread, torch.where(right, WORTH[judge], 1.0)
    groups = {key: torch.tensor([w.group == key for w in found]) & ~right for key in ALLOWED if amounts[key]}
    torch.manual_seed(0)
    hidden, direct = nn.Linear(len(mean), MEMBERS * UNITS), nn.Linear(len(mean), MEMBERS)
    out = nn.Parameter(0.3 * torch.randn(MEMBERS * UNITS))

    rising = torch.tensor([name in IN_FAVOUR for name in MEASURES])

    def slopes(layer: nn.Linear) -> Tensor:
        return torch.where(rising, softplus(layer.weight, beta=20), layer.weight)

    def odds(rows: Tensor) -> Tensor:
        units = out.abs() * linear(rows, slopes(hidden), hidden.bias).tanh()
        return linear(rows, slopes(direct), direct.bias) + units.unflatten(-1, (MEMBERS, UNITS)).sum(-1)

    def descend(chosen: Tensor) -> None:
        parameters = [out, *hidden.parameters(), *direct.parameters()]
        optimiser = torch.optim.LBFGS(parameters, max_iter=STEPS, line_search_fn="strong_wolfe")
        rows, target, weight = inputs[chosen], right[chosen, None].float().expand(-1, MEMBERS), weights[chosen, None]

        def loss() -> Tensor:
            optimiser.zero_grad()
            each = odds(rows)
            errors = surprise(each[:, 1:].amax(1), target, weight) + FIRST_LOOK * surprise(each[:, 0], target, weight)
            size = slopes(hidden).square().sum() + out.square().sum() + 0.2 * slopes(direct).square().sum()
            (total := errors * len(rows) / weights[right].sum() + DECAY[judge] * size / MEMBERS).backward()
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
        torch.cat([(slopes(x) / spread).T, (x.bias - slopes(x) @ (mean / spread))[None]]) for x in (hidden, direct)
    )
    return first.detach().numpy(), torch.cat([second.mean(1), out.abs() / MEMBERS]).detach().numpy(), best.numpy()


def regression(measures: Floats, right: NDArray[np.bool_]) -> Floats:
    """Logistic, by Newton's method: a weight for each measure, and the offset."""
    inputs = np.column_stack([measures, np.ones(len(measures))])
    weights, ridge = np.zeros(inputs.shape[1]), 0.01 * np.eye(inputs.shape[1])
    for _ in range(20):
        chance = 1 / (1 + np.exp(-inputs @ weights))
        slope = inputs.T @ (right - chance) - ridge @ weights
        weights += np.linalg.solve(inputs.T * chance * (1 - chance) @ inputs + ridge, slope)
    return weights.astype(np.float32)


def fit_judge(fitted: Calibration, found: Sequence[Candidate], tried: Mapping[Group, float]) -> Calibration:
    """`tried` has the hours of talk, and otherwise the words or trials. It prints what was found and false of each."""
    twice = {id(w) for w in found if w.course.endswith("spoken") and not w.right and w.measures[-1, 0] > SAME_WORD}
    found = [word for word in found if word.settled.any() and id(word) not in twice]
    kinds = {
        Judge.ALONE: [word for word in found if word.judge == Judge.ALONE],
        Judge.INSIDE: [word for word in found if word.judge == Judge.INSIDE and word.group[0] in ("free", "strings")],
        Judge.COMMAND: [word for word in found if word.judge == Judge.GIVEN],
        Judge.GIVEN: [word for word in found if word.judge == Judge.GIVEN and word.trial not in ("talk", "brief")],
    }
    amounts = {key: sum(n for (c, t), n in tried.items() if (c.split()[0], t) == key) for key in ALLOWED}
    networks = []
    for judge, words in kinds.items():
        hidden, weights, best = _fit(judge, words, amounts)
        reported = Counter((w.course, w.trial, w.right) for w, each in zip(words, best, strict=True) if each > 0)
        for key in sorted({(word.course, word.trial) for word in words}):
            print(judge.name, *key, *(f"{reported[*key, right] / tried[key]:.2f}" for right in (True, False)))
        near = (best > -2) & np.array([word.trial not in ("near", "half") for word in words], bool)
        surety = regression(best[near], np.array([word.right for word in words])[near])
        if judge == Judge.GIVEN:  # a value too many spoils a command as one too few does, so the bar is even odds
            weights[len(hidden) - 1], surety[1] = weights[len(hidden) - 1] + surety[1] / surety[0], 0
        networks.append((hidden, weights, surety))
    hidden, weights, surety = map(np.array, zip(*networks, strict=True))
    return replace(fitted, hidden=hidden, weights=weights, surety=surety)
