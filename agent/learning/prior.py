"""What the agent knows before its first lesson: statistics of background talk and sounds, for one front-end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.endpoints import Endpointer
from acorns.agent.hearing.projected import ProjectedFrontend
from acorns.agent.hearing.voice import PRIOR_VERSION, VoiceFrontend
from acorns.agent.numeric.alignment import align, quality_table
from acorns.agent.parts.episode import Progress
from acorns.agent.parts.frames import unit
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.preset import Preset
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Codebook, Floats

SENTENCES = 24  # of background talk that are kept, as features: a tag's sentences are told from these at least
MORE_SENTENCES = 100  # in other voices, among which a word finds what is most like it
TALK_STEPS = 18  # for each unit of their values, which then take about three bits each
ROUNDS = 12


@dataclass(frozen=True)
class Talk:
    """Background speech: sentences, end to end."""

    codes: NDArray[np.int8]
    bounds: NDArray[np.int64]

    @cached_property
    def sounds(self) -> Floats:
        return unit(self.codes.astype(np.float32))

    @property
    def sentences(self) -> list[Floats]:
        """The long ones."""
        return np.split(self.sounds, self.bounds[1 : SENTENCES + 1])[:-1]

    def matches(self, matrix: Floats, count: int) -> Floats:
        """The frames of a matrix's best match in each of the sentences that match it best, the best first."""
        quality = quality_table(matrix @ self.sounds.T)[0][-1]
        best = np.argsort(-np.maximum.reduceat(quality, self.bounds[:-1]), kind="stable")[:count]
        ends = (first + int(quality[first:last].argmax()) + 1 for first, last in self.bounds[[best, best + 1]].T)
        stretches = (self.sounds[max(0, end - 3 * len(matrix)) : end] for end in ends)
        return np.array([stretch[align(matrix, stretch)[1]] for stretch in stretches])


@dataclass(frozen=True)
class Prior:
    codebook: Codebook
    talk: Talk


def _frontend(preset: Preset) -> VoiceFrontend:
    if not isinstance(preset.frontend, VoiceFrontend):
        raise AcornsError(f"The preset {preset.name} uses no prior.")
    return preset.frontend


def prior_path(preset: Preset) -> Path:
    return _frontend(preset).path


@cache
def load_prior(preset: Preset) -> Prior:
    saved = _frontend(preset).statistics
    talk = Talk(saved["talk"], np.cumsum([0, *saved["lengths"]]))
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


def _spread(pieces: Sequence[Floats], count: int) -> Sequence[Floats]:
    return pieces[:: max(1, len(pieces) // count)][:count]


def talk_arrays(ears: Ears, talk: Sequence[Floats], others: Sequence[Floats]) -> dict[str, NDArray[Any]]:
    """The speech of some long pieces of the talk, and then of many of the others."""
    long = [piece for piece in talk if len(piece) > 2.5 * RATE]
    heard = map(ears.encode, [*_spread(long, SENTENCES), *_spread(others, MORE_SENTENCES)])
    sentences = [said for frames in heard if len(said := frames.sounds[frames.speech > 0.5]) > 8]
    return {
        "talk": np.rint(TALK_STEPS * np.concatenate(sentences)).astype(np.int8),
        "lengths": np.array([len(said) for said in sentences]),
    }


def fit_prior(
    preset: Preset,
    talk: Iterable[Floats],
    sounds: Iterable[Floats],
    sentences: Iterable[Floats] = (),
    progress: Progress = lambda *_: None,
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
    arrays |= {"centroids": codebook.centroids, "counts": codebook.counts}
    return arrays | talk_arrays(ears, spoken, list(_pieces(sentences, 4)) or spoken[::-1])
