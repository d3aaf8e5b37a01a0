"""The features of a night's episodes, made on all cores, once, and kept in the cache."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import starmap
from typing import TypeAlias, TypeVar

from acorns.agent.hearing.frontend import trimmed
from acorns.agent.numeric.cores import in_parallel
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.learner import Night
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import Floats

Key = TypeVar("Key")
Made = TypeVar("Made")
Makers: TypeAlias = Mapping[Key, Callable[[Floats], Made]]  # each takes an episode's speech


@dataclass
class MemoryCache:
    """Keeps features from one sleep to the next."""

    features: dict[tuple[int, str], Floats] = field(default_factory=dict)

    def get(self, episode: int, key: str) -> Floats | None:
        return self.features.get((episode, key))

    def put(self, episode: int, key: str, features: Floats) -> None:
        self.features[episode, key] = features


def _make(makers: Makers[Key, Made], audio: Floats | None) -> dict[Key, Made]:
    if audio is None:
        return {}
    speech = trimmed(audio)
    return {key: make(speech) for key, make in makers.items()}


def make_all(orders: Iterable[tuple[Episode, Makers[Key, Made]]]) -> Iterator[dict[Key, Made]]:
    """What the makers make of each episode's speech. Only the caller's thread loads audio."""
    return in_parallel(partial(_make, makers, episode.audio() if makers else None) for episode, makers in orders)


def cached(
    preset: Preset, night: Night, stage: str, orders: Sequence[tuple[Episode, Makers[str, Floats]]]
) -> Iterator[list[Floats]]:
    """The features of each order, from the cache as far as it has them."""
    cache, prefix = night.cache, f"{preset.ears_key}-"
    found: deque[dict[str, Floats]] = deque()

    def missing(episode: Episode, makers: Makers[str, Floats]) -> tuple[Episode, Makers[str, Floats]]:
        kept = {name: cache.get(episode.id, prefix + name) for name in makers}
        found.append({name: features for name, features in kept.items() if features is not None})
        return episode, {name: make for name, make in makers.items() if name not in found[-1]}

    for done, made in enumerate(make_all(starmap(missing, orders))):
        night.progress(stage, done, len(orders))
        (episode, makers), features = orders[done], found.popleft() | made
        for name, new in made.items():
            cache.put(episode.id, prefix + name, new)
        yield [features[name] for name in makers]


def rehearse(preset: Preset, night: Night) -> Iterator[tuple[Episode, Frames]]:
    """Each episode that is long enough to have a frame, with its frames."""
    orders = [(episode, {"0-0": lambda speech: night.ears.encode(speech).rows}) for episode in night.episodes]
    for episode, (features,) in zip(night.episodes, cached(preset, night, "replaying episodes", orders), strict=True):
        if len(features):
            yield episode, preset.frontend.layout.read(features)
