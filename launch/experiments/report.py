"""An experiment's results: a CSV with a row for each trial, and one HTML page that needs no other file."""

import base64
import csv
import io
import warnings
from collections.abc import Iterable, Sequence
from html import escape
from statistics import NormalDist, fmean
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acorns.launch.experiments.plan import MEASURES, Plan, Study, spelled
from acorns.launch.terminal import plain
from acorns.protocols.lessons import inert

type Outcome = tuple[dict[str, Any], dict[str, Any]]  # what was varied, and what was measured
COUNTS = ("taught", "tested", "doubted")
MEANINGS = {
    "forced": "recordings in which every true tag outscores its rivals",
    "exact": "recordings whose words are exactly the true tags",
    "recall": "true tags that were found",
    "eer": "equal error rate over all pairs of recording and tag",
    "false": "untagged recordings that produced a word",
}
STYLE = """body{font:16px/1.45 system-ui,sans-serif;max-width:64em;margin:2em auto;padding:0 1em;color:#222}
img{max-width:100%}table{border-collapse:collapse}
td,th{padding:.15em .7em;border-bottom:1px solid #ddd;text-align:right}
details{overflow-x:auto}dt{font-weight:600;float:left;width:5em}h2{margin-top:2em}"""
DET_TICKS = (0.1, 0.5, 2, 5, 10, 20, 40, 60)


def results_csv(plan: Plan, results: Sequence[Sequence[Outcome]]) -> str:
    varied = list(dict.fromkeys(name for study in plan.studies for name in study.varied if name != "preset"))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["study", "preset", *varied, "seed", *COUNTS, *MEASURES])
    for study, outcomes in zip(plan.studies, results, strict=True):
        for (_, trial), (at, result) in zip(study.trials, outcomes, strict=True):
            cells = [study.name, trial.preset, *(at.get(name, "") for name in varied), trial.seed]
            cells += [result.get(name, "") for name in (*COUNTS, *MEASURES)]
            writer.writerow(inert(cell) if isinstance(cell, str) else spelled(cell) for cell in cells)
    return text.getvalue()


def _grouped(outcomes: Iterable[Outcome], names: Sequence[str]) -> dict[str, list[Outcome]]:
    """By the values of these settings, as a label."""
    groups: dict[str, list[Outcome]] = {}
    for at, result in outcomes:
        words = [spelled(at[n]) if isinstance(at[n], str) else f"{n} {spelled(at[n])}" for n in names if n]
        groups.setdefault(plain(", ".join(words)), []).append((at, result))
    return groups


def _values(outcomes: Iterable[Outcome], measure: str) -> list[float]:
    return [result[measure] for _, result in outcomes if measure in result] or [float("nan")]


def _steps(outcomes: Iterable[Outcome], name: str) -> list[Any]:
    return list(dict.fromkeys(at.get(name, "") for at, _ in outcomes))


def _lines(axes: Axes, study: Study, outcomes: list[Outcome], rest: list[str]) -> None:
    steps = _steps(outcomes, study.x)
    numeric, series = all(type(step) in (int, float) for step in steps), _grouped(outcomes, rest)
    steps = sorted(steps) if numeric else steps
    for index, (label, members) in enumerate(series.items()):
        values = [_values((m for m in members if m[0].get(study.x, "") == step), study.measure) for step in steps]
        means = [fmean(v) for v in values]
        ranges = [[abs(mean - end(v)) for mean, v in zip(means, values, strict=True)] for end in (min, max)]
        if numeric:
            axes.errorbar(steps, means, ranges, marker="os^Dv<>"[index % 7], capsize=2, label=label)
        else:
            width = 0.8 / len(series)
            places = [place - 0.4 + (index + 0.5) * width for place in range(len(steps))]
            axes.bar(places, means, width, yerr=ranges, capsize=2, label=label)
    if not numeric:
        axes.set_xticks(range(len(steps)), [plain(spelled(step)) for step in steps], rotation=20, ha="right")
    axes.set(xlabel=study.x, ylabel=f"{study.measure} (%)", ylim=(0, None))


