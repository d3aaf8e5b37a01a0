"""The presets for everyday use: `default` and `newborn`."""

from collections.abc import Callable
from functools import partial

from acorns.agent.ears import Analysis
from acorns.agent.preset import Clustering, Preset


def _encoder() -> Callable[[], Analysis]:
    from acorns.agent import encoder

    return partial(encoder.EncoderAnalysis, encoder.load())


def _mfcc() -> Callable[[], Analysis]:
    from acorns.agent.mfcc import Mfcc

    return Mfcc


def _pairs(streams: int) -> Clustering:
    return Clustering(streams, 2, 64, "euclidean", 0.4, 0.3, 0.7, 2500)


DEFAULT = Preset("default", 384, 1, _encoder, _pairs(96), "tied:TiedLearner")
NEWBORN = Preset("newborn", 320, 2, _mfcc, _pairs(64), "tied:TiedLearner")
