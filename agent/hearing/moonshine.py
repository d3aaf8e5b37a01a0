"""The weights of the pretrained Moonshine encoder, read from its published graph."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from acorns.protocols.speech import Floats

LAYERS, WIDTH, HEADS = 6, 288, 8
STEM_GAIN = 32  # stands in for the first layer's normalisation, for speech that peaks at -20 dB


def pretrained(source: Path) -> dict[str, Floats]:
    """Each matrix maps rows to rows. `patch` turns samples into half a frame, and `frame` joins three of those.

    The original normalises its first layer over the whole recording. Here the caller levels the audio instead.
    """
    model = onnx.load(source).graph
    named = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.initializer}
    products = [named[n.input[1]] for n in model.node if n.op_type == "MatMul" and n.input[1] in named]
    gain, shift = (next(v for k, v in named.items() if k.startswith(p)).ravel() for p in ("onnx::Mul", "onnx::Add"))
    first, second, third = (named[f"conv{n}.weight"] for n in (1, 2, 3))
    # At this level the tanh between the first two convolutions is a straight line, so they join into a smaller one.
    joined = np.zeros((6 * 64 + 127, len(second)), np.float32)
    for tap in range(7):
        joined[64 * tap :][:127] += first[:, 0].T @ (second[:, :, tap] * gain * STEM_GAIN).T
    weights = {
        "patch": joined,
        "patch_bias": named["conv2.bias"] + second.sum(axis=2) @ shift,
        "frame": third.transpose(2, 1, 0).reshape(-1, WIDTH),
        "frame_bias": named["conv3.bias"],
        "speeds": named["/rotary_emb/Cast_1_output_0"].ravel(),
    }
    for n in range(LAYERS):
        query, key, value, mix, up, down = products[6 * n : 6 * n + 6]
        name = f"layers.{n}."
        weights |= {
            f"look{n}": named[name + "input_layernorm.weight"][:, None] * np.hstack([query, key, value]),
            f"mix{n}": mix,
            f"up{n}": named[name + "post_attention_layernorm.weight"][:, None] * up,
            f"up{n}_bias": named[name + "mlp.fc1.bias"],
            f"down{n}": down,
            f"down{n}_bias": named[name + "mlp.fc2.bias"],
        }
    return weights
