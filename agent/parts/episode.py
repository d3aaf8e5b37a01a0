"""What a learner is taught from, and what it reports back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from acorns.protocols.messages import Doubt, EpisodeKind, Take
from acorns.protocols.speech import Floats

type Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""


@dataclass(frozen=True, slots=True)
class Episode:
    """A taught utterance.

    `teach` and `correct` episodes are always believed. The tags of a `lesson` or `scene` episode may be doubted.
    An `overheard` episode has no tags; sleep may fill them in.
    """

    id: int
    audio: Callable[[], Floats]  # loads it, at RATE
    tags: Mapping[str, float]  # each tag's certainty, 0 to 1
    kind: EpisodeKind = "teach"
    source: str = ""  # who said so; trust is kept by kind and source
    wrong: frozenset[str] = frozenset()  # tags that were heard in it and marked wrong


@dataclass(frozen=True, slots=True)
class Belief:
    """How far sleep may depart from the tags given (D5.3 4A and 4B)."""

    overrule: bool = True
    fill_in: bool = True
    theta: float | None = None  # a fixed confidence threshold; None follows each source's record


@dataclass(frozen=True, slots=True)
class SleepReport:
    """What a sleep found."""

    adopted: bool = True  # False if the refit scored worse on the episodes, so that the model before it was kept
    doubts: list[Doubt] = field(default_factory=list)
    error_rates: dict[str, float] = field(default_factory=dict)  # by "kind:source": the share of tags found wrong
    alike: list[tuple[str, str]] = field(default_factory=list)  # pairs of tags that sound alike
    takes: list[Take] = field(default_factory=list)  # those that it set aside


class FeatureCache(Protocol):
    """Keeps an episode's `Frames.rows` from one sleep to the next. The key names the front-end and the replay."""

    def get(self, episode: int, key: str) -> Floats | None: ...

    def put(self, episode: int, key: str, features: Floats) -> None: ...
