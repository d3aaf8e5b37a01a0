"""What the agent knows before its first lesson: statistics of background talk and sounds, for one front-end."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.ears import Ears, at_unit_power
from acorns.agent.endpoints import Endpointer
from acorns.agent.episode import Progress
from acorns.agent.preset import Preset
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Codebook, Floats

TALK_SECONDS, SOUND_SECONDS = 330, 55  # of background that are kept, as labels


@dataclass(frozen=True)
class Prior:
    key: str
    mean: Floats
    projection: Floats
    codebook: Codebook
    labels: NDArray[np.uint8]  # background, frame by stream
    lengths: NDArray[np.int64]  # of the background's pieces

    @cached_property
    def background(self) -> list[Floats]:
        """Pieces of talk and household sounds, as features."""
        return np.split(at_unit_power(centroids_of(self.codebook, self.labels)), np.cumsum(self.lengths)[:-1])


def centroids_of(codebook: Codebook, labels: NDArray[np.uint8]) -> Floats:
    """Each frame's centroids, the streams side by side."""
    streams, _, values = codebook.centroids.shape
    return codebook.centroids[np.arange(streams), labels].reshape(len(labels), streams * values)


def prior_path(preset: Preset) -> Path:
    """The preset's file in the folder ACORNS_PRIORS, or else the one that ships."""
    return Path(os.environ.get("ACORNS_PRIORS") or Path(__file__).with_name("priors"), f"{preset.name}.npz")


@cache
def load_prior(preset: Preset) -> Prior:
    path = prior_path(preset)
    if not path.is_file():
        raise AcornsError(f"{path} is missing: make it with `acorns fit-prior --preset {preset.name}`.")
    with np.load(path) as saved:
        projection = saved["projection"].astype(np.float32)
        key = hashlib.sha256(projection.tobytes()).hexdigest()[:8]
        codebook = Codebook(saved["centroids"], saved["counts"])
        return Prior(key, saved["mean"], projection, codebook, saved["labels"], saved["lengths"])


def _pieces(recordings: Iterable[Floats], seconds: int) -> Iterator[Floats]:
    """What the speech detector lets through, in pieces."""
    for audio in recordings:
        for event in Endpointer().push(audio, last=True):
            if event.state == "ended":
                count = -((event.id - event.end_sample) // (seconds * RATE))
                yield from np.array_split(audio[event.id : event.end_sample], count)


def _projection(ears: Ears, hop: int, pieces: list[Floats], size: int, progress: Progress) -> tuple[Floats, Floats]:
    """The directions in which frames differ most from each other, and least from their own replays."""
    from scipy import linalg

    from acorns.agent.replays import replay

    random = np.random.default_rng(0)
    width = ears.open().size
    total, within, mean, count = np.zeros((width, width)), np.zeros((width, width)), np.zeros(width), 0
    for done, piece in enumerate(pieces):
        progress("comparing replays", done, len(pieces))
        clean = ears.encode(piece)
        for _ in range(2):
            # Cutting the replay out of its context teaches the projection to ignore the neighbouring words too.
            first, speed = int(random.integers(0, len(clean) // 2 + 1)), random.uniform(0.85, 1.15)
            length = int(random.uniform(0.7, 1.6) * RATE) if random.random() < 0.5 else len(piece)
            again = ears.encode(replay(piece[first * hop :][:length], speed, random.uniform(8, 40), random))
            same = clean[np.minimum(first + np.round(np.arange(len(again)) * speed).astype(int), len(clean) - 1)]
            loud = same[:, 0] > clean[:, 0].max(initial=-200) - 30
            frames, change = same[loud, 1:], (same - again)[loud, 1:]
            total += frames.T @ frames
            within += change.T @ change / 2
            mean += frames.sum(axis=0)
            count += len(frames)
    if count < 10 * width:
        raise AcornsError("There is too little background talk: give ten minutes or more.")
    mean /= count
    within = within / count + 0.1 * np.trace(within) / count / width * np.eye(width)
    ratios, axes = linalg.eigh(total / count - np.outer(mean, mean), within, subset_by_index=[width - size, width - 1])
    rotation = np.linalg.qr(random.standard_normal((size, size)))[0]  # gives every stream an equal share
    projection = axes * ratios**-0.4 @ rotation
    return mean.astype(np.float32), (projection / np.abs(projection).max()).astype(np.float16).astype(np.float32)


def fit_prior(
    preset: Preset, talk: Iterable[Floats], sounds: Iterable[Floats], progress: Progress | None = None
) -> dict[str, NDArray[Any]]:
    """Fit the projection, the starting codebook and the background, as arrays to save at `prior_path`."""
    from acorns.agent.slvq import fit_codebook, label

    if not preset.has_prior:
        raise AcornsError(f"The preset {preset.name} uses no prior.")
    ears, settings = Ears(preset.analysis()), preset.clustering
    spoken, size = list(_pieces(talk, 4)), settings.streams * settings.values
    mean, projection = _projection(ears, preset.frame_samples, spoken, size, progress or (lambda *_: None))
    random, background = np.random.default_rng(1), []
    for pieces, budget in (
        (spoken, TALK_SECONDS * RATE),
        ([p[:RATE] for p in _pieces(sounds, 5)], SOUND_SECONDS * RATE),
    ):
        for index in random.permutation(len(pieces)):
            background.append(at_unit_power((ears.encode(pieces[index])[:, 1:] - mean) @ projection))
            if (budget := budget - len(pieces[index])) <= 0:
                break
    codebook = fit_codebook(settings, background)
    return {
        "mean": mean,
        "projection": projection.astype(np.float16),
        "centroids": codebook.centroids,
        "counts": codebook.counts,
        "labels": label(settings, codebook, np.concatenate(background)),
        "lengths": np.array([len(piece) for piece in background]),
    }
