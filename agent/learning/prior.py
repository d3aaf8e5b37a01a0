"""What the agent knows before its first lesson: statistics of background talk and sounds, for one front-end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.ears import at_unit_power
from acorns.agent.hearing.endpoints import Endpointer
from acorns.agent.hearing.projected import Projected, ProjectedFrontend
from acorns.agent.parts.episode import Progress
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.preset import Preset
from acorns.agent.parts.quantizer import centroids_of
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Codebook, Floats

TALK_SECONDS, SOUND_SECONDS = 330, 55  # of background that are kept, as labels


@dataclass(frozen=True)
class Prior:
    codebook: Codebook
    labels: NDArray[np.uint8]  # background, frame by stream, without the timbre
    lengths: NDArray[np.int64]  # of the background's pieces

    @property
    def background(self) -> list[Floats]:
        """Pieces of talk and household sounds, as features. They are large, so they are not kept."""
        return np.split(at_unit_power(centroids_of(self.codebook, self.labels)), np.cumsum(self.lengths)[:-1])


def projected(preset: Preset) -> ProjectedFrontend:
    """The preset's front-end, which must be one with a prior."""
    if not isinstance(preset.frontend, ProjectedFrontend):
        raise AcornsError(f"The preset {preset.name} uses no prior.")
    return preset.frontend


def prior_path(preset: Preset) -> Path:
    return projected(preset).path


def load_prior(preset: Preset) -> Prior:
    saved = projected(preset).statistics
    return Prior(Codebook(saved["centroids"], saved["counts"]), saved["labels"], saved["lengths"])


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
    from acorns.agent.learning.projection import fit_projection  # a process that only listens needs no scipy

    frontend, spoken = projected(preset), list(_pieces(talk, 4))
    inner = frontend.analysis()
    mean, projection = fit_projection(frontend, inner, spoken, progress or (lambda *_: None))
    ears = Ears(lambda: Projected(inner.open(), mean, projection))
    random, background = np.random.default_rng(1), []
    for pieces, budget in (
        (spoken, TALK_SECONDS * RATE),
        ([p[:RATE] for p in _pieces(sounds, 5)], SOUND_SECONDS * RATE),
    ):
        for index in random.permutation(len(pieces)):
            background.append(ears.encode(pieces[index]).values)
            if (budget := budget - len(pieces[index])) <= 0:
                break
    codebook = preset.quantizer.fit(background)
    streams = frontend.sounds // codebook.centroids.shape[2]
    return {
        "mean": mean,
        "projection": projection.astype(np.float16),
        "centroids": codebook.centroids,
        "counts": codebook.counts,
        "labels": preset.quantizer.label(codebook, np.concatenate(background))[:, :streams],
        "lengths": np.array([len(piece) for piece in background]),
    }
