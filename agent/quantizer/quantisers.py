"""A learner's own codebooks, one for each stream: by SLVQ, by k-means, or by merging the closest pair."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.segments import segment_vectors
from acorns.agent.numeric.jit import kernel
from acorns.agent.parts.recipe import Recipe
from acorns.agent.quantizer.kernels import distances_to
from acorns.agent.quantizer.slvq import BY_CORRELATION
from acorns.protocols.speech import Floats

MOST_FRAMES = 20_000  # that a codebook is fitted to
UNUSED = 1e4  # every value of a label that is not in use
RADII = 0.55, 0.45, 0.7  # t0, t_min and t_max of SLVQ, as shares of a stream's spread


def squared_distances(first: Floats, second: Floats) -> Floats:
    """Between every pair of rows. For a codebook and itself, this is its distance table."""
    products = first @ second.T
    return np.asarray(np.maximum(0, np.square(first).sum(1)[:, None] - 2 * products + np.square(second).sum(1)))


def kmeans(frames: Floats, size: int, seed: int) -> Floats:
    """At most `size` centroids."""
    from scipy.cluster.vq import kmeans2

    distinct = np.unique(frames, axis=0)
    with warnings.catch_warnings(action="ignore"):  # of a cluster that ends up empty, which is left out
        centroids, labels = kmeans2(frames, np.random.default_rng(seed).permutation(distinct)[:size], minit="matrix")
    return np.asarray(centroids[np.unique(labels)], np.float32)


@kernel
def _moved(points: Floats, table: Floats, nearest: NDArray[np.int64], label: int) -> None:
    """Bring the distance table, and each cluster's nearest neighbour, up to date with this cluster."""
    distances_to(points, points[:, label], table[label])
    table[label, label] = 1e30
    for other in range(len(table)):
        table[other, label] = table[label, other]
        if other == label or nearest[other] == label:
            nearest[other] = table[other].argmin()
        elif table[label, other] < table[other, nearest[other]]:
            nearest[other] = label


@kernel
def _merging(frames: Floats, size: int) -> Floats:
    points, counts = frames[:size].T.copy(), np.ones(size, np.float32)
    table, nearest = np.full((size, size), 1e30, np.float32), np.zeros(size, np.int64)
    squares = np.empty(size, np.float32)
    for label in range(size):
        _moved(points, table, nearest, label)
    for frame in range(size, len(frames)):
        distances_to(points, frames[frame], squares)
        label, first, least = int(squares.argmin()), 0, table[0, nearest[0]]
        for other in range(size):
            if table[other, nearest[other]] < least:
                first, least = other, table[other, nearest[other]]
        if squares[label] > least:
            label = int(nearest[first])
            counts[first] += counts[label]
            for value in range(len(points)):
                points[value, first] += (points[value, label] - points[value, first]) * counts[label] / counts[first]
            _moved(points, table, nearest, first)
            counts[label] = 0
        counts[label] += 1
        for value in range(len(points)):
            points[value, label] += (frames[frame, value] - points[value, label]) / counts[label]
        _moved(points, table, nearest, label)
    return points.T.copy()


def merging(frames: Floats, size: int) -> Floats:
    """Kurzweil's online VQ. A frame joins its nearest cluster, unless two clusters are closer than that: then they
    merge, and the frame begins a new one.

    >>> merging(np.float32([[0], [1], [10], [12]]), 2).tolist()
    [[0.5], [11.0]]
    """
    return frames if len(frames) <= size else _merging(np.ascontiguousarray(frames, np.float32), size)


def _slvq(frames: Floats, size: int, by_correlation: bool) -> Floats:
    settings = replace(BY_CORRELATION, values=frames.shape[1], labels=size)
    if not by_correlation:
        first, least, most = (share * float(np.sqrt(frames.var(axis=0).sum())) for share in RADII)
        settings = replace(settings, metric="euclidean", first_radius=first, min_radius=least, max_radius=most)
    codebook = settings.fit(np.array_split(frames, 1 + len(frames) // 100))
    return np.asarray(codebook.centroids[0, codebook.counts[0] > 0])


def streams_of(recipe: Recipe, frames: Floats) -> Iterator[Floats]:
    """Each stream's values. Static MFCC are standardised, so that their distance follows their cross-correlation."""
    for stream in np.split(frames, np.cumsum(recipe.streams), axis=1)[:-1]:
        if recipe.frontend == "static":
            stream = (stream - stream.mean(axis=1, keepdims=True)) / (stream.std(axis=1, keepdims=True) + 1e-6)
        yield np.ascontiguousarray(stream, np.float32)


def fit_centroids(recipe: Recipe, utterances: Sequence[Floats]) -> Floats:
    """A row for each label, with the streams side by side. A third stream, the acceleration, gets 2/3 of the labels."""
    if recipe.quantizer == "segment-slvq":
        scale = np.float32(10 if recipe.frontend == "static" else 1)  # to the deviation that the segmenter expects
        utterances = [scale * segment_vectors(frames / scale, recipe.streams[0]) for frames in utterances]
    frames = np.concatenate(utterances)
    frames = frames[:: 1 + len(frames) // MOST_FRAMES]
    books = []
    for index, stream in enumerate(streams_of(recipe, frames)):
        size = max(2, recipe.labels * 2 // 3) if index == 2 else recipe.labels
        if recipe.quantizer == "kmeans":
            books.append(kmeans(stream, size, recipe.seed))
        elif recipe.quantizer == "merging":
            books.append(merging(stream, size))
        else:
            books.append(_slvq(stream, size, recipe.frontend == "static"))
    rows = max(map(len, books))
    return np.hstack([np.pad(book, ((0, rows - len(book)), (0, 0)), constant_values=UNUSED) for book in books])


def labels_of(recipe: Recipe, centroids: Floats, frames: Floats) -> NDArray[np.int64]:
    """The nearest label of each frame in each stream."""
    pairs = zip(streams_of(recipe, frames), streams_of(recipe, centroids), strict=True)
    return np.column_stack([(np.square(book).sum(1) - 2 * stream @ book.T).argmin(axis=1) for stream, book in pairs])
