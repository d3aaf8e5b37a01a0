"""The pretrained speech encoder: where it comes from, and running it causally."""

import hashlib
import logging
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from acorns.agent.hearing.ears import Analysis
from acorns.agent.hearing.endpoints import QUIETEST_DB, frames_of
from acorns.agent.hearing.shape import BEHIND, BLOCK, HOP, OPENING, PAST, PATCH, SIZE, WEIGHTS, weights_key
from acorns.agent.numeric.inference import onnxruntime
from acorns.agent.parts.frontend import EncoderUnavailable
from acorns.protocols.speech import Floats

REPOSITORY, FILE = "onnx-community/moonshine-tiny-ONNX", "onnx/encoder_model.onnx"
REVISION = "a6da1241cd305dcd64eab1edbd615f2bb9aabb95"
SHA256 = "cbbf580f703b2af2137e0f6d14cd87f31cc67bd858bfd8715403a9489982d1a5"
LEVEL_DB = -17.0  # the recent peak is brought to this level
RELEASE_DB = 0.1  # a frame: how fast the gain recovers after a loud sound
_TRIPLES = 2 * np.arange(OPENING, dtype=np.int64)[:, None] + np.arange(3)
_WAYS_OUT = (
    f"Connect to the internet once, or set ACORNS_ENCODER to a folder that holds {FILE} "
    f"from huggingface.co/{REPOSITORY}, or use a new brain with --preset newborn."
)


def source_file() -> Path:
    """The encoder as published, checked against its checksum."""
    if folder := os.environ.get("ACORNS_ENCODER"):
        found = [path for path in (Path(folder, FILE), Path(folder, Path(FILE).name)) if path.is_file()]
        if not found:
            raise EncoderUnavailable(f"ACORNS_ENCODER is {folder}, which holds no {Path(FILE).name}. {_WAYS_OUT}")
        path = found[0]
    else:
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)  # weeks overflow its client's poll
        cached = try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION)
        try:
            path = Path(cached if isinstance(cached, str) else hf_hub_download(REPOSITORY, FILE, revision=REVISION))
        except Exception as error:  # the hub's errors share no base class with those of its HTTP client
            cause = type(error).__name__
            raise EncoderUnavailable(f"The speech encoder could not be downloaded ({cause}). {_WAYS_OUT}") from error
    if hashlib.sha256(path.read_bytes()).hexdigest() != SHA256:
        raise EncoderUnavailable(f"{path} is not the expected speech encoder: its checksum differs. {_WAYS_OUT}")
    return path


def load() -> onnxruntime.InferenceSession:
    """The streaming form of the encoder, made once and kept in the user's cache."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False  # it would keep the memory of the largest step for good
    cached = user_cache_path("acorns") / f"ear-{weights_key()}-v1.onnx"
    with suppress(Exception):  # missing or damaged, so made again; onnxruntime's errors have no narrower base class
        return onnxruntime.InferenceSession(cached, options, providers=["CPUExecutionProvider"])
    source = source_file()
    from acorns.agent.hearing.encoder_graph import streaming_graph

    graph = streaming_graph(source, WEIGHTS)
    with suppress(OSError):  # a read-only home only costs time
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as file:
            file.write(graph)
        os.replace(file.name, cached)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def levelled(peak_db: float, levels: Floats) -> tuple[float, float]:
    """The recent peak after a step with these levels, and the gain for that step."""
    peak_db = max(peak_db - RELEASE_DB * len(levels), float(levels.max()), QUIETEST_DB)
    return peak_db, 10 ** ((LEVEL_DB - peak_db) / 20)


class EncoderAnalysis(Analysis):
    """A frame sees its own step and those before, and none passes twice. Its first value is its likeness to a pause."""

    hop, block, window, size, opening, pause = HOP, BLOCK, PATCH + HOP, SIZE, OPENING, 7

    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        super().__init__()
        self._session = session
        inputs = session.get_inputs()[3:]
        self._memory = {i.name: np.zeros((1, BEHIND * (i.name == "held"), i.shape[2]), np.float32) for i in inputs}
        self._position = 0
        self._peak_db = QUIETEST_DB

    def step(self, audio: Floats, levels: Floats) -> Floats:
        self._peak_db, gain = levelled(self._peak_db, levels)
        patches = frames_of(audio, PATCH, HOP // 2) * np.float32(gain)
        inputs = {
            "patches": patches,
            "triples": _TRIPLES[: len(levels)],
            "position": np.array([self._position], np.int64),
        }
        features, held, *seen = self._session.run(None, inputs | self._memory)
        memory = held[:, features.shape[1] :], *(frames[:, -PAST:] for frames in seen)  # slicing copies nothing
        self._memory = dict(zip(self._memory, memory, strict=True))
        self._position += len(levels)
        return np.asarray(features[0])
