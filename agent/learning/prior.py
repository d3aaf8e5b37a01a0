"""What the agent knows before its first lesson: statistics of background talk and sounds, for one front-end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.endpoints import Endpointer
from acorns.agent.hearing.projected import ProjectedFrontend
from acorns.agent.hearing.voice import PRIOR_VERSION, VoiceFrontend
from acorns.agent.parts.episode import Progress
from acorns.agent.parts.frames import unit
from acorns.agent.parts.preset import Preset
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Codebook, Floats

SENTENCES = 24  # of background talk that are kept, as features: a tag's sentences are told from these at least
ROUNDS = 12


@dataclass(frozen=True)
class Prior:
    codebook: Codebook
    talk: list[Floats]


def _frontend(preset: Preset) -> VoiceFrontend:
    if not isinstance(preset.frontend, VoiceFrontend):
        raise AcornsError(f"The preset {preset.name} uses no prior.")
    return preset.frontend


def prior_path(preset: Preset) -> Path:
    return _frontend(preset).path


def load_prior(preset: Preset) -> Prior:
    saved = _frontend(preset).statistics
    talk = np.split(unit(saved["talk"].astype(np.float32)), np.cumsum(saved["lengths"])[:-1])
    return Prior(Codebook(saved["centroids"], saved["counts"]), talk)


def _pieces(recordings: Iterable[Floats], seconds: int) -> Iterator[Floats]:
    """What the speech detector lets through, in pieces."""
    for audio in recordings:
        for event in Endpointer().push(audio, last=True):
            if event.state == "ended":
                count = -((event.id - event.end_sample) // (seconds * RATE))
                yield from np.array_split(audio[event.id : event.end_sample], count)


def _codebook(preset: Preset, frames: Floats) -> Codebook:
    """By k-means. SLVQ goes on from there: left to found its own clusters, it would spend them on the first voice."""
    labels = preset.quantizer.blank().counts.size
    if len(frames) < 20 * labels:
        raise AcornsError("There is too little background talk: give ten minutes or more.")
    centroids, counts = frames[:: len(frames) // labels][:labels].copy(), np.ones(labels, np.float32)
    for _ in range(ROUNDS):
        nearest = preset.quantizer.label(Codebook(centroids[None], counts[None]), frames)[:, 0]
        np.add.at(centroids, nearest, frames)
        counts = (1 + np.bincount(nearest, minlength=labels)).astype(np.float32)
        centroids /= counts[:, None]
    return Codebook(centroids[None], counts[None])


def fit_prior(
    preset: Preset, talk: Iterable[Floats], sounds: Iterable[Floats], progress: Progress = lambda *_: None
) -> dict[str, NDArray[Any]]:
    """Fit any projection, the starting codebook and the background, as arrays to save at `prior_path`."""
    from acorns.agent.learning.projection import fit_projection  # a process that only listens needs no scipy

    frontend, spoken = _frontend(preset), list(_pieces(talk, 4))
    arrays: dict[str, NDArray[Any]] = {"version": np.array(PRIOR_VERSION)}
    if isinstance(frontend, ProjectedFrontend):
        mean, projection = fit_projection(frontend, frontend.analysis(), spoken, progress)
        ears, arrays["mean"], arrays["projection"] = frontend.ears_with(mean, projection), mean, projection.astype("f2")
    else:
        ears = preset.ears()
    pieces, heard = [*spoken, *(piece[:RATE] for piece in _pieces(sounds, 5))], []
    for done, piece in enumerate(pieces):
        progress("hearing the background", done, len(pieces))
        heard.append((frames := ears.encode(piece)).sounds[frames.speech > 0.5])
    codebook = _codebook(preset, np.concatenate(heard))
    sentences = [said for said in heard[: len(spoken)] if len(said) > 60]
    sentences = sentences[:: max(1, len(sentences) // SENTENCES)][:SENTENCES]
    return arrays | {
        "centroids": codebook.centroids,
        "counts": codebook.counts,
        "talk": np.rint(127 * np.concatenate(sentences)).astype(np.int8),
        "lengths": np.array([len(said) for said in sentences]),
    }
