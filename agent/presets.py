"""The presets by name. Importing this loads no ears and no learner."""

from collections.abc import Callable

from acorns.agent.ears import Analysis
from acorns.agent.preset import Clustering, EncoderUnavailable, Preset
from acorns.agent.standard import DEFAULT, NEWBORN

__all__ = ["PRESETS", "EncoderUnavailable", "Preset"]


def _static_mfcc() -> Callable[[], Analysis]:
    from acorns.agent.mfcc import StaticMfcc

    return StaticMfcc


_BY_CORRELATION = Clustering(1, 13, 150, "correlation", 0.02, 0.005, 0.04, 2000)
REPORTS = Preset("reports", 160, 1, _static_mfcc, _BY_CORRELATION, "counted:CountedLearner", has_prior=False)

PRESETS = {preset.name: preset for preset in (DEFAULT, NEWBORN, REPORTS)}
