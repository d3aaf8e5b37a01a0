"""The features of episodes as they might have sounded: in other voices and rooms, and cut into words."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from acorns.agent.learning.examples import Replayed, Taught
from acorns.agent.learning.features import cached, make_all
from acorns.agent.learning.prior import projected
from acorns.agent.parts.frames import Span
from acorns.agent.parts.learner import Night
from acorns.agent.parts.preset import Preset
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


def _replayed(preset: Preset, night: Night, clean: Taught, number: int, settings: Replay, sound: Floats) -> Floats:
    from acorns.agent.learning.replays import amid_babble, replay  # a process that only listens needs no scipy

    speed, least_db, most_db, guise, late = settings
    hop, early = preset.frame_samples, 0
    random = np.random.default_rng([number, zlib.crc32(sound.tobytes())])
    if guise == "amid":
        start, end = (frame * hop for frame in clean.speech)
        sound, moved = amid_babble(sound, start, end, random)
        early = round((moved - start) / speed / hop)
    if late:
        lead = int(random.integers(*LATE_FRAMES))
        sound, early = np.pad(sound, (lead * hop, TRAIL * hop)), round(lead / speed)
    noise_db = random.uniform(least_db, most_db) + projected(preset).frailty_db
    features = night.ears.encode(replay(sound, speed, noise_db, random, guise), joined=True).rows
    return features[early:].astype(np.float16)  # replays are most of a sleep's memory, and of the cache


def said_alone(
    preset: Preset, night: Night, sayings: Iterable[tuple[Taught, Span]]
) -> dict[tuple[Taught, Span], tuple[Floats, Span]]:
    """For words of sentences: the features of each, cut out and set between pauses; and its frames in them."""
    hop, episodes = preset.frame_samples, {episode.id: episode for episode in night.episodes}

    def cut_out(span: Span, speech: Floats) -> tuple[Floats, Span]:
        from acorns.agent.learning.replays import between_pauses

        sound, lead = between_pauses(speech[span[0] * hop : span[1] * hop], hop, np.random.default_rng(span))
        return night.ears.encode(sound, joined=True).rows, (lead, lead + span[1] - span[0])

    makers: dict[Taught, dict[Span, Callable[[Floats], tuple[Floats, Span]]]] = {}
    for example, span in sayings:
        makers.setdefault(example, {})[span] = partial(cut_out, span)
    made = make_all((episodes[example.id], spans) for example, spans in makers.items())
    return {(e, span): word for e, words in zip(makers, made, strict=True) for span, word in words.items()}


def replays_of(preset: Preset, night: Night, examples: Sequence[Taught], most: int) -> dict[Taught, list[Replayed]]:
    """The first replays of each."""
    episodes, replayed = {episode.id: episode for episode in night.episodes}, partial(_replayed, preset, night)
    kinds = {e: (WORD_REPLAYS if len(e.features) < SENTENCE_FRAMES else SENTENCE_REPLAYS)[:most] for e in examples}
    orders = [
        (
            episodes[e.id],
            {
                f"{n} {r} {projected(preset).frailty_db} {e.speech}": partial(replayed, e, n, r)
                for n, r in enumerate(kind, 1)
            },
        )
        for e, kind in kinds.items()
    ]
    made = cached(preset, night, "replaying in other voices and rooms", orders)
    return {
        example: [Replayed(features, r.speed, r.guise) for features, r in zip(takes, kind, strict=True)]
        for (example, kind), takes in zip(kinds.items(), made, strict=True)
    }
