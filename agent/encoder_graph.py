"""Rewrites a Moonshine encoder as one causal step, with cached keys and values and 8-bit weights."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

HEADS = 8
STEM_GAIN = 32  # stands in for the first layer's normalisation, for speech that peaks at -20 dB
_CONTRIB = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention", "RotaryEmbedding"}


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, out: list[str] | None = None, **options: Any) -> str:
        """Add an operator. An input is the name of a value, or a constant."""
        names = [i if isinstance(i, str) else self._constant(np.asarray(i)) for i in inputs]
        out = out or [f"n{len(self.nodes)}"]
        self.nodes.append(helper.make_node(kind, names, out, domain="com.microsoft" * (kind in _CONTRIB), **options))
        return out[0]

    def _constant(self, value: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def dense(self, x: str, weight: NDArray[Any], bias: NDArray[Any] | None = None) -> str:
        # Unsigned activations times signed weights overflow on x86 without VNNI unless the weights keep to 7 bits.
        scale = (np.abs(weight).max(axis=0) / 63 + 1e-12).astype(np.float32)
        quantised = np.round(weight / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, quantised, scale, "", "" if bias is None else bias)

    def convolve(self, x: str, frames: int, weight: NDArray[Any], bias: NDArray[Any], stride: int) -> tuple[str, int]:
        """A convolution over the rows of `x`, as a matrix product."""
        width = weight.shape[2]
        rows = np.arange(0, frames - width + 1, stride)[:, None] + np.arange(width)
        patches = self.op("Reshape", self.op("Gather", x, rows), [len(rows), -1])
        return self.op("Gelu", self.dense(patches, weight.transpose(2, 1, 0).reshape(-1, len(weight)), bias)), len(rows)


def streaming_graph(source: Path, *, layers: int, block: int, ahead: int, past: int) -> bytes:
    """The step takes audio for `block` new frames, and gives every layer's output for the frames `ahead` before them.

    The original normalises its first layer over the whole recording. Here the caller levels the audio instead.
    """
    model = onnx.load(source).graph
    named = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.initializer}
    products = [named[n.input[1]] for n in model.node if n.op_type == "MatMul" and n.input[1] in named]
    gain, shift = (next(v for k, v in named.items() if k.startswith(p)).ravel() for p in ("onnx::Mul", "onnx::Add"))
    width, speeds = len(gain), named["/rotary_emb/Cast_1_output_0"].ravel()
    angles = np.arange(2048, dtype=np.float32)[:, None] * speeds
    g = _Graph()

    count = 6 * block + 7
    patches = g.op("Gather", "audio", 64 * np.arange(count)[:, None] + np.arange(127))
    x = g.op("Tanh", g.op("MatMul", patches, np.ascontiguousarray(named["conv1.weight"][:, 0].T)))
    second = named["conv2.weight"]
    bias = named["conv2.bias"] + second.sum(axis=2) @ shift
    x, count = g.convolve(x, count, second * gain[:, None] * STEM_GAIN, bias, 3)
    x, count = g.convolve(x, count, named["conv3.weight"], named["conv3.bias"], 2)
    x = g.op("Concat", "held", g.op("Unsqueeze", x, [0]), axis=1)
    g.op("Slice", x, [-ahead], [1 << 30], [1], out=["next_held"])

    tapped, shapes = [], {"held": [1, "held", width]}
    for n in range(layers):
        query, key, value, mix, up, down = products[6 * n : 6 * n + 6]
        name = f"layers.{n}."
        normal = g.op("LayerNormalization", x, named[name + "input_layernorm.weight"])
        parts = [f"{part}{n}" for part in "qkv"]
        g.op("Split", g.dense(normal, np.hstack([query, key, value])), out=parts, axis=2)
        rotary: dict[str, Any] = {"interleaved": 1, "num_heads": HEADS, "rotary_embedding_dim": 2 * len(speeds)}
        q, k = (g.op("RotaryEmbedding", p, "position", np.cos(angles), np.sin(angles), **rotary) for p in parts[:2])
        both = []
        for cache, new in ((f"keys{n}", k), (f"values{n}", parts[2])):
            both.append(g.op("Concat", cache, new, axis=1))
            g.op("Slice", both[-1], [-past - ahead], [-ahead], [1], out=["next_" + cache])
            shapes[cache] = [1, "past", width]
        x = g.op("Add", x, g.dense(g.op("MultiHeadAttention", q, *both, num_heads=HEADS), mix))
        normal = g.op("LayerNormalization", x, named[name + "post_attention_layernorm.weight"])
        hidden = g.op("Gelu", g.dense(normal, up, named[name + "mlp.fc1.bias"]))
        x = g.op("Add", x, g.dense(hidden, down, named[name + "mlp.fc2.bias"]))
        tapped.append(g.op("LayerNormalization", x, np.ones(width, np.float32)))
    g.op("Slice", g.op("Concat", *tapped, axis=2), [0], [-ahead], [1], out=["features"])

    def value_info(name: str, shape: Any = None, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, shape)

    inputs = [value_info("audio", [None]), value_info("position", [1], TensorProto.INT64)]
    inputs += [value_info(name, shape) for name, shape in shapes.items()]
    outputs = [value_info(name) for name in ("features", *("next_" + name for name in shapes))]
    graph = helper.make_graph(g.nodes, "streaming_encoder", inputs, outputs, g.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
