"""The features of each episode and of its replays, made once and kept in the cache."""

import zlib
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from acorns.agent.episode import Episode
from acorns.agent.frontend import trimmed
from acorns.agent.learner import Night
from acorns.agent.preset import Preset
from acorns.protocols.speech import Floats

# Each replay's speed, and the range of its noise in dB under the speech's peak.
WORD_REPLAYS = ((0.9, 12, 22), (1.1, 18, 35), (0.95, 30, 50), (1.05, 25, 45), (0.85, 25, 45), (1.15, 30, 50))
# Sentences cost more and come in greater numbers, so they get fewer replays, and can bear rougher ones.
SENTENCE_REPLAYS = ((0.9, 6, 16), (1.1, 12, 30), (0.95, 25, 45), (1.05, 6, 16))
SENTENCE_FRAMES = 70


def _takes(preset: Preset, night: Night, episode: Episode) -> Iterator[tuple[float, Floats]]:
    audio = cache(lambda: trimmed(episode.audio()))

    def features(number: int, speed: float = 1, least_db: float = 0, most_db: float = 0) -> Floats:
        key = f"{preset.ears_key}-{number}-{least_db}"
        if night.cache is not None and (found := night.cache.get(episode.id, key)) is not None:
            return found
        sound = audio()
        if number:
            from acorns.agent.replays import replay  # a process that only listens needs none of its libraries

            random = np.random.default_rng([number, zlib.crc32(sound.tobytes())])
            sound = replay(sound, speed, random.uniform(least_db, most_db), random)
        made = night.ears.encode(sound)
        if night.cache is not None:
            night.cache.put(episode.id, key, made)
        return made

    clean = features(0)
    if len(clean):
        yield 1.0, clean
        for number, settings in enumerate(WORD_REPLAYS if len(clean) < SENTENCE_FRAMES else SENTENCE_REPLAYS, 1):
            yield settings[0], features(number, *settings)


def replays_of(preset: Preset, night: Night, episode: Episode, most: int) -> list[tuple[float, Floats]]:
    """An episode's first replays, with their speeds."""
    return list(islice(_takes(preset, night, episode), 1, 1 + most))


def rehearse(
    preset: Preset, night: Night, replays: bool
) -> Iterator[tuple[Episode, Floats, list[tuple[float, Floats]]]]:
    """Each episode that is long enough to have a frame, with its features, and its replays with their speeds."""
    for done, episode in enumerate(night.episodes):
        night.progress("replaying episodes", done, len(night.episodes))
        takes = _takes(preset, night, episode)
        if clean := next(takes, None):
            yield episode, clean[1], list(takes) if replays else []
