"""Calibration: from the measures of a match to the log odds that the word was said."""

from dataclasses import dataclass

from acorns.agent.preset import Preset


@dataclass(frozen=True)
class Odds:
    """How the measures of a match add up to the log odds that the word was said."""

    check: float  # times the output of the word's own classifier
    similarity: float  # times the match to its template, less `par`
    par: float
    examples: float = 0.0  # times the logarithm of their number: an averaged template matches everything better
    alone: float = 0.0  # added when it is said on its own


def odds_for(preset: Preset, inside: bool) -> Odds:
    return INSIDE if inside else LONE


LONE = Odds(0.8, 14, 0.575, -0.5, 2.5)
INSIDE = Odds(1.0, 6, 0.3)
