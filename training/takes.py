"""Fits what flags a bad take, on simulated lessons: `python -m training.takes WORK --preset NAME`."""

import argparse
import json
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from acorns.agent.hearing.clearance import clearance_of
from acorns.agent.hearing.frontend import speech_features
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.learner import MatrixLearner
from acorns.agent.learning.replays import colour
from acorns.agent.learning.takes import FAULTS, Comparer, Standard, standard_file
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.preset import Preset
from acorns.agent.presets import PRESETS
from acorns.protocols.speech import RATE, Floats
from training.banks import Bank, Banks
from training.material import Material
from training.rooms import Home, Microphone

ALLOWED = 0.01  # the share of good takes that may be flagged
WORDS, TAKES, GROUPS = 8, 5, 14  # of a lesson; of a word; and the sets of takes that are drawn for a word
UNITS, DECAY, ROUNDS, STEPS = 16, 2e-4, 6, 80
PACE = 0.09  # the spread of the logarithm of a take's length, beyond what changes its pitch too
KINDS = (None, *FAULTS)


@dataclass
class Stock:
    """A lesson's recordings: for each kind of take, those of each word."""

    bank: str
    takes: dict[str, list[list[Taught]]] = field(default_factory=lambda: defaultdict(list))


class Studio:
    def __init__(self, work: Path, preset: Preset) -> None:
        self._material, self._ears, self._random = Material(work), preset.ears(), np.random.default_rng(0)
        self._home, self._sentences = Home(self._material, True, self._random), self._material.of("sentence", True)

    def _take(self, sound: Floats, microphone: Microphone | None, harsh: bool = False) -> Taught:
        pauses = (int(self._random.uniform(*seconds) * RATE) for seconds in ((0.2, 0.3), (0.1, 0.5)))
        audio = self._home.heard(np.pad(sound, tuple(pauses)), harsh, microphone)[0]
        frames, pace = speech_features(self._ears, audio), np.exp(self._random.normal(0, PACE))
        return Taught.of(Episode(0, lambda: audio, {}), frames[np.arange(0, len(frames) - 0.5, pace).astype(int)])

    def _afresh(self, sound: Floats) -> Floats:
        """Nobody says a word twice alike: either end may be swallowed, or have a breath beside it."""
        random, sound = self._random, sound.copy()
        for _ in range(2):
            if random.random() < 0.3:
                length = int(len(sound) * random.uniform(0.1, 0.3))
                sound[:length] *= np.geomspace(10 ** (-random.uniform(15, 50) / 20), 1, length)
            if random.random() < 0.2:
                length = int(RATE * random.uniform(0.08, 0.3))
                breath = np.fft.irfft(np.fft.rfft(random.standard_normal(length)) * colour(length, 8, random), length)
                breath *= np.hanning(length) * 10 ** (-random.uniform(10, 28) / 20) / breath.std()
                sound = np.concatenate([breath.astype(np.float32), sound])
            sound = sound[::-1]
        return sound

    def _talk(self) -> Floats:
        clip = self._sentences[self._random.integers(len(self._sentences))]
        return self._material.audio(clip, clip.length // 4)[: self._random.integers(RATE * 3 // 4, RATE * 5 // 2)]

    def sentences(self) -> list[list[Taught]]:
        """For some words, short real sentences that share it. They agree in little else, and none is a bad take."""
        having, made = defaultdict(list), dict[int, Taught]()
        for number, clip in enumerate(self._sentences):
            for text in {text for text, start, end in clip.words if end - start > 0.2 and clip.length < 4.5 * RATE}:
                having[text].append(number)
        groups = [numbers[:8] for _, numbers in sorted(having.items()) if len(numbers) > 2]
        for number in sorted({number for group in groups for number in group}):
            made[number] = self._take(self._material.audio(self._sentences[number]), None)
        return [[made[number] for number in group] for group in groups]

    def stock(self, bank: Bank, crowd: bool) -> dict[str, Any]:
        """The fields of a lesson by one teacher through one microphone, or by a crowd."""
        random, stock = self._random, Stock(bank.name + " crowd" * crowd)
        texts = random.permutation(_usable(bank)).tolist()
        teacher = random.choice(sorted(bank.voices(texts[0]), key=lambda voice: "en_US" not in voice)[:2])
        pace, sitting = random.uniform(0.85, 1.1), random.random() < 0.5
        microphone = None if crowd else Microphone(int(random.integers(10**6)), sitting)
        elsewhere = microphone and microphone._replace(sitting=False)

        def say(words: Sequence[str], own: bool = not crowd) -> Floats:
            voice = teacher if own else None if bank.name == "strangers" else random.choice(bank.voices(words[0]))
            speed = pace * np.exp(random.normal(0, 0.04 if own else 0.1))
            return self._afresh(np.concatenate([bank.say(word, voice, speed, random) for word in words]))

        def others(least: int, most: int) -> list[str]:
            return list(random.choice(texts[WORDS:], random.integers(least, most + 1)))

        def cut(sound: Floats) -> Floats:
            """By a microphone, or more softly by the speaker."""
            sound = sound[:: (way := 1 if random.random() < 0.6 else -1)]
            loud = np.flatnonzero(np.abs(sound) > np.abs(sound).max() / 20)
            end, fade = int(loud[0] + (loud[-1] - loud[0]) * random.uniform(0.3, 0.65)), random.choice([1, 80, 900])
            return (sound[:end] * np.minimum(1, np.arange(end, 0, -1) / fade)).astype(np.float32)[::way]

        for text in texts[:WORDS]:
            words = [text, *others(1, 1)] if random.random() < 0.25 else [text]
            sounds = {
                "good": [say(words) for _ in range(TAKES)],
                "carried": [
                    say([*others(n % 2, 2), *words, *others(1 - n % 2, 1)]) for n in range(3 * (random.random() < 0.4))
                ],
                "cut_off": [cut(say(words)) for _ in range(2)],
                "unlike": [say(others(len(words), len(words)))],
                "talk": [self._talk() if random.random() < 0.6 else say(others(3, 5))],
            }
            for kind, own in sounds.items():
                stock.takes[kind].append([self._take(sound, microphone) for sound in own])
            stock.takes["harsh"].append([self._take(say(words), elsewhere, harsh=True)])
            stock.takes["guest"].append([self._take(say(words, own=False), None)])
        return vars(stock)


def _usable(bank: Bank) -> list[str]:
    rhymes = {text for text in bank.words if bank.name == "synthetic" and ":" in text}
    return sorted(text for text in bank.words.keys() - rhymes if bank.length(text) > 0.27)


def recorded(work: Path, preset: Preset) -> tuple[list[Stock], list[list[Taught]]]:
    """The lessons and the sentences, as this preset's ears hear them. Each part is saved."""
    (folder := work / f"takes-{preset.ears_key}").mkdir(exist_ok=True)
    studio, banks = Studio(work, preset), Banks.load(work)
    readers = [bank for bank in banks.readers if len(_usable(bank)) > WORDS + 3]
    alone = *[banks.synthetic] * 18, *banks.spoken[:8], *(readers * 8)[:8]
    crowds = *[banks.strangers] * 9, *[banks.synthetic] * 5

    def kept(name: object, make: Callable[[], Any]) -> Any:
        if not (saved := folder / f"{name}.pickle").exists():
            saved.write_bytes(pickle.dumps(make()))
        return pickle.loads(saved.read_bytes())

    makers = [partial(studio.stock, bank, n >= len(alone)) for n, bank in enumerate((*alone, *crowds))]
    return [Stock(**kept(n, make)) for n, make in enumerate(makers)], kept("sentences", studio.sentences)


def _numbered(takes: Sequence[tuple[int, Taught]]) -> dict[int, Taught]:
    return {n: replace(take, id=n, tags=frozenset({str(word)})) for n, (word, take) in enumerate(takes)}


def cases(stock: Stock, centroids: Floats, random: np.random.Generator) -> Iterator[tuple[list[float], int]]:
    """The measures and the kind of takes, among drawn takes of their word and beside some other words."""
    takes, good = stock.takes, stock.takes["good"]

    def some(choices: Sequence[Taught], count: int | np.integer) -> list[Taught]:
        return [choices[n] for n in random.permutation(len(choices))[:count]]

    for word in list(range(WORDS)) * GROUPS:
        second, *rivals = [other for other in random.permutation(WORDS).tolist() if other != word]
        rivals, own = rivals[: random.choice([0, 1, 3, 6, 6, 6])], some(good[word], random.choice([1, 2, 2, 3, 3, 4]))
        lesson, fault = [(n, take) for n in rivals for take in good[n][:3]], KINDS[random.integers(len(KINDS))]
        extras = ["", "harsh", "guest", "carried", "way", "twin"]
        extra = str(random.choice(extras, p=[0.56, 0.08, 0.12, 0.08, 0.1, 0.06]))
        if extra == "way":  # a second way of saying it, taught twice
            own += some(good[second], 2) * (len(own) > 1)
        elif extra == "twin":  # another tag for the same sound
            lesson += [(second, take) for take in good[word] if take not in own]
        elif extra:
            own += some(takes[extra][word], 1)
        if not fault and takes["carried"][word]:
            own = [*some(takes["carried"][word], random.integers(2, 4)), *own[: random.integers(2)]]
        if fault == "other_word":
            bad = some(good[rivals[0]][3:], 1) if rivals else []
        else:
            bad = some(takes[fault][word if fault == "cut_off" else random.integers(WORDS)], 1) if fault else []
        group = [*bad, *own]
        comparer = Comparer(_numbered([*((word, take) for take in group), *lesson]), centroids)
        # Beside a bad take alone, a good one cannot be told from it.
        for n in range(len(group) if len(own) > 1 else len(bad)):
            peers = [peer for peer in range(len(group)) if peer != n]
            yield comparer.measures(n, peers), KINDS.index(fault) if n < len(bad) else 0


def sentence_cases(
    groups: Sequence[Sequence[Taught]], centroids: Floats, random: np.random.Generator
) -> Iterator[list[float]]:
    for group in list(groups) * GROUPS:
        own = [group[n] for n in random.permutation(len(group))[: random.integers(2, 7)]]
        others = [take for n in random.integers(len(groups), size=random.choice([0, 3])) for take in groups[n]]
        comparer = Comparer(_numbered([(+(take not in own), take) for take in dict.fromkeys(own + others)]), centroids)
        if comparer.is_brief(range(len(own))):
            yield from (comparer.measures(n, [*range(n), *range(n + 1, len(own))]) for n in range(len(own)))


def fit(measures: Floats, kinds: NDArray[np.int64], banks: NDArray[np.str_]) -> tuple[Floats, Floats]:
    """The network's two layers. Each bank's good takes are weighed until about the allowed share of them is flagged."""
    rows, target = torch.tensor(measures), torch.tensor(kinds)
    mean, spread = rows.mean(0), rows.std(0) + 1e-2
    torch.manual_seed(0)
    hidden, direct = nn.Linear(len(mean), UNITS), nn.Linear(len(mean), len(FAULTS))
    out, inputs = nn.Parameter(0.3 * torch.randn(UNITS, len(FAULTS))), (rows - mean) / spread
    parameters, weights = [out, *hidden.parameters(), *direct.parameters()], torch.ones(len(rows))

    def odds() -> torch.Tensor:
        return direct(inputs) + hidden(inputs).tanh() @ out

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        size = hidden.weight.square().sum() + out.square().sum() + direct.weight.square().sum()
        errors = nn.functional.cross_entropy(nn.functional.pad(odds(), (1, 0)), target, reduction="none")
        (total := (errors * weights).mean() + DECAY * size).backward()
        return total

    for _ in range(ROUNDS):
        optimiser = torch.optim.LBFGS(parameters, max_iter=STEPS, line_search_fn="strong_wolfe")
        optimiser.step(loss)
        flagged = odds().detach().logsumexp(1) > 0
        for good in (torch.tensor((banks == bank) & (kinds == 0)) for bank in np.unique(banks[kinds > 0])):
            weights[good] *= (flagged[good].float().mean() / ALLOWED).clamp(0.5, 3) ** 0.8
    with torch.no_grad():
        direct.bias -= odds().logsumexp(1)[target == 0].quantile(1 - ALLOWED)
        first, second = (
            torch.cat([(x.weight / spread).T, (x.bias - x.weight @ (mean / spread))[None]]) for x in (hidden, direct)
        )
        return first.numpy(), torch.cat([second, out]).numpy()


def fit_clearance(blank: Vocabulary, stocks: Sequence[Stock]) -> float:
    """The clearance that best parts a teacher's words that are missed from those that are heard (Youden's index)."""
    clearances, missed = [], []
    for stock in (stock for stock in stocks if not stock.bank.endswith("crowd")):
        known = blank.fitted(_numbered([(n, t) for n, own in enumerate(stock.takes["good"]) for t in own[:3]]).values())
        for word, (good, harsh) in enumerate(zip(stock.takes["good"], stock.takes["harsh"], strict=True)):
            for take in (good[-1], *harsh):
                clearances.append(clearance_of(take.frames).db)
                missed.append(str(word) not in (heard.tag for heard in known.hear(take).words))
    order = np.argsort(clearances)
    wrong = np.array(missed)[order]
    parted = wrong.cumsum() / wrong.sum() - (~wrong).cumsum() / (~wrong).sum()
    return float(clearances[order[parted.argmax()]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--preset", default="default", choices=["default", "newborn"])
    arguments = parser.parse_args()
    preset, random = PRESETS[arguments.preset], np.random.default_rng(0)
    blank, (stocks, sentences) = MatrixLearner(preset).vocabulary, recorded(arguments.work, preset)
    found = [(*case, stock.bank) for stock in stocks for case in cases(stock, blank.background.centroids, random)]
    found += [(case, 0, "sentences") for case in sentence_cases(sentences, blank.background.centroids, random)]
    measures, kinds, banks = (np.array(column) for column in zip(*found, strict=True))
    hidden, weights = fit(measures.astype(np.float32), kinds, banks)
    standard = Standard(hidden, weights, 0.0)
    flagged = np.array([standard.fault(row) is not None for row in measures])
    for bank in np.unique(banks):
        shares = (
            f"{KINDS[kind] or 'good'} {flagged[(banks == bank) & (kinds == kind)].mean():.3f}"
            for kind in np.unique(kinds[banks == bank])
        )
        print(f"{bank}, of {(banks == bank).sum()}: flagged {', '.join(shares)}")
    save(preset, standard)  # the learner reads it, and is needed for the clearance
    save(preset, replace(standard, clearance_db=fit_clearance(blank, stocks)))


def save(preset: Preset, standard: Standard) -> None:
    fields = {name: np.round(np.float64(value), 4).tolist() for name, value in asdict(standard).items()}
    standard_file(preset.learner.calibration).write_text(json.dumps(fields) + "\n", "utf-8")


if __name__ == "__main__":
    main()
