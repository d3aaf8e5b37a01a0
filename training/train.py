"""Trains the ear: `python -m training.train WORK --steps N`. Run it again to go on from its last checkpoint.

Crops of the material are cut, joined, sped up and put in a noisy home. From those, each frame of speech must pick out
the teacher's frame for the clean audio among all of the batch, and each pause must be given as a pause.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acorns.agent.hearing.encoder import levelled, source_file
from acorns.agent.hearing.endpoints import QUIETEST_DB, WINDOW, frames_of, levels_db
from acorns.agent.hearing.moonshine import pretrained
from acorns.agent.hearing.shape import AHEAD, BLOCK, HOP, OPENING, PATCH, SIZE
from acorns.protocols.speech import Floats
from training.material import Clip, Material
from training.network import Ear
from training.rooms import Home, faded, faster
from training.teacher import spoken

FRAMES, CROPS = 104, 14
WAITING, HARSH = 0.55, 0.62  # shares of the crops
SHARPNESS, REGRESSION = 12, 3
RATES = 1e-3, 2e-4  # of the head, and of the encoder's changes: faster, it forgets what it knew of other languages
PAUSE = np.eye(SIZE, dtype=np.float32)[0]


def steps_of(pauses: NDArray[np.bool_], random: np.random.Generator) -> list[int]:
    """Where steps end. Half the time they wait for a pause, as the runtime's first does, so both ways are learned."""
    ends, waiting = [0], random.random() < WAITING
    while ends[-1] < FRAMES:
        said = ends[-1] + np.flatnonzero(~pauses[ends[-1] :][:OPENING])
        if waiting and len(said) and said[0] < ends[-1] + 2 * BLOCK:
            last = said[(np.diff(said, append=2 * FRAMES) > 5).argmax()]
            ends.append(min(last + random.integers(3, 8), ends[-1] + OPENING))
        else:
            ends.append(ends[-1] + BLOCK)
    return [*ends[:-1], FRAMES]


