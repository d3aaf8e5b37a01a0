"""What a preset is: a combination of ears, quantiser and learner. Importing this loads none of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from acorns.agent.hearing.ears import Analysis, Projected
from acorns.agent.hearing.timbre import TIMBRE
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.recipe import Recipe
from acorns.protocols.speech import RATE


@dataclass(frozen=True)
class Clustering:
    """The settings of SLVQ (D2.2 2.4.2)."""

    streams: int
    values: int  # in each stream
    labels: int  # the most that a stream may have
    metric: Literal["euclidean", "correlation"]
    first_radius: float  # t0
    min_radius: float
    max_radius: float
    sleep_frames: int  # st


@dataclass(frozen=True)
class Preset:
    name: str
    frame_samples: int
    version: int  # of the front-end: raised whenever its features change
    analysis: Callable[[], Callable[[], Analysis]]  # loads what all utterances share, and returns their opener
    clustering: Clustering
    learner: str  # "module:class" in this package
    has_prior: bool = True
    recipe: Recipe = Recipe()  # noqa: RUF009 (it is frozen)
    ears_name: str = ""  # given where presets share their ears, and so their cached features
    whitening: float = 0.5  # of the prior's projection: 0 leaves its variances, and 0.5 makes them equal
    gentler_db: int = 0  # how much less noise its replays get, because its ears bear less

    @property
    def ears_key(self) -> str:
        from acorns.agent.learning.prior import load_prior

        return f"{self.ears_name or self.name}-{self.version}" + (f"-{load_prior(self).key}" if self.has_prior else "")

    @property
    def sounds(self) -> int:
        """The values of a frame that tell what is said. With a prior, the timbre follows them."""
        return self.clustering.streams * self.clustering.values - TIMBRE * self.has_prior

    def frame_at(self, seconds: float) -> int:
        return round(seconds * RATE / self.frame_samples)

    def ears(self) -> Ears:
        from acorns.agent.learning.prior import load_prior

        inner = self.analysis()
        if not self.has_prior:
            return Ears(inner)
        prior = load_prior(self)
        return Ears(lambda: Projected(inner(), prior.mean, prior.projection))
