"""The calibration: all the numbers that turn evidence into a decision. `python -m training.calibrate` fits them."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from acorns.agent.decoding.search import Costs
from acorns.protocols.speech import Floats

FOLDER = Path(__file__).with_name("calibrations")


@dataclass(frozen=True)
class Calibration:
    costs: Costs
    sharpness: float  # log odds between rivals, for each unit of their totals
    tone: float  # and for each unit of their pitch contours' discord, times their likeness beyond `twins`
    twins: float
    hidden: Floats  # a small network for words taught alone, and one for the rest: from the measures and 1 to its units
    weights: Floats  # from the measures, 1 and those units to the log odds
    surety: tuple[float, float]  # the slope and the offset from those to the log odds that a word is right

    def rivalry(self, behind: float, discord: float, likeness: float) -> float:
        """A rival's log odds against the word that the search put first."""
        return -self.sharpness * behind - self.tone * discord * max(0.0, likeness - self.twins)

    def odds(self, measures: Sequence[float], inside: bool) -> float:
        """The log odds that the word was said, with a false word weighed as the graver error: above 0 is reported."""
        inputs = np.array([*measures, 1], np.float32)
        return float(np.concatenate([inputs, np.tanh(inputs @ self.hidden[+inside])]) @ self.weights[+inside])

    def confidence(self, odds: float) -> float:
        return 0.5 + 0.5 * math.tanh((self.surety[0] * odds + self.surety[1]) / 2)


@cache
def load_calibration(name: str) -> Calibration:
    saved = json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    arrays = {key: np.array(saved[key], np.float32) for key in ("hidden", "weights")}
    return Calibration(
        **saved | arrays | {"costs": Costs(**{name: float(cost) for name, cost in saved["costs"].items()})}
    )
