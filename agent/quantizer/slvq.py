"""Self-learning vector quantisation (D2.2 2.4), on many streams at once and bounded in size."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from acorns.agent.parts.frames import Layout
from acorns.agent.quantizer.kernels import adapt, nearest
from acorns.protocols.speech import Codebook, Features, Floats, Labels, Utterance

_UNUSED = 1e9  # where a label that is not in use sits, so that the search needs no branch


@dataclass(frozen=True)
class Clustering:
    """SLVQ as a preset's quantiser: its settings (D2.2 2.4.2)."""

    streams: int
    values: int  # in each stream
    labels: int  # the most that a stream may have
    metric: Literal["euclidean", "correlation"]
    first_radius: float  # t0
    min_radius: float
    max_radius: float
    sleep_frames: int  # st
    memory: int = 20_000  # a cluster weighs no more than this against a new frame, so it can still follow a new voice
    voice: bool = False  # frames say whether they are speech: it adapts to those alone, and passes all on

    @property
    def layout(self) -> Layout:
        return Layout(self.streams * self.values, voice=self.voice)

    def blank(self) -> Codebook:
        shape = self.streams, self.labels
        return Codebook(np.zeros((*shape, self.values), np.float32), np.zeros(shape, np.float32))

    def fit(self, utterances: Iterable[Floats], start: Codebook | None = None) -> Codebook:
        """The codebook that SLVQ has after hearing these frames, and sleeping."""
        slvq = Slvq(self, start)
        for frames in utterances:
            slvq.adapt(frames)
            if slvq.tired:
                slvq.sleep()
        slvq.sleep()
        return slvq.snapshot()

    def label(self, codebook: Codebook, frames: Floats) -> NDArray[np.uint8]:
        return _nearest(_searchable(codebook, self), frames, self)

    def open(self, codebook: Codebook) -> Quantizer:
        return Quantizer(self, codebook)


BY_CORRELATION = Clustering(1, 13, 150, "correlation", 0.02, 0.005, 0.04, 2000)
"""As published, on static MFCC."""


def _comparable(vectors: Floats, settings: Clustering) -> Floats:
    """Vectors whose Euclidean distance orders them as the metric does: its square is 1 - r for `correlation`."""
    if settings.metric == "euclidean":
        return vectors
    centred = vectors - vectors.mean(axis=-1, keepdims=True)
    return np.asarray(centred / (np.sqrt(2 * np.square(centred).sum(axis=-1, keepdims=True)) + 1e-9), np.float32)


def _searchable(codebook: Codebook, settings: Clustering) -> Floats:
    """Centroids as stream, value, label: the search then runs along memory."""
    points = np.where(codebook.counts[..., None] > 0, _comparable(codebook.centroids, settings), _UNUSED)
    return np.ascontiguousarray(points.transpose(0, 2, 1), np.float32)


def radii(distances: Floats, counts: Floats, least: float, most: float) -> Floats:
    """Eq. 2.4 with k = 1, and 2.5: the sparser the space around a cluster, the larger its radius."""
    weights = distances @ counts / counts.sum()
    spread = np.ptp(weights)
    share = (weights - weights.min()) / spread if spread > 1e-9 else np.full_like(weights, 0.5)
    return np.asarray(least + (most - least) * share, np.float32)


