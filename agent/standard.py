"""The presets for everyday use: `default` and `newborn`."""

from collections.abc import Callable
from functools import partial

from acorns.agent.hearing.ears import Analysis
from acorns.agent.hearing.timbre import TIMBRE
from acorns.agent.parts.preset import Clustering, Preset


def _encoder() -> Callable[[], Analysis]:
    from acorns.agent.hearing import encoder

    return partial(encoder.EncoderAnalysis, encoder.load())


def _mfcc() -> Callable[[], Analysis]:
    from acorns.agent.hearing.mfcc import Mfcc

    return Mfcc


def _pairs(sounds: int) -> Clustering:
    return Clustering((sounds + TIMBRE) // 2, 2, 64, "euclidean", 0.4, 0.3, 0.7, 2500)


DEFAULT = Preset("default", 384, 4, _encoder, _pairs(192), "learning.tied:TiedLearner")
NEWBORN = Preset("newborn", 384, 5, _mfcc, _pairs(96), "learning.tied:TiedLearner", whitening=0.25, gentler_db=12)