def gains_of(audio: Floats, ends: list[int]) -> Floats:
    """For each frame, as the runtime would level it."""
    peak_db, gains = QUIETEST_DB, []
    for levels in np.split(levels_db(frames_of(np.pad(audio, (WINDOW - HOP) // 2), WINDOW, HOP)), ends[1:-1]):
        peak_db, gain = levelled(peak_db, levels)
        gains += [gain] * len(levels)
    return np.array(gains, np.float32)


class Crops:
    def __init__(self, work: Path, seed: int) -> None:
        self._material, self._targets = Material(work), np.load(work / "targets.npy")
        self._random = np.random.default_rng(seed)
        self._home = Home(self._material, False, self._random)
        self._voices: dict[str, list[Clip]] = {}
        for clip in spoken(self._material):
            self._voices.setdefault(clip.speaker, []).append(clip)
        amounts = [sum((self._targets[c.frames, 0] < 0.5).sum() for c in clips) for clips in self._voices.values()]
        self._shares = np.power(amounts, 0.6) / np.power(amounts, 0.6).sum()

    def _pieces(self) -> Iterator[tuple[Floats, Floats]]:
        """One voice's words, phrases and pauses, each with its targets."""
        random = self._random
        clips = list(self._voices.values())[random.choice(len(self._shares), p=self._shares)]
        cutting, pause = random.random() < 0.45, int(random.choice([random.integers(12), random.integers(45)]))
        while True:
            yield np.zeros(pause * HOP, np.float32), np.tile(PAUSE, (pause, 1))
            clip = clips[random.integers(len(clips))]
            targets = self._targets[clip.frames].astype(np.float32)
            said = np.flatnonzero(targets[:, 0] < 0.5)
            first, last = (max(0, said[0] - 2), said[-1] + 3) if len(said) else (0, len(targets))
            if cutting and clip.words:
                words = clip.words[random.integers(len(clip.words)) :][: random.integers(1, 4)]
                first, last = round(words[0][1] / 0.024), round(words[-1][2] / 0.024)
            elif clip.kind == "sentence":
                first += max(0, random.integers(-FRAMES // 2, max(1, last - first - FRAMES // 2)))
            last = min(last, first + 2 * FRAMES, len(targets))
            audio = faded(self._material.audio(clip, first * HOP, last * HOP))
            yield audio * np.float32(10 ** random.uniform(-0.1, 0.1)), targets[first:last]
            pause = int(random.choice(np.array([0, random.integers(6), random.integers(6, 30)]), p=[0.25, 0.25, 0.5]))

    def draw(self) -> tuple[Floats, Floats, Floats]:
        """Audio, its targets, and how much each frame counts."""
        random, length = self._random, FRAMES * HOP
        if random.random() < 0.05:
            sound = self._home.sound(str(random.choice(["music", "sounds", "sounds", "beeps"])), length)
            audio = 0.1 * sound + self._home.sound("noise", length) * np.float32(10 ** random.uniform(-4, -2))
            return audio, np.tile(PAUSE, (FRAMES, 1)), np.ones(FRAMES, np.float32)
        speed, coming = float(np.exp(random.uniform(-0.22, 0.26))), self._pieces()
        pieces = [next(coming)]
        while sum(len(targets) for _, targets in pieces) < FRAMES * speed + 3:
            pieces.append(next(coming))
        speech, targets = map(np.concatenate, zip(*pieces, strict=True))
        shift, weights = random.integers(HOP), np.ones(FRAMES, np.float32)
        speech = faster(speech[shift:][: int(length * speed) + HOP], speed)[:length]
        whole, part = np.divmod(((np.arange(FRAMES) + 0.5) * speed + shift / HOP - 0.5).clip(0), 1)
        before, after = targets[whole.astype(int)], targets[whole.astype(int) + 1]
        targets = (before + part[:, None] * (after - before)).astype(np.float32)
        audio, others = self._home.heard(speech, harsh=random.random() < HARSH)
        if others:  # until the voice begins, nothing shows that the others are not the ones to hear
            weights[: (targets[:, 0] < 0.5).argmax()] = 0
        return audio, targets / np.linalg.norm(targets, axis=1, keepdims=True), weights

    def batch(self) -> list[Tensor]:
        audio, targets, weights = map(np.stack, zip(*(self.draw() for _ in range(CROPS)), strict=True))
        ends = [steps_of(crop[:, 0] > 0.5, self._random) for crop in targets]
        steps = np.stack([np.repeat(crop[:-1], np.diff(crop)) for crop in ends])
        gains = np.stack(list(map(gains_of, audio, ends, strict=True))) * 10 ** self._random.uniform(
            -0.1, 0.1, (CROPS, 1)
        )
        audio = np.pad(audio, ((0, 0), (PATCH // 2, PATCH - PATCH // 2)))
        return [
            torch.tensor(a, dtype=torch.float32)
            for a in (audio, gains, steps, targets[:, :-AHEAD], weights[:, :-AHEAD])
        ]


def losses(features: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """InfoNCE over the frames of speech, and the cosine distance over all."""
    features, targets, weights = features.flatten(0, 1), targets.flatten(0, 1), weights.flatten()
    speech, own = (targets[:, 0] < 0.5) * weights, (features * targets).sum(1)
    rivals = (SHARPNESS * (features.bfloat16() @ targets.T.bfloat16()).float() + (speech + 0.01).log()).logsumexp(1)
    return ((rivals - SHARPNESS * own) * speech).sum() / speech.sum(), ((1 - own) * weights).sum() / speech.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=5000)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    ear, saved, done = Ear(pretrained(source_file())), arguments.work / "ear.pt", 0
    head = [p for part in (ear.gather, ear.around, ear.out) for p in part.parameters()]
    optimiser = torch.optim.AdamW([{"params": head}, {"params": list(ear.adapted.parameters())}], fused=True)
    if saved.exists():
        done, *states = torch.load(saved)
        for part, state in zip([ear, optimiser], states, strict=True):
            part.load_state_dict(state)
    crops, recent = Crops(arguments.work, done), []
    for step in range(done + 1, arguments.steps + 1):
        audio, gains, steps, targets, weights = crops.batch()
        picking, distance = losses(ear(audio, gains, steps), targets, weights)
        (picking + REGRESSION * distance).backward()
        torch.nn.utils.clip_grad_norm_(ear.parameters(), 1)
        for group, rate in zip(optimiser.param_groups, RATES, strict=True):
            group["lr"] = rate * min(step / 30, 1.005 - step / arguments.steps)
        optimiser.step()
        optimiser.zero_grad()
        recent.append([picking.item(), distance.item()])
        if step % 100 == 0:
            print(step, *np.mean(recent, axis=0).round(3), f"{time.process_time():.0f} s", flush=True)
            torch.save([step, *(part.state_dict() for part in [ear, optimiser])], saved.with_suffix(".part"))
            saved.with_suffix(".part").replace(saved)
            recent.clear()


if __name__ == "__main__":
    main()