def _map(axes: Axes, study: Study, outcomes: list[Outcome], rest: list[str]) -> None:
    xs, ys = _steps(outcomes, study.x), _steps(outcomes, rest[0])
    cells = [[[o for o in outcomes if (o[0][study.x], o[0][rest[0]]) == (x, y)] for x in xs] for y in ys]
    means = [[fmean(_values(cell, study.measure)) for cell in row] for row in cells]
    axes.imshow(means, "viridis", origin="lower", aspect="auto", vmin=0, vmax=100)
    for y, row in enumerate(means):
        for x, mean in enumerate(row):
            axes.text(x, y, f"{mean:.0f}", ha="center", va="center", color="black" if mean > 55 else "white")
    axes.set_xticks(range(len(xs)), [plain(spelled(x)) for x in xs])
    axes.set_yticks(range(len(ys)), [plain(spelled(y)) for y in ys])
    axes.set(xlabel=study.x, ylabel=rest[0])
    axes.grid(False)


def _deviates(percentages: Iterable[float]) -> list[float]:
    return [NormalDist().inv_cdf(min(max(percent, 0.01), 99.99) / 100) for percent in percentages]


def _det(axes: Axes, study: Study, outcomes: list[Outcome], rest: list[str]) -> None:
    for index, (label, members) in enumerate(_grouped(outcomes, [*rest, study.x]).items()):
        label = f"{label} (EER {fmean(_values(members, 'eer')):.1f})"
        for repeat, curve in enumerate(result["det"] for _, result in members if "det" in result):
            axes.plot(*map(_deviates, curve), color=f"C{index}", label="" if repeat else label)
    ticks, names = _deviates(DET_TICKS), [f"{tick:g}" for tick in DET_TICKS]
    axes.plot(ticks, ticks, ":", color="grey")
    axes.set_xticks(ticks, names)
    axes.set_yticks(ticks, names)
    axes.set(xlabel="false alarms (%)", ylabel="misses (%)", xlim=(ticks[0], ticks[-1]), ylim=(ticks[0], ticks[-1]))


def _plot(study: Study, title: str, outcomes: list[Outcome]) -> str:
    look: dict[Any, Any] = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "acorns"}
    look |= {"axes.grid": True, "axes.axisbelow": True, "grid.alpha": 0.3}
    # The browser draws the text, so a letter that matplotlib's font lacks is no matter.
    with rc_context(look), warnings.catch_warnings(action="ignore"):
        figure, image = Figure((6.5, 3.8)), io.BytesIO()
        axes, rest = figure.subplots(), [name for name in study.varied if name not in (study.x, study.panels)]
        {"lines": _lines, "map": _map, "det": _det}[study.plot](axes, study, outcomes, rest)
        axes.set_title(title)
        if axes.get_legend_handles_labels()[1]:
            axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
        figure.savefig(image, format="svg", bbox_inches="tight", metadata={"Date": None})
    source = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{escape(f"Plot: {study.name} {title}")}" src="data:image/svg+xml;base64,{source}">'


def _table(study: Study, outcomes: Sequence[Outcome]) -> str:
    shown = [name for name in (*COUNTS, *MEASURES) if any(name in result for _, result in outcomes)]
    rows = ["".join(f"<th>{name}</th>" for name in (*study.varied, "trials", *shown))]
    for members in _grouped(outcomes, study.varied).values():
        cells = [*(spelled(members[0][0][name]) for name in study.varied), str(len(members))]
        cells += [f"{fmean(_values(members, name)):.{int(name in MEASURES)}f}" for name in shown]
        rows.append("".join(f'<td dir="auto">{escape(cell)}</td>' for cell in cells))
    return f"<details><summary>Figures</summary><table><tr>{'</tr><tr>'.join(rows)}</tr></table></details>"


def report_html(plan: Plan, results: Sequence[Sequence[Outcome]]) -> str:
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(plan.title)}</title>',
        f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style><h1>{escape(plan.title)}</h1>',
        "<p>Points are means over the repeats, and whiskers their range. Figures are percentages:</p><dl>",
        *(f"<dt>{name}</dt><dd>{meaning}</dd>" for name, meaning in MEANINGS.items()),
        "</dl>",
    ]
    for study, outcomes in zip(plan.studies, results, strict=True):
        parts.append(f"<h2>{escape(study.name)}</h2><p>{escape(study.note)}</p>")
        parts += [_plot(study, title, panel) for title, panel in _grouped(outcomes, [study.panels]).items()]
        parts.append(_table(study, outcomes))
    return "\n".join([*parts, "</html>"])
