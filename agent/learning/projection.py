"""Finds the directions of an analysis that tell sounds apart, and that a change of voice, room or context leaves be."""

import numpy as np
from scipy import linalg

from acorns.agent.hearing.projected import ProjectedFrontend
from acorns.agent.learning.replays import between_pauses, replay
from acorns.agent.parts.episode import Progress
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.frontend import Ears
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Floats

CUTS = 2  # word-sized stretches taken from each piece of talk
CHANNEL, VOICE, CONTEXT = 1.0, 2.0, 0.4  # how much each kind of change is to be ignored
RIDGE, WHITENING = 0.3, 0.25


def _views(ears: Ears, hop: int, piece: Floats, whole: Frames, random: np.random.Generator) -> list[Floats]:
    """The loud frames of one stretch: cut out, through another channel, in another voice, and in its sentence."""
    length = int(random.uniform(0.33, 0.87) * RATE / hop)
    first = int(random.integers(len(whole) - length))
    loud = np.flatnonzero(whole.levels_db[first : first + length] > whole.levels_db.max() - 30)
    sound, lead = between_pauses(piece[first * hop :][: length * hop], hop, random)
    speed = float(np.exp(random.choice([-1, 1]) * random.uniform(0.06, 0.22)))
    return [
        ears.encode(sound).sounds[lead + loud],
        ears.encode(replay(sound, 1, random.uniform(5, 45), random)).sounds[lead + loud],
        ears.encode(replay(sound, speed, random.uniform(20, 50), random)).sounds[
            ((lead + loud + 0.5) / speed).astype(int)
        ],
        whole.sounds[first + loud],
    ]


def fit_projection(
    frontend: ProjectedFrontend, ears: Ears, pieces: list[Floats], progress: Progress
) -> tuple[Floats, Floats]:
    """The mean of the frames, and a whitened discriminant analysis of frames against their own replays."""
    hop, size = frontend.frame_samples, frontend.sounds
    random, width = np.random.default_rng(0), ears.open().layout.sounds
    total, within, mean, count = np.zeros((width, width)), np.zeros((width, width)), np.zeros(width), 0
    for done, piece in enumerate(pieces):
        progress("comparing replays", done, len(pieces))
        whole = ears.encode(piece)
        for _ in range(CUTS if len(piece) > RATE else 0):
            plain, *others = _views(ears, hop, piece, whole, random)
            frames = np.concatenate([plain, *others])
            weights = (CHANNEL, VOICE, CONTEXT)
            changes = np.concatenate([weight**0.5 * (plain - o) for weight, o in zip(weights, others, strict=True)])
            total += frames.T @ frames
            within += changes.T @ changes
            mean += frames.sum(axis=0)
            count += len(frames)
    if count < 10 * width:
        raise AcornsError("There is too little background talk: give ten minutes or more.")
    mean /= count
    within += RIDGE * np.trace(within) / width * np.eye(width)
    ratios, axes = linalg.eigh(total / count - np.outer(mean, mean), within, subset_by_index=[width - size, width - 1])
    projection = axes * (ratios / ratios.max()) ** -WHITENING
    return mean.astype(np.float32), (projection / np.abs(projection).max()).astype(np.float16).astype(np.float32)
