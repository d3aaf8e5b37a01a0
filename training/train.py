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
from torch import Tensor
from torch.nn import functional

from acorns.agent.hearing.endpoints import WINDOW, frames_of, levels_db
from acorns.agent.hearing.moonshine import pretrained
from acorns.protocols.speech import Floats
from training.material import HOP, Clip, Material
from training.network import AHEAD, BLOCK, PATCH, SIZE, Ear, attended
from training.rooms import Home, faded, faster
from training.teacher import spoken

FRAMES, CROPS = 104, 14
SHARPNESS, REGRESSION = 12, 3
PAUSE = np.eye(SIZE, dtype=np.float32)[0]


def gains_of(audio):
    levels = levels_db(frames_of(np.pad(audio, (WINDOW - HOP) // 2), WINDOW, HOP)).reshape(-1, BLOCK).max(axis=1)
    peak, gains = -80.0, []
    for level in levels:
        peak = max(peak - 0.1 * BLOCK, float(level), -80.0)
        gains.append(10 ** ((-17 - peak) / 20))
    return np.repeat(np.array(gains, np.float32), BLOCK)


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
            pause = int(random.choice([0, random.integers(6), random.integers(6, 30)], p=[0.25, 0.25, 0.5]))

    def draw(self) -> tuple[Floats, Floats, Floats]:
        """Audio, its targets, and how much each frame counts."""
        random, length = self._random, FRAMES * HOP
        if random.random() < 0.05:
            sound = self._home.sound(random.choice(["music", "sounds", "sounds", "beeps"]), length)
            audio = 0.1 * sound + self._home.sound("noise", length) * np.float32(10 ** random.uniform(-4, -2))
            return audio, np.tile(PAUSE, (FRAMES, 1)), np.ones(FRAMES, np.float32)
        speed, pieces, coming = float(np.exp(random.uniform(-0.22, 0.26))), [], self._pieces()
        while sum(len(targets) for _, targets in pieces) < FRAMES * speed + 3:
            pieces.append(next(coming))
        speech, targets = map(np.concatenate, zip(*pieces, strict=True))
        shift, weights = random.integers(HOP), np.ones(FRAMES, np.float32)
        speech = faster(speech[shift:][: int(length * speed) + HOP], speed)[:length]
        whole, part = np.divmod(((np.arange(FRAMES) + 0.5) * speed + shift / HOP - 0.5).clip(0), 1)
        before, after = targets[whole.astype(int)], targets[whole.astype(int) + 1]
        targets = (before + part[:, None] * (after - before)).astype(np.float32)
        audio, others = self._home.heard(speech, harsh=random.random() < 0.72)
        if others:  # until the voice begins, nothing shows that the others are not the ones to hear
            weights[: (targets[:, 0] < 0.5).argmax()] = 0
        return audio, targets / np.linalg.norm(targets, axis=1, keepdims=True), weights

    def batch(self) -> list[Tensor]:
        audio, targets, weights = map(np.stack, zip(*(self.draw() for _ in range(CROPS)), strict=True))
        gains = np.stack([gains_of(crop) for crop in audio]) * 10 ** self._random.uniform(-0.1, 0.1, (CROPS, 1))
        audio = np.pad(audio, ((0, 0), (PATCH // 2, PATCH - PATCH // 2)))
        return [torch.tensor(a, dtype=torch.float32) for a in (audio, gains, targets[:, :-AHEAD], weights[:, :-AHEAD])]


def losses(features: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """InfoNCE over the frames of speech, and the cosine distance over all."""
    features, targets, weights = features.flatten(0, 1), targets.flatten(0, 1), weights.flatten()
    speech, own = (targets[:, 0] < 0.5) * weights, (features * targets).sum(1)
    rivals = (SHARPNESS * (features.bfloat16() @ targets.T.bfloat16()).float() + (speech + 0.01).log()).logsumexp(1)
    return ((rivals - SHARPNESS * own) * speech).sum() / speech.sum(), ((1 - own) * weights).sum() / speech.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=11000)
    parser.add_argument("--name", default="ear")
    parser.add_argument("--muon", type=float, default=0)
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    import glob
    ear, saved, done = Ear(pretrained(Path(glob.glob('/root/.cache/huggingface/hub/*moonshine-tiny-ONNX/snapshots/*/onnx/encoder_model.onnx')[0]))), arguments.work / f"{arguments.name}.pt", 0
    matrices, biases = ([p for p in ear.parameters() if p.ndim == n] for n in (2, 1))
    rate = arguments.muon or 1.5e-3
    optimisers = [
        torch.optim.Muon(matrices, rate, weight_decay=0.02, adjust_lr_fn="match_rms_adamw") if arguments.muon else torch.optim.AdamW(matrices, rate, fused=True),
        torch.optim.AdamW(biases, rate, weight_decay=0, fused=True),
    ]
    if saved.exists():
        done, *states = torch.load(saved)
        for part, state in zip([ear, *optimisers], states, strict=True):
            part.load_state_dict(state)
    crops, seen, recent = Crops(arguments.work, done), attended(FRAMES), []
    run = lambda audio, gains, targets, weights: losses(ear(audio, gains, seen), targets, weights)
    if arguments.compile:
        run = torch.compile(run)
    data = 0
    for step in range(done + 1, arguments.steps + 1):
        t = time.process_time(); batch = crops.batch(); data += time.process_time() - t
        picking, distance = run(*batch)
        (picking + REGRESSION * distance).backward()
        torch.nn.utils.clip_grad_norm_(ear.parameters(), 1)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(step / 30, 1, 2 * (1.005 - step / arguments.steps))
            optimiser.step()
            optimiser.zero_grad()
        recent.append([picking.item(), distance.item()])
        if step % 100 == 0:
            print(step, *np.mean(recent, axis=0).round(3), f"{time.process_time():.0f} s", round(data), flush=True)
            torch.save([step, *(part.state_dict() for part in [ear, *optimisers])], saved.with_suffix(".part"))
            saved.with_suffix(".part").replace(saved)
            recent.clear()


if __name__ == "__main__":
    main()
