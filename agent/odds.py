"""Calibration: from the measures of a match to the log odds that the word was said."""

import math
from dataclasses import dataclass, replace

from acorns.agent.preset import Preset


@dataclass(frozen=True)
class Odds:
    """How the measures of a match add up to the log odds that the word was said."""

    check: float  # times the output of the word's own classifier
    similarity: float  # times the match to its template, less `par`
    par: float
    examples: float = 0.0  # times the logarithm of their number, up to three: an average matches everything better
    length: float = 0.0  # times the logarithm of its length in half seconds: a long word is seldom matched by chance
    alone: float = 0.0  # added when it is said on its own

    def prior(self, examples: int, frames: int) -> float:
        return self.examples * math.log(min(examples, 3)) + self.length * math.log(min(frames, 32) / 21)


LONE = Odds(0.8, 9, 0.515, -0.6, 1.4, 2.5)
LONE_WITHOUT_ENCODER = replace(LONE, par=0.49)
INSIDE = Odds(1.0, 6, 0.3)


def odds_for(preset: Preset, inside: bool) -> Odds:
    """For a word that was taught inside sentences, or on its own."""
    return INSIDE if inside else LONE if preset.name == "default" else LONE_WITHOUT_ENCODER
