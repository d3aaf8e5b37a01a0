"""The calibration: all the numbers that turn evidence into a decision. `python -m training.calibrate` fits them."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np

from acorns.agent.decoding.search import Costs
from acorns.protocols.speech import Floats

FOLDER = Path(__file__).with_name("calibrations")


class Judge(IntEnum):
    """Each is a small network that asks whether a word was said."""

    ALONE = 0  # one that was taught alone
    INSIDE = 1  # one that was taught inside sentences
    COMMAND = 2  # a slot's value, and so a command
    GIVEN = 3  # a slot's value, given that a command was said


@dataclass(frozen=True)
class Calibration:
    costs: Costs
    twins: float  # the likeness beyond which two words may differ in tone alone
    rivalry: Floats  # from the evidence of a `Contest` to log odds
    hidden: Floats  # for each judge: from the measures and 1 to its units
    weights: Floats  # from the measures, 1 and those units to the log odds
    surety: Floats  # the slope and the offset from those to the log odds that a word is right
    novelty: Floats  # from the measures of `Usage` and 1 to the log odds that speech is unlike the lessons'
    misfit: Floats  # from `misfits` and 1 to the log odds that a slot's value stands in for an unknown word
    aside: float  # frames: the most that the loud part of one word lasts
    finality: float  # above which a command has ended

    def odds(self, measures: Sequence[float], judge: Judge) -> float:
        """The log odds that the word was said, with a false word weighed as the graver error: above 0 is reported."""
        inputs = np.array([*measures, 1], np.float32)
        return float(np.concatenate([inputs, np.tanh(inputs @ self.hidden[judge])]) @ self.weights[judge])

    def confidence(self, odds: float, judge: Judge) -> float:
        slope, offset = self.surety[judge].tolist()
        return 0.5 + 0.5 * math.tanh((slope * odds + offset) / 2)


def linear(weights: Floats, measures: Floats) -> Floats:
    return np.asarray(measures @ weights[:-1] + weights[-1])


@cache
def load_calibration(name: str) -> Calibration:
    saved = json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    arrays = {key: np.array(value, np.float32) for key, value in saved.items() if isinstance(value, list)}
    costs = Costs(**{name: float(cost) for name, cost in saved["costs"].items()})
    return Calibration(**saved | arrays | {"costs": costs})
