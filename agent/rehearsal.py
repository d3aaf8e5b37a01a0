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
REPLAYS = ((0.9, 6, 16), (1.1, 12, 30), (0.95, 25, 45), (1.05, 6, 16), (0.85, 12, 30), (1.15, 25, 45))
SENTENCE_REPLAYS, SENTENCE_FRAMES = 4, 90  # long episodes cost more, and usually come in greater numbers


def _takes(preset: Preset, night: Night, episode: Episode) -> Iterator[tuple[float, Floats]]:
    audio = cache(lambda: trimmed(episode.audio()))

    def features(number: int) -> Floats:
        key = f"{preset.ears_key}-{number}"
        if night.cache is not None and (found := night.cache.get(episode.id, key)) is not None:
            return found
        sound = audio()
        if number:
            from acorns.agent.replays import replay  # a process that only listens needs none of its libraries

            speed, least_db, most_db = REPLAYS[number - 1]
            random = np.random.default_rng([number, zlib.crc32(sound.tobytes())])
            sound = replay(sound, speed, random.uniform(least_db, most_db), random)
        made = night.ears.encode(sound)
        if night.cache is not None:
            night.cache.put(episode.id, key, made)
        return made

    clean = features(0)
    if len(clean):
        yield 1.0, clean
        for number in range(len(REPLAYS) if len(clean) < SENTENCE_FRAMES else SENTENCE_REPLAYS):
            yield REPLAYS[number][0], features(number + 1)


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
