"""What the agent knows before its first lesson: statistics of background talk and sounds, for one front-end."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.ears import Projected, at_unit_power
from acorns.agent.hearing.endpoints import Endpointer
from acorns.agent.parts.episode import Progress
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.preset import Preset
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Codebook, Floats

TALK_SECONDS, SOUND_SECONDS = 330, 55  # of background that are kept, as labels


@dataclass(frozen=True)
class Prior:
    key: str
    mean: Floats
    projection: Floats
    codebook: Codebook
    labels: NDArray[np.uint8]  # background, frame by stream, without the timbre
    lengths: NDArray[np.int64]  # of the background's pieces

    @property
    def background(self) -> list[Floats]:
        """Pieces of talk and household sounds, as features. They are large, so they are not kept."""
        return np.split(at_unit_power(centroids_of(self.codebook, self.labels)), np.cumsum(self.lengths)[:-1])


def centroids_of(codebook: Codebook, labels: NDArray[np.uint8]) -> Floats:
    """Each frame's centroids, the streams side by side."""
    streams, (size, values) = labels.shape[1], codebook.centroids.shape[1:]
    rows = labels + np.arange(0, streams * size, size)
    return codebook.centroids.reshape(-1, values).take(rows, axis=0).reshape(len(labels), streams * values)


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


def fit_prior(
    preset: Preset, talk: Iterable[Floats], sounds: Iterable[Floats], progress: Progress | None = None
) -> dict[str, NDArray[Any]]:
    """Fit the projection, the starting codebook and the background, as arrays to save at `prior_path`."""
    from acorns.agent.learning.projection import fit_projection
    from acorns.agent.quantizer.slvq import fit_codebook, label

    if not preset.has_prior:
        raise AcornsError(f"The preset {preset.name} uses no prior.")
    analysis, settings = preset.analysis(), preset.clustering
    spoken = list(_pieces(talk, 4))
    mean, projection = fit_projection(preset, Ears(analysis), spoken, progress or (lambda *_: None))
    projected = Ears(lambda: Projected(analysis(), mean, projection))
    random, background = np.random.default_rng(1), []
    for pieces, budget in (
        (spoken, TALK_SECONDS * RATE),
        ([p[:RATE] for p in _pieces(sounds, 5)], SOUND_SECONDS * RATE),
    ):
        for index in random.permutation(len(pieces)):
            background.append(projected.encode(pieces[index])[:, 1:])
            if (budget := budget - len(pieces[index])) <= 0:
                break
    codebook = fit_codebook(settings, background)
    return {
        "mean": mean,
        "projection": projection.astype(np.float16),
        "centroids": codebook.centroids,
        "counts": codebook.counts,
        "labels": label(settings, codebook, np.concatenate(background))[:, : preset.sounds // settings.values],
        "lengths": np.array([len(piece) for piece in background]),
    }
