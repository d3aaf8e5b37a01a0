"""Calibration: from the measures of a match to the log odds that the word was said."""

import math
from dataclasses import dataclass, replace

from acorns.agent.parts.preset import Preset

STRANGEST = 2.2  # a voice further than this from the teachers' gets no more credit
UNFAMILIAR, MOST_FAMILIAR = 0.06, 0.42  # of a word's timbre to that in its lessons: no credit, and full credit
ANY_VOICE = 0.2  # the share of that credit which counts for a stranger too
USUAL_AGREEMENT, STEADIEST = 0.745, 0.05  # of sayings of one word; steadiness is the excess, up to this


@dataclass(frozen=True)
class Odds:
    """How the measures of a match add up to the log odds that the word was said."""

    check: float  # times the output of the word's own classifier
    similarity: float  # times the match to its template, less `par`
    par: float
    activation: float = 0.0  # times that of its matrices
    worst: float = 0.4  # the share of that match which its worst third decides
    examples: float = 0.0  # times the logarithm of their number, up to three: an average matches everything better
    length: float = 0.0  # times the logarithm of its length in half seconds: a long word is seldom matched by chance
    usual: float = 0.0  # times its likeness to the mean of the other words: that is the teacher, and not the word
    alone: float = 0.0  # added when it is said on its own
    stranger: float = 0.0  # and then times its voice's strangeness: another voice matches less well
    teacher: float = 0.0  # or else times its familiarity, which a room or clipping spoils less than it does the match
    steady: float = 0.0  # times the teacher's steadiness: words that are always said alike should match closely

    def said_alone(self, strangeness: float, familiarity: float) -> float:
        """The credit of the better excuse for a weak match: another voice, or a teacher's through a poor channel."""
        teacher = self.teacher * (min(familiarity, MOST_FAMILIAR) - UNFAMILIAR)
        stranger = self.alone + self.stranger * min(max(strangeness, -0.5), STRANGEST)
        return max(teacher, stranger + ANY_VOICE * teacher)

    def prior(self, examples: float, frames: int) -> float:
        return self.examples * math.log(min(examples, 3)) + self.length * math.log(min(frames, 32) / 21)


LONE = Odds(
    1.15, 16, 0.31, worst=0.42, examples=-1.3, length=0.5, usual=-33, alone=0.9, stranger=3.05, teacher=11, steady=-20
)
LONE_WITHOUT_ENCODER = replace(LONE, alone=1.45, stranger=2.4, teacher=0, steady=0)  # it matches by timbre already
INSIDE = Odds(0.8, 10, 0.32, worst=0.7, activation=0.3)
INSIDE_WITHOUT_ENCODER = Odds(0.6, 6, 0.3, activation=0.6)


def odds_for(preset: Preset, inside: bool) -> Odds:
    """For a word that was taught inside sentences, or on its own."""
    if preset.name == "default":
        return INSIDE if inside else LONE
    return INSIDE_WITHOUT_ENCODER if inside else LONE_WITHOUT_ENCODER
