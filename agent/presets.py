"""The named combinations of ears, quantiser and learner. Importing this loads none of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from acorns.agent.ears import Analysis, Ears, Projected
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE


class EncoderUnavailable(AcornsError):
    """The pretrained encoder is not on this machine and cannot be fetched."""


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
class Odds:
    """How the measures of a match add up to the log odds that the word was said."""

    check: float  # times the output of the word's own classifier
    similarity: float  # times the match to its template, less `par`
    par: float
    examples: float = 0.0  # times the logarithm of their number: an averaged template matches everything better
    alone: float = 0.0  # added when it is said on its own


@dataclass(frozen=True)
class Preset:
    name: str
    frame_samples: int
    version: int  # of the front-end: raised whenever its features change
    analysis: Callable[[], Callable[[], Analysis]]  # loads what all utterances share, and returns their opener
    clustering: Clustering
    learner: str  # "module:class" in this package
    has_prior: bool = True
    lone_odds: Odds = Odds(0.8, 14, 0.575, -0.5, 2.5)  # for words taught on their own
    inside_odds: Odds = Odds(1.0, 2, 0.5)  # for words taught inside sentences

    @property
    def ears_key(self) -> str:
        from acorns.agent.prior import load_prior

        return f"{self.name}-{self.version}" + (f"-{load_prior(self).key}" if self.has_prior else "")

    def frame_at(self, seconds: float) -> int:
        return round(seconds * RATE / self.frame_samples)

    def ears(self) -> Ears:
        from acorns.agent.prior import load_prior

        inner = self.analysis()
        if not self.has_prior:
            return Ears(inner)
        prior = load_prior(self)
        return Ears(lambda: Projected(inner(), prior.mean, prior.projection))


def _encoder() -> Callable[[], Analysis]:
    from acorns.agent import encoder

    return partial(encoder.EncoderAnalysis, encoder.load())


def _mfcc() -> Callable[[], Analysis]:
    from acorns.agent.mfcc import Mfcc

    return Mfcc


def _static_mfcc() -> Callable[[], Analysis]:
    from acorns.agent.mfcc import StaticMfcc

    return StaticMfcc


def _pairs(streams: int) -> Clustering:
    return Clustering(streams, 2, 64, "euclidean", 0.4, 0.3, 0.7, 2500)


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("default", 384, 1, _encoder, _pairs(96), "tied:TiedLearner"),
        Preset("newborn", 320, 1, _mfcc, _pairs(32), "tied:TiedLearner"),
        Preset(
            "reports",
            160,
            1,
            _static_mfcc,
            Clustering(1, 13, 150, "correlation", 0.02, 0.005, 0.04, 2000),
            "counted:CountedLearner",
            has_prior=False,
        ),
    )
}
