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
        names = [i if isinstance(i, str) else self.constant(np.asarray(i)) for i in inputs]
        out = out or [f"n{len(self.nodes)}"]
        self.nodes.append(helper.make_node(kind, names, out, domain="com.microsoft" * (kind in _CONTRIB), **options))
        return out[0]

    def constant(self, value: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def dense(self, x: str, weight: NDArray[Any], bias: NDArray[Any] | None = None) -> str:
        # Unsigned activations times signed weights overflow on x86 without VNNI unless the weights keep to 7 bits.
        scale = (np.abs(weight).max(axis=0) / 63 + 1e-12).astype(np.float32)
        quantised = np.round(weight / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, quantised, scale, "", "" if bias is None else bias)

    def convolve(self, patches: str, weight: NDArray[Any], bias: NDArray[Any]) -> str:
        """In floating point: a few channels are far larger than the rest, and 8 bits would leave little of those."""
        return self.op("Gelu", self.op("Gemm", patches, weight, bias))


def streaming_graph(source: Path, *, layers: int) -> bytes:
    """The step gives every layer's output for the `held` frames and the new ones, and the keys and values so far.

    It takes the audio as overlapping `patches`, and in `triples` the three of those that make each new frame.
    The original normalises its first layer over the whole recording. Here the caller levels the audio instead.
    """
    model = onnx.load(source).graph
    named = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.initializer}
    products = [named[n.input[1]] for n in model.node if n.op_type == "MatMul" and n.input[1] in named]
    gain, shift = (next(v for k, v in named.items() if k.startswith(p)).ravel() for p in ("onnx::Mul", "onnx::Add"))
    width, speeds = len(gain), named["/rotary_emb/Cast_1_output_0"].ravel()
    angles = np.arange(2048, dtype=np.float32)[:, None] * speeds
    g = _Graph()
    turns = g.constant(np.cos(angles)), g.constant(np.sin(angles))

    first, second, third = (named[f"conv{n}.weight"] for n in (1, 2, 3))
    # At this level the tanh between the first two convolutions is a straight line, so they join into a smaller one.
    joined = np.zeros((6 * 64 + 127, len(second)), np.float32)
    for tap in range(7):
        joined[64 * tap :][:127] += first[:, 0].T @ (second[:, :, tap] * gain * STEM_GAIN).T
    bias = named["conv2.bias"] + second.sum(axis=2) @ shift
    x = g.convolve("patches", joined, bias)
    x = g.op("Flatten", g.op("Gather", x, "triples"))
    x = g.convolve(x, third.transpose(2, 1, 0).reshape(-1, width), named["conv3.bias"])
    x = g.op("Concat", "held", g.op("Unsqueeze", x, [0]), axis=1, out=["all_held"])

    tapped, memory = [], ["held"]
    for n in range(layers):
        query, key, value, mix, up, down = products[6 * n : 6 * n + 6]
        name = f"layers.{n}."
        normal = g.op("LayerNormalization", x, named[name + "input_layernorm.weight"])
        parts = [f"{part}{n}" for part in "qkv"]
        g.op("Split", g.dense(normal, np.hstack([query, key, value])), out=parts, axis=2)
        rotary: dict[str, Any] = {"interleaved": 1, "num_heads": HEADS, "rotary_embedding_dim": 2 * len(speeds)}
        q, k = (g.op("RotaryEmbedding", p, "position", *turns, **rotary) for p in parts[:2])
        caches = {f"keys{n}": k, f"values{n}": parts[2]}
        both = [g.op("Concat", cache, new, axis=1, out=["all_" + cache]) for cache, new in caches.items()]
        memory += caches
        x = g.op("Add", x, g.dense(g.op("MultiHeadAttention", q, *both, num_heads=HEADS), mix))
        normal = g.op("LayerNormalization", x, named[name + "post_attention_layernorm.weight"])
        hidden = g.op("Gelu", g.dense(normal, up, named[name + "mlp.fc1.bias"]))
        x = g.op("Add", x, g.dense(hidden, down, named[name + "mlp.fc2.bias"]))
        tapped.append(g.op("LayerNormalization", x, np.ones(width, np.float32)))
    g.op("Concat", *tapped, axis=2, out=["features"])

    def value_info(name: str, shape: Any = None, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, shape)

    inputs = [
        value_info("patches", [None, len(joined)]),
        value_info("triples", [None, 3], TensorProto.INT64),
        value_info("position", [1], TensorProto.INT64),
        *(value_info(name, [1, None, width]) for name in memory),
    ]
    outputs = [value_info(name) for name in ("features", *("all_" + name for name in memory))]
    graph = helper.make_graph(g.nodes, "streaming_encoder", inputs, outputs, g.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
