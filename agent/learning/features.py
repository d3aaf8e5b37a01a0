"""The features of a night's episodes, made on all cores, once, and kept in the cache."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from acorns.agent.hearing.frontend import speech_features
from acorns.agent.numeric.cores import in_parallel
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.learner import Night
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import Floats


@dataclass
class MemoryCache:
    """Keeps features from one sleep to the next."""

    features: dict[tuple[int, str], Floats] = field(default_factory=dict)

    def get(self, episode: int, key: str) -> Floats | None:
        return self.features.get((episode, key))

    def put(self, episode: int, key: str, features: Floats) -> None:
        self.features[episode, key] = features


def rehearse(preset: Preset, night: Night) -> Iterator[tuple[Episode, Frames]]:
    """Each episode that is long enough to have a frame, with its frames. Only the caller's thread reads the brain."""
    key, layout = preset.ears_key, preset.frontend.layout

    def frames(cached: Floats | None, audio: Floats | None) -> tuple[bool, Floats]:
        return (True, speech_features(night.ears, audio).rows) if audio is not None else (False, np.asarray(cached))

    found = ((episode, night.cache.get(episode.id, key)) for episode in night.episodes)
    jobs = (partial(frames, cached, episode.audio() if cached is None else None) for episode, cached in found)
    for done, (episode, (new, rows)) in enumerate(zip(night.episodes, in_parallel(jobs), strict=True)):
        night.progress("replaying episodes", done, len(night.episodes))
        if new:
            night.cache.put(episode.id, key, rows)
        if len(rows):
            yield episode, layout.read(rows)
