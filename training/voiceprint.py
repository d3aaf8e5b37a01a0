"""Trains the network that tells voices apart: `python -m training.voiceprint WORK`.

Each voice, at each of several speeds, is a class, and the loss is the additive margin softmax (Wang and others, 2018).
Rooms, microphones and noise are applied to the band powers, which is far cheaper than to the samples.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from acorns.agent.hearing.voiceprint import BANDS, FLOOR, LAYERS, LOUD, WEIGHTS, mel_powers
from acorns.protocols.speech import RATE, Floats
from training.material import Clip, Material
from training.rooms import Home, faster

SPEEDS = (0.8, 0.9, 1.0, 1.11, 1.24)
VOICE_SECONDS = 90
WIDTHS, SIZE = (BANDS, 128, 128, 128, 128, 256), 128
BATCH, MARGIN, SCALE = 96, 0.2, 24.0


class VoiceNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(taps * WIDTHS[n], WIDTHS[n + 1]) for n, (taps, *_) in enumerate(LAYERS))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in (*WIDTHS[1:], SIZE))
        self.out = nn.Linear(2 * WIDTHS[-1], SIZE)

    def forward(self, powers: Tensor) -> Tensor:
        """As `voiceprint`, for a batch."""
        powers = powers / powers.sum(2, keepdim=True).amax(1, keepdim=True)
        values = ((powers + FLOOR).log() / 4 + 2).bfloat16()
        for n, (taps, spacing, stride) in enumerate(LAYERS):
            padded = functional.pad(values, (0, 0, *(taps // 2 * spacing,) * 2))
            seen = torch.cat([padded[:, tap * spacing :][:, : values.shape[1] : stride] for tap in range(taps)], 2)
            with torch.autocast("cpu", torch.bfloat16):
                found = self.norms[n](self.layers[n](seen.flatten(0, 1))).relu().unflatten(0, seen.shape[:2])
            values = values + found if 0 < n < len(LAYERS) - 1 else found
        share = (powers.sum(2)[:, None, ::2] > LOUD) + 1e-4
        share, values = share / share.sum(2, keepdim=True), values.float()
        mean = share @ values
        deviation = ((share @ values.square() - mean.square()).clamp(min=0) + 1e-4).sqrt()
        return functional.normalize(self.norms[-1](self.out(torch.cat([mean, deviation], 2)[:, 0])))

    def arrays(self) -> dict[str, Floats]:
        """With each normalisation folded into its layer."""
        arrays = {}
        for name, layer, norm in zip([*range(len(LAYERS)), ""], [*self.layers, self.out], self.norms, strict=True):
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            arrays[f"w{name}"] = (layer.weight.T * gain).detach().half().numpy()
            arrays[f"b{name}"] = ((layer.bias - norm.running_mean) * gain + norm.bias).detach().half().numpy()
        return arrays


def _voices(material: Material, random: np.random.Generator) -> list[Floats]:
    """The band powers of each class, without its long pauses."""
    clips: dict[str, list[Clip]] = defaultdict(list)
    for clip in material.of("sentence", False) + material.of("word", False):
        clips[clip.speaker].append(clip)
    voices = []
    for own in clips.values():
        for speed in SPEEDS:
            pieces: list[Floats] = []
            for n in random.permutation(len(own)):
                powers = mel_powers(faster(material.audio(own[n], 0, 8 * RATE), speed))
                loud = powers.sum(axis=1) > 10 * LOUD * powers.sum(axis=1).max()
                pieces.append(powers[np.convolve(loud, np.ones(15))[7:-7] > 0] / powers.sum(axis=1).max())
                if sum(map(len, pieces)) > 100 * VOICE_SECONDS:
                    break
            voices.append(np.concatenate(pieces))
    return [voice for voice in voices if len(voice) > 500]


def _crops(sounds: list[Floats], which: list[int], frames: int, random: np.random.Generator) -> Tensor:
    crops = torch.from_numpy(np.stack([sounds[n][random.integers(len(sounds[n]) - frames) :][:frames] for n in which]))
    return crops / crops.sum(2, keepdim=True).amax(1, keepdim=True)


def _at_home(speech: Tensor, noise: Tensor) -> Tensor:
    """Through some room and microphone, over some other sound."""
    count, frames, _ = speech.shape

    def draw(low: float, high: float, chance: float = 1.0) -> Tensor:
        return (low + (high - low) * torch.rand(count, 1, 1)) * (torch.rand(count, 1, 1) < chance)

    lag = torch.arange(frames)[:, None] - torch.arange(frames)
    fall = draw(0.15, 0.9)  # of the logarithm of the echo's power, each frame
    speech = speech + draw(0, 1, 0.3) * fall * (torch.exp(-fall * lag.clamp(0, 40)) * (lag > 1)) @ speech
    curves = torch.cos(torch.arange(1, 7)[:, None] * torch.linspace(0, torch.pi, BANDS))
    colour = torch.exp(draw(0, 0.5, 0.7) * torch.randn(count, 1, 6) @ curves)
    return speech * colour + noise * 10 ** (-draw(1, 5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=9000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    material, random = Material(arguments.work), np.random.default_rng(0)
    voices, home = _voices(material, random), Home(material, False, random)
    noises = [mel_powers(home.sound(kind, 6 * RATE)) for kind in ("noise", "noise", "talk", "music", "sounds") * 40]
    network, classes = VoiceNetwork(), nn.Parameter(0.1 * torch.randn(len(voices), SIZE))
    optimiser = torch.optim.AdamW([*network.parameters(), classes], weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=arguments.steps, pct_start=0.1)
    for step in range(arguments.steps):
        which, frames = random.integers(len(voices), size=BATCH), int(random.choice([40, 60, 80, 120]))
        noise = _crops(noises, random.integers(len(noises), size=BATCH).tolist(), frames, random)
        prints = network(_at_home(_crops(voices, which.tolist(), frames, random), noise))
        truth, margin = torch.from_numpy(which), MARGIN * min(1, 3 * step / arguments.steps)
        cosines = prints @ functional.normalize(classes).T - margin * functional.one_hot(truth, len(voices))
        loss = functional.cross_entropy(SCALE * cosines, truth)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.2f}", flush=True)
    np.savez_compressed(WEIGHTS, allow_pickle=False, **network.arrays())


if __name__ == "__main__":
    main()
