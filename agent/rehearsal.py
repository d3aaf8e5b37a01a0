"""The features of each episode and of its replays, made once and kept in the cache."""

import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from acorns.agent.episode import Episode
from acorns.agent.examples import Example, Replayed
from acorns.agent.frontend import trimmed
from acorns.agent.grammar import Span
from acorns.agent.learner import Night
from acorns.agent.preset import Preset
from acorns.protocols.speech import Floats


class Replay(NamedTuple):
    speed: float
    least_db: int  # the range of its noise, under the peak of the speech
    most_db: int
    guise: Literal["", "amid", "boxy", "clipped", "crowded", "echoing"] = ""
    late: bool = False  # the noise begins well before the word, and goes on after it


WORD_REPLAYS = (
    Replay(0.9, 12, 22, late=True),
    Replay(1.1, 18, 35, late=True),
    Replay(0.85, 25, 45),
    Replay(1.15, 30, 50),
    Replay(1.0, 30, 50, "amid"),
    Replay(1.0, 40, 55, "clipped"),
    Replay(1.0, 40, 55, "echoing"),
    Replay(1.0, 40, 55, "boxy"),
    Replay(0.95, 40, 55, "clipped"),
    Replay(1.05, 40, 55, "echoing"),
    Replay(0.92, 40, 55, "boxy"),
    Replay(1.1, 30, 50, "amid"),
    Replay(0.95, 30, 50, "amid"),
)
# Sentences cost more and come in greater numbers, so they get fewer replays, and can bear rougher ones.
SENTENCE_REPLAYS = (
    Replay(1.1, 12, 30),
    Replay(0.93, 4, 12, "crowded"),
    Replay(0.88, 2, 10),
    Replay(1.05, 5, 14, "crowded"),
    Replay(1.0, 0, 8),
    Replay(0.95, 25, 45),
    Replay(1.12, 3, 10, "crowded"),
)
SENTENCE_FRAMES = 70
LATE_FRAMES, TRAIL = (15, 55), 12  # of noise alone, before a late word and after it


def _takes(preset: Preset, night: Night, episode: Episode) -> Iterator[Replayed]:
    audio = cache(lambda: trimmed(episode.audio()))

    def replayed(number: int, settings: Replay) -> Floats:
        from acorns.agent.replays import amid_babble, replay  # a process that only listens needs no scipy

        speed, least_db, most_db, guise, late = settings
        sound, hop, early = audio(), preset.frame_samples, 0
        random = np.random.default_rng([number, zlib.crc32(sound.tobytes())])
        if guise == "amid":
            start, end = (frame * hop for frame in Example(episode.id, clean, frozenset()).speech)
            sound, moved = amid_babble(sound, start, end, random)
            early = round((moved - start) / speed / hop)
        if late:
            lead = int(random.integers(*LATE_FRAMES))
            sound, early = np.pad(sound, (lead * hop, TRAIL * hop)), round(lead / speed)
        noise_db = random.uniform(least_db, most_db) + preset.gentler_db
        features = night.ears.encode(replay(sound, speed, noise_db, random, guise))
        return features[early:].astype(np.float16)  # replays are most of a sleep's memory, and of the cache

    def cached(name: str, make: Callable[[], Floats]) -> Floats:
        key = f"{preset.ears_key}-{name}"
        if night.cache is not None and (found := night.cache.get(episode.id, key)) is not None:
            return found
        made = make()
        if night.cache is not None:
            night.cache.put(episode.id, key, made)
        return made

    clean = cached("0-0", lambda: night.ears.encode(audio()))
    if len(clean):
        yield Replayed(clean)
        for number, settings in enumerate(WORD_REPLAYS if len(clean) < SENTENCE_FRAMES else SENTENCE_REPLAYS, 1):
            made = cached(f"{number}-{settings.least_db}", partial(replayed, number, settings))
            yield Replayed(made, settings.speed, settings.guise)


def said_alone(preset: Preset, night: Night, episode: Episode, span: Span) -> tuple[Floats, Span]:
    """The features of one word of a sentence, cut out and set between pauses; and its frames in them."""
    from acorns.agent.replays import between_pauses

    hop = preset.frame_samples
    word = trimmed(episode.audio())[span[0] * hop : span[1] * hop]
    sound, lead = between_pauses(word, hop, np.random.default_rng(span))
    return night.ears.encode(sound), (lead, lead + span[1] - span[0])


def replays_of(preset: Preset, night: Night, episode: Episode, most: int) -> list[Replayed]:
    """An episode's first replays."""
    return list(islice(_takes(preset, night, episode), 1, 1 + most))


def rehearse(preset: Preset, night: Night) -> Iterator[tuple[Episode, Floats]]:
    """Each episode that is long enough to have a frame, with its features."""
    for done, episode in enumerate(night.episodes):
        night.progress("replaying episodes", done, len(night.episodes))
        if clean := next(_takes(preset, night, episode), None):
            yield episode, clean.features
