"""Fits when the nearest taught voice is named: `python -m training.speakers WORK`.

Households of one to four are drawn from the voices that the network never heard. Each has taught some words or
sentences, and then they and strangers speak. A logistic regression weighs the evidence, and its bar leaves most
strangers unnamed.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from acorns.agent.dialogue.speakers import FITTED, LONGEST, nearest
from acorns.agent.hearing.frontend import trimmed
from acorns.agent.hearing.voiceprint import voiceprint
from acorns.protocols.speech import RATE, Floats
from training.material import Clip, Material
from training.rooms import Home, faded

HOUSEHOLDS, PEOPLE, CLIPS = 1500, 4, 40
NAMED_STRANGERS = 0.08  # in the hardest case: single words, among four voices
Sayings = list[tuple[Floats, int]]  # prints and their lengths


def _sayings(material: Material, home: Home, clips: list[Clip], short: bool) -> Sayings:
    """One from each clip, so that a lesson and a trial never share a recording."""
    sayings, random = [], home.random
    for n in random.permutation(len(clips))[:CLIPS]:
        audio, words = material.audio(clips[n]), clips[n].words
        if words:
            first = int(random.integers(len(words))) if short else 0
            last = next((word for word in words[first:] if word[2] > words[first][1] + (0.4 if short else 2.5)), None)
            start = words[first][1] if last else max(0.0, words[-1][2] - (0.5 if short else 2.5))
            audio = audio[int(start * RATE) : int((last or words[-1])[2] * RATE)]
        else:
            audio = trimmed(audio)[: RATE if short else LONGEST // 2]
        noise = home.sound("noise", len(audio)) * np.abs(audio).max() * 10 ** (-random.uniform(35, 65) / 20)
        sayings.append((voiceprint(np.asarray(faded(audio) + noise, np.float32)), len(audio)))
    return sayings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    material, random = Material(parser.parse_args().work), np.random.default_rng(0)
    home, clips = Home(material, True, random), defaultdict(list)
    for clip in material.of("sentence", True):
        clips[clip.speaker].append(clip)
    people = [own for own in clips.values() if len(own) >= 15]
    said = [[_sayings(material, home, own, short) for own in people] for short in (True, False)]
    rows = []
    for _ in range(HOUSEHOLDS):
        kind, count = int(random.integers(2)), int(random.choice([3, 5, 8, 12]))
        size = int(random.choice([1, 2, PEOPLE, PEOPLE]))
        order = random.permutation(len(people))[: 2 * PEOPLE]
        drawn = {str(n): [said[kind][n][k] for k in random.permutation(len(said[kind][n]))] for n in order}
        voices = {name: np.stack([one for one, _ in drawn[name][:count]]) for name in list(drawn)[:size]}
        for speaker, sayings in drawn.items():
            for saying in sayings[count:][:3]:
                name, evidence = nearest(voices, *saying)
                rows.append([name == speaker, speaker in voices, kind, size == PEOPLE, *evidence])
    table = np.array(rows)
    (right, known, long, full), facts = table[:, :4].T.astype(bool), table[:, 4:]
    weights = minimize(
        lambda w: np.logaddexp(0, np.where(right, -1, 1) * (facts @ w)).mean(),
        np.zeros(facts.shape[1]),
        jac=lambda w: (expit(facts @ w) - right) @ facts / len(facts),
    ).x
    weights[-1] -= np.quantile(facts[~known & full & ~long] @ weights, 1 - NAMED_STRANGERS)
    FITTED.write_text(json.dumps(weights.round(3).tolist()) + "\n", "utf-8")
    named = facts @ weights > 0
    for label, which in ("words", full & ~long), ("sentences", full & long):
        rightly, unnamed = (named & right)[known & which].mean(), (~named)[~known & which].mean()
        print(f"{label} of {len(people)} people: {rightly:.1%} named rightly, {unnamed:.1%} of strangers unnamed")


if __name__ == "__main__":
    main()
