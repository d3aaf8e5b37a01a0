"""Learning from wrong, extra and missing tags, and from corrections, on real speech.

python benchmarks/belief.py SPEECH PLOT.png
"""

import sys
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
from accuracy_common import audio, ears, exact, listen_to, percent, report, tags_in, task, teach

from acorns.agent.hearing.frontend import speech_features
from acorns.agent.parts.episode import Episode

SPEECH, PLOT = sys.argv[1:]
LESSON, TEST = task(SPEECH, "orders-319")
SHARES, THETAS = (0, 0.25, 0.5), (0.1, 0.5)


def mistagged(share):
    random, rows = np.random.default_rng(0), list(LESSON)
    for n in random.permutation(len(rows))[: int(share * len(rows))]:
        rows[n] = replace(rows[n], tags=LESSON[(n + random.integers(1, len(rows))) % len(rows)].tags)
    return rows


def with_unnamed(count):
    random, things = np.random.default_rng(0), {tag for row in LESSON for tag in row.tags}
    extras = [random.permutation(sorted(things - set(row.tags)))[:count].tolist() for row in LESSON]
    return [replace(row, kind="scene", tags=(*row.tags, *extra)) for row, extra in zip(LESSON, extras, strict=True)]


def corrections():
    """Each mistake is corrected once, as it comes. Then all are heard again."""
    mended, before, after = [], [], []
    for fold in ("s1", "s3", "s5", "s7"):
        lesson, test = task(SPEECH, "own-voice-3", fold)
        model = teach(lesson)
        heard = {row: tags_in(model, listen_to(row.path)) for row in test}
        mistakes = [row for row in test if heard[row] != list(row.tags)]
        for n, row in enumerate(mistakes, len(lesson)):
            wrong = frozenset(heard[row]) - set(row.tags)
            episode = Episode(n, lambda row=row: audio(row.path), dict.fromkeys(row.tags, 1.0), "correct", "", wrong)
            model.learn(episode, speech_features(ears(), episode.audio()))
        for row in test:
            (mended if row in mistakes else after).append(tags_in(model, listen_to(row.path)) == list(row.tags))
        before += [True] * (len(test) - len(mistakes))
    report(
        "corrections", mistakes=len(mended), mended=sum(mended), rest_before=percent(before), rest_after=percent(after)
    )


def main():
    corrections()
    curves = {"default": [exact(teach(mistagged(share)), TEST) for share in SHARES]}
    report("mis-tagged, default", shares=SHARES, exact=curves["default"])
    bars = {
        "clean": curves["default"][0],
        "3 unnamed\nthings": exact(teach(with_unnamed(3)), TEST),
        "100 tagged": exact(teach(LESSON[:100]), TEST),
        "100 tagged,\n219 filled in": exact(
            teach(LESSON[:100] + [replace(r, kind="overheard", tags=()) for r in LESSON[100:]]), TEST
        ),
    }
    report("scenes and filling in", **bars)
    for name, belief in {"always believe": {"overrule": False}, **{f"θ = {t}": {"theta": t} for t in THETAS}}.items():
        curves[name] = [np.nan] + [exact(teach(mistagged(share), **belief), TEST) for share in SHARES[1:]]
        report(f"mis-tagged, {name}", shares=SHARES[1:], exact=curves[name][1:])

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for name, values in curves.items():
        left.plot([100 * share for share in SHARES], values, "o-", label=name)
    left.set(xlabel="lessons wholly mis-tagged (%)", ylabel="exact on orders-319 (%)", ylim=(0, 108))
    left.legend()
    right.bar_label(right.bar(list(bars), list(bars.values())))
    figure.savefig(PLOT, dpi=90)


if __name__ == "__main__":
    main()
