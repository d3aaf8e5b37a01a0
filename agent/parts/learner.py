"""What every learner offers. A learner is shared by all streams; a listener follows one utterance of one stream."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, Self

from numpy.typing import NDArray

from acorns.agent.parts.episode import Belief, Episode, FeatureCache, Progress, SleepReport
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.frontend import Ears
from acorns.protocols.messages import Take
from acorns.protocols.speech import Activations, Codebook, Heard, Labels, Utterance, Word


class Listener(Protocol):
    def push(self, labels: Labels) -> Sequence[Activations | Word]: ...

    def finish(self, end: Utterance) -> Sequence[Activations | Word | Heard]: ...

    def abandon(self) -> Sequence[Word]: ...


@dataclass(frozen=True)
class Night:
    """What a sleep works with."""

    episodes: Sequence[Episode]
    ears: Ears
    cache: FeatureCache
    belief: Belief
    progress: Progress


class Learner(Protocol):
    @property
    def tags(self) -> list[str]: ...

    @property
    def codebook(self) -> Codebook: ...

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that it knows, with the codebook as `centroids` and `counts`."""

    def learn(self, episode: Episode, frames: Frames) -> list[str]:
        """Learn awake, in place of any episode with the same id. Returns the known tags that it sounds like."""

    def forget_episode(self, episode: int) -> None: ...

    def forget_tag(self, tag: str) -> None: ...

    def listen(self, codebook: Codebook, start: Utterance) -> Listener:
        """Follow an utterance whose labels refer to `codebook`."""

    def slept(self, night: Night) -> tuple[Self, SleepReport]:
        """A new learner, fitted to the night's episodes. This one is left as it is."""


class Resemblance(NamedTuple):
    """An episode that a sound is like."""

    episode: int
    role: Literal["example", "aside", "counter"]  # it is learned from, set aside, or was marked as not the word
    likeness: float  # from 0 to 1
    usual: float  # the likeness of two examples of the word; 0 if there is one


class Critic(Protocol):
    """Says how a learner stands with its episodes. A learner may offer one as its `critic`."""

    @property
    def odd(self) -> Mapping[int, Take]:
        """The episodes that have a fault."""

    @property
    def clearance_db(self) -> float:
        """Speech that lies less far above the sound around it is missed notably more often."""

    def take(self, episode: int) -> Take | None: ...

    def resemblances(self, frames: Frames, tag: str) -> list[Resemblance]:
        """The likest example of this tag; and then any episode in another role that the sound is more like."""

    def alike(self) -> list[tuple[str, str]]: ...


def critic_of(learner: Learner) -> Critic | None:
    return getattr(learner, "critic", None)