class Slvq:
    """A working codebook that adapts frame by frame."""

    def __init__(self, settings: Clustering, codebook: Codebook | None = None) -> None:
        self.settings = settings
        codebook = codebook or settings.blank()
        self.points = _searchable(codebook, settings)
        self.counts = codebook.counts.astype(np.float32)
        self._power = 2 if settings.metric == "euclidean" else 1  # from a distance to a squared Euclidean one
        self.reach = np.zeros_like(self.counts)
        self.awake_frames = 0
        self.sleep()

    def adapt(self, frames: Floats) -> None:
        settings, squares = self.settings, np.empty(self.points.shape[2], np.float32)
        rules = settings.first_radius**self._power, settings.memory, settings.voice
        adapt(self.points, self.counts, self.reach, _split(frames, settings), squares, *rules)
        self.awake_frames += len(frames)

    @property
    def tired(self) -> bool:
        return self.awake_frames > self.settings.sleep_frames

    def sleep(self) -> None:
        """Step 3: update the radii, and merge clusters until none lies within another's radius."""
        self.awake_frames = 0
        for points, counts, reach in zip(self.points, self.counts, self.reach, strict=True):
            while len(used := np.flatnonzero(counts)):
                products = (centroids := points[:, used].astype(np.float64)).T @ centroids
                squares = (products.diagonal() + products.diagonal()[:, None] - 2 * products).clip(0)
                distances = squares ** (1 / self._power)
                radius = radii(distances, counts[used], self.settings.min_radius, self.settings.max_radius)
                reach[used] = radius**self._power
                overlap = distances / radius
                np.fill_diagonal(overlap, np.inf)
                if overlap.min() >= 1:
                    break
                pair = used[list(np.unravel_index(overlap.argmin(), overlap.shape))]
                points[:, pair[0]] = points[:, pair] @ counts[pair] / counts[pair].sum()
                points[:, pair[1]], reach[pair[1]] = _UNUSED, 0
                counts[pair] = counts[pair].sum(), 0

    def snapshot(self) -> Codebook:
        centroids = np.where(self.counts[..., None] > 0, self.points.transpose(0, 2, 1), 0)
        return Codebook(np.ascontiguousarray(centroids, np.float32), self.counts.copy())


def _split(frames: Floats, settings: Clustering) -> Floats:
    streams = frames.reshape(len(frames), settings.streams, settings.values)
    return np.array(_comparable(streams, settings), np.float32, order="C")


def _nearest(points: Floats, frames: Floats, settings: Clustering) -> NDArray[np.uint8]:
    labels = np.empty((len(frames), settings.streams), np.uint8)
    nearest(points, _split(frames, settings), np.empty(points.shape[2], np.float32), labels)
    return labels


class Quantizer:
    """One stream's SLVQ. Labels come from a snapshot, which changes only between utterances."""

    def __init__(self, settings: Clustering, codebook: Codebook) -> None:
        self._settings = settings
        self._working = Slvq(self._settings, codebook)
        self._adopt(codebook)

    def _adopt(self, codebook: Codebook) -> None:
        self.codebook = codebook
        self._points = _searchable(codebook, self._settings)
        self._published = False

    def push(self, message: Utterance | Features) -> list[Codebook | Utterance | Labels]:
        if isinstance(message, Features):
            layout = self._settings.layout
            if message.values.shape[1:] != (layout.columns,) or not np.isfinite(message.values).all():
                return []  # the recognizer sees the gap; the codebook stays sound
            frames = layout.read(message.values)
            self._working.adapt(frames.values[frames.speech > 0.5])
            labels = _nearest(self._points, frames.values, self._settings)
            passed = frames.rows if layout.voice else None
            return [Labels(message.utterance, message.frame, labels, frames.levels_db.copy(), passed)]
        if message.state != "started":
            return [message]
        if self._working.tired or not self.codebook.counts.any():
            self._working.sleep()
            self._adopt(self._working.snapshot())
        messages: list[Codebook | Utterance | Labels] = [message] if self._published else [self.codebook, message]
        self._published = True
        return messages

    def state(self) -> dict[str, NDArray[Any]]:
        """All that matters between utterances."""
        working = self._working
        arrays = {"centroids": self.codebook.centroids, "counts": self.codebook.counts, "points": working.points}
        arrays |= {"working_counts": working.counts, "reach": working.reach}
        return {name: array.copy() for name, array in arrays.items()} | {"awake": np.array([working.awake_frames])}

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        self._adopt(Codebook(state["centroids"], state["counts"]))
        working = self._working
        working.points[:], working.counts[:], working.reach[:] = (
            state["points"],
            state["working_counts"],
            state["reach"],
        )
        working.awake_frames = int(state["awake"][0])
