"""The trained ear as one causal step for onnxruntime, with cached keys and values and 8-bit weights."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from acorns.agent.hearing.moonshine import HEADS, LAYERS, WIDTH, pretrained
from acorns.agent.hearing.shape import AHEAD, BEHIND, PATCH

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

    def dense(self, x: str, weight: NDArray[Any], bias: NDArray[Any]) -> str:
        # Unsigned activations times signed weights overflow on x86 without VNNI unless the weights keep to 7 bits.
        scale = (np.abs(weight).max(axis=0) / 63 + 1e-12).astype(np.float32)
        quantised = np.round(weight / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, quantised, scale, "", bias)

    def convolve(self, patches: str, weight: NDArray[Any], bias: NDArray[Any]) -> str:
        """In floating point: a few channels are far larger than the rest, and 8 bits would leave little of those."""
        return self.op("Gelu", self.op("Gemm", patches, weight, bias))


def _weights(source: Path, trained: Path) -> dict[str, NDArray[Any]]:
    """The pretrained weights with their low-rank changes, and the head."""
    weights = pretrained(source)
    with np.load(trained) as saved:
        weights |= {name: saved[name].astype(np.float32) for name in saved if name != "key"}
    return {
        n: w + weights[f"{n}_left"] @ weights[f"{n}_right"] if f"{n}_left" in weights else w for n, w in weights.items()
    }


def streaming_graph(source: Path, trained: Path) -> bytes:
    """The step takes audio as overlapping `patches`, and in `triples` the three of those that make each frame.

    It gives the frames that have AHEAD frames after them, and all that the next step needs to remember.
    """
    weights, g = _weights(source, trained), _Graph()
    angles = np.arange(2048, dtype=np.float32)[:, None] * weights["speeds"]
    turns = g.constant(np.cos(angles)), g.constant(np.sin(angles))
    rotary: dict[str, Any] = {"interleaved": 1, "num_heads": HEADS, "rotary_embedding_dim": 2 * angles.shape[1]}
    ones = g.constant(np.ones(WIDTH, np.float32))

    def layer(name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return weights[name], weights[f"{name}_bias"]

    x = g.op("Gather", g.convolve("patches", *layer("patch")), "triples")
    x = g.op("Unsqueeze", g.convolve(g.op("Flatten", x), *layer("frame")), [0])
    normal, tapped, memory = g.op("LayerNormalization", x, ones), [], {"held": weights["gather"].shape[1]}
    for n in range(LAYERS):
        parts = [f"{part}{n}" for part in "qkv"]
        g.op("Split", g.dense(normal, *layer(f"look{n}")), out=parts, axis=2)
        q, k = (g.op("RotaryEmbedding", p, "position", *turns, **rotary) for p in parts[:2])
        caches = {f"keys{n}": k, f"values{n}": parts[2]}
        both = [g.op("Concat", cache, new, axis=1, out=["all_" + cache]) for cache, new in caches.items()]
        memory |= dict.fromkeys(caches, WIDTH)
        x = g.op("Add", x, g.dense(g.op("MultiHeadAttention", q, *both, num_heads=HEADS), *layer(f"mix{n}")))
        hidden = g.op("Gelu", g.dense(g.op("LayerNormalization", x, ones), *layer(f"up{n}")))
        x = g.op("Add", x, g.dense(hidden, *layer(f"down{n}")))
        tapped.append(normal := g.op("LayerNormalization", x, ones))
    held = g.op("Concat", "held", g.dense(g.op("Concat", *tapped, axis=2), *layer("gather")), axis=1, out=["all_held"])
    lags = [g.op("Slice", held, [n], [n - BEHIND - AHEAD or 1 << 30], [1]) for n in range(BEHIND + 1 + AHEAD)]
    hidden = g.op("Gelu", g.dense(g.op("Concat", *lags, axis=2), *layer("around")))
    g.op("Identity", g.dense(g.op("Concat", hidden, lags[BEHIND], axis=2), *layer("out")), out=["features"])

    def value_info(name: str, shape: Any = None, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, shape)

    inputs = [
        value_info("patches", [None, PATCH]),
        value_info("triples", [None, 3], TensorProto.INT64),
        value_info("position", [1], TensorProto.INT64),
        *(value_info(name, [1, None, width]) for name, width in memory.items()),
    ]
    outputs = [value_info(name) for name in ("features", *("all_" + name for name in memory))]
    graph = helper.make_graph(g.nodes, "streaming_encoder", inputs, outputs, g.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
