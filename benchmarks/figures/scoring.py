"""From what an engine heard to figures, and from those to tables."""

import math
from dataclasses import dataclass

from scipy.special import gammaincinv

from acorns.protocols.speech import slot_of


@dataclass
class Trial:
    tags: tuple[str, ...]  # that were said
    heard: list  # tags, each with its score
    talk_seconds: float = 0.0  # if it is a long recording of talk

    def above(self, bar):
        return sorted(tag for tag, score in self.heard if score >= bar)

    def errors(self, bar):
        return len(self.above(bar)) if self.talk_seconds else self.above(bar) != sorted(self.tags)


@dataclass
class Figures:
    right: int
    tagged: int
    accepted: int
    unknown: int
    false_words: int
    hours: float


def _helped(trial, most):
    """With one value a slot, and no more words than any recording of the task has."""
    best = {}
    for at, (tag, score) in enumerate(sorted(trial.heard, key=lambda word: -word[1])):
        best.setdefault(slot_of(tag) or at, (tag, score))
    return Trial(trial.tags, list(best.values())[: None if trial.talk_seconds else most], trial.talk_seconds)


def figures_of(trials, tuned):
    """An engine that is `tuned` gets the threshold that makes the fewest errors on these very trials."""
    bar = -math.inf
    if tuned:
        most = max(len(trial.tags) for trial in trials)
        trials = [_helped(trial, most) for trial in trials]
        bars = sorted({score for trial in trials for tag, score in trial.heard if tag in trial.tags})
        bar = min(bars, key=lambda bar: sum(trial.errors(bar) for trial in trials), default=math.inf)
    tagged, talk = [t for t in trials if t.tags], [t for t in trials if t.talk_seconds]
    unknown = [t for t in trials if not t.tags and not t.talk_seconds]
    wrong, accepted, false_words = (sum(t.errors(bar) for t in group) for group in (tagged, unknown, talk))
    hours = sum(trial.talk_seconds for trial in talk) / 3600
    return Figures(len(tagged) - wrong, len(tagged), accepted, len(unknown), false_words, hours)


def upper_bound(events, hours):
    """The one-sided 95% bound of a Poisson rate."""
    return gammaincinv(events + 1, 0.95) / hours


def _table(title, size, results, engines, count, value, cell):
    """`count` is how much a task tested, and the engine with the lowest `value` is best."""
    lines = []
    for task, row in results.items():
        if amount := count(next(iter(row.values()))):
            ours = row.get("default")
            rivals = [name for name in row if ours and engines[name].tuned and value(row[name]) < value(ours)]
            cells = [cell(row[name]) if name in row else "" for name in engines]
            lines.append([task, f"{round(amount, 2):g}", *cells, ", ".join(rivals)])
    head = ["Task", size, *engines, "Rivals that beat `default`"]
    rows = [f"| {' | '.join(line)} |" for line in (head, ["---"] * len(head), *lines)]
    return "\n".join([title, "", *rows, ""]) if lines else ""


def tables(results, engines):
    """In Markdown. `results` has the figures by task and engine."""
    exact = _table(
        "Recordings in which exactly the true tags were heard, in percent:",
        *("Recordings", results, engines),
        *(lambda f: f.tagged, lambda f: -f.right, lambda f: f"{100 * f.right / f.tagged:.1f}"),
    )
    unknown = _table(
        "Unknown recordings that gave a word, in percent:",
        *("Recordings", results, engines),
        *(lambda f: f.unknown, lambda f: f.accepted, lambda f: f"{100 * f.accepted / f.unknown:.1f}"),
    )
    talk = _table(
        "False words an hour of talk, with the 95% upper bound:",
        *("Hours", results, engines),
        *(lambda f: f.hours, lambda f: f.false_words),
        lambda f: f"{f.false_words / f.hours:.1f} ({upper_bound(f.false_words, f.hours):.1f})",
    )
    return "\n".join(filter(None, (exact, unknown, talk)))
