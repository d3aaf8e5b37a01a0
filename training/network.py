"""The ear in PyTorch: the pretrained encoder with low-rank changes, made causal, and a small head on all its layers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from acorns.agent.hearing.moonshine import HEADS, LAYERS, WIDTH
from acorns.agent.hearing.shape import AHEAD, BEHIND, HOP, PAST, PATCH, SIZE
from acorns.protocols.speech import Floats

RANK, GATHERED, HIDDEN = 32, 160, 384


class _Changed(torch.autograd.Function):
    """x @ (weight + left @ right) + bias, without the cost of a gradient for the whole matrix."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, left: Tensor, right: Tensor, bias: Tensor) -> Tensor:
        whole = torch.addmm(weight, left, right)
        ctx.save_for_backward(x, whole, left, right)
        return torch.addmm(bias, x, whole)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, whole, left, right = ctx.saved_tensors
        dx = dy @ whole.T if ctx.needs_input_grad[0] else None
        return dx, None, x.T @ (dy @ right.T), (x @ left).T @ dy, dy.sum(0)


class Adapted(nn.Module):
    def __init__(self, weight: Floats, bias: Floats | None) -> None:
        super().__init__()
        self.weight, self.scale = torch.tensor(weight).bfloat16(), float(weight.std() * len(weight) ** 0.5)
        self.left = nn.Parameter(torch.randn(len(weight), RANK) / len(weight) ** 0.5)
        self.right = nn.Parameter(torch.zeros(RANK, weight.shape[1]))
        self.bias = nn.Parameter(torch.zeros(weight.shape[1]) if bias is None else torch.tensor(bias))

    def forward(self, x: Tensor) -> Tensor:
        parts = (part.bfloat16() for part in (self.left, self.scale * self.right, self.bias))
        y: Tensor = _Changed.apply(x.flatten(0, 1).bfloat16(), self.weight, *parts)
        return y.unflatten(0, x.shape[:2])


class Ear(nn.Module):
    def __init__(self, pretrained: dict[str, Floats]) -> None:
        super().__init__()
        self.patch, self.patch_bias, self.speeds = (
            torch.tensor(pretrained[k]) for k in ("patch", "patch_bias", "speeds")
        )
        names = ["frame", *(f"{part}{n}" for n in range(LAYERS) for part in ("look", "mix", "up", "down"))]
        self.adapted = nn.ModuleDict({n: Adapted(pretrained[n], pretrained.get(f"{n}_bias")) for n in names})
        self.gather = nn.Linear(LAYERS * WIDTH, GATHERED)
        self.around = nn.Linear((BEHIND + 1 + AHEAD) * GATHERED, HIDDEN)
        self.out = nn.Linear(HIDDEN + GATHERED, SIZE)

    def trained(self) -> dict[str, Tensor]:
        """All that differs from the pretrained encoder, under the names that the runtime reads."""
        named: dict[str, Tensor] = {}
        for name, part in self.adapted.items():
            assert isinstance(part, Adapted)
            named |= {f"{name}_left": part.left, f"{name}_right": part.scale * part.right, f"{name}_bias": part.bias}
        for name, head in {"gather": self.gather, "around": self.around, "out": self.out}.items():
            named |= {name: head.weight.T, f"{name}_bias": head.bias}
        return named

    def _turned(self, x: Tensor) -> Tensor:
        """Rotary positions, on interleaved pairs. x ends in frame, value."""
        speeds = functional.pad(self.speeds, (0, x.shape[-1] // 2 - len(self.speeds)))
        turns = torch.exp(1j * torch.arange(x.shape[-2])[:, None] * speeds)
        pairs = torch.view_as_complex(x.float().contiguous().unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * turns).flatten(-2).bfloat16()

    def forward(self, audio: Tensor, gains: Tensor, steps: Tensor) -> Tensor:
        """Unit features for all frames but the last AHEAD. `steps` has the first frame of each frame's step."""
        halves = audio.unfold(1, PATCH, HOP // 2).contiguous() @ self.patch
        triples = torch.stack([halves[:, :-2:2], halves[:, 1:-1:2], halves[:, 2::2]], 2) * gains[:, :, None, None]
        x = functional.gelu(self.adapted["frame"](functional.gelu(triples + self.patch_bias).flatten(2))).float()
        normal, tapped = functional.layer_norm(x, [WIDTH]), []
        barred = attended(steps).bfloat16().log().repeat_interleave(HEADS, 0)
        for n in range(LAYERS):
            looks = self.adapted[f"look{n}"](normal).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
            both, v = looks.split([2, 1])
            q, k = self._turned(both).flatten(1, 2)
            # By hand: on a processor, the built-in attention's gradient takes five times as long.
            shares = torch.baddbmm(barred, q, k.mT, alpha=q.shape[-1] ** -0.5).softmax(2)
            mixed = (shares @ v.flatten(0, 2)).unflatten(0, (-1, HEADS)).transpose(1, 2).flatten(2)
            x = x + self.adapted[f"mix{n}"](mixed)
            x = x + self.adapted[f"down{n}"](functional.gelu(self.adapted[f"up{n}"](functional.layer_norm(x, [WIDTH]))))
            tapped.append(normal := functional.layer_norm(x, [WIDTH]))
        with torch.autocast("cpu", torch.bfloat16):
            gathered = self.gather(torch.cat(tapped, 2))
            padded, count = functional.pad(gathered, (0, 0, BEHIND, 0)), gathered.shape[1] - AHEAD
            around = torch.cat([padded[:, n : n + count] for n in range(BEHIND + 1 + AHEAD)], 2)
            out = self.out(torch.cat([functional.gelu(self.around(around)), gathered[:, :count]], 2))
        return functional.normalize(out.float(), dim=2)


def attended(steps: Tensor) -> Tensor:
    """From the first frame of each frame's step: it sees its own step, and PAST frames before that."""
    own = steps[:, :, None]
    return (steps[:, None] <= own) & (torch.arange(steps.shape[1]) >= own - PAST)
