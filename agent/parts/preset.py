"""A preset is three parts: a front-end, a quantiser and a learner. Describing them loads none of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from acorns.agent.parts.frontend import Ears, FrontendPart
from acorns.agent.parts.learner import Learner
from acorns.agent.parts.quantizer import QuantizerPart
from acorns.agent.parts.recipe import Recipe
from acorns.protocols.speech import RATE


@dataclass(frozen=True)
class LearnerPart:
    """A learner's class, by name, so that only the processes that learn or listen load it."""

    where: str  # "folder.module:Class" under agent/. The class is called with the preset, and any saved arrays
    recipe: Recipe = Recipe()  # noqa: RUF009 (it is frozen)
    calibration: str = ""  # the name of the one that it decides by, if it has one


@dataclass(frozen=True)
class Preset:
    name: str
    frontend: FrontendPart
    quantizer: QuantizerPart
    learner: LearnerPart

    @property
    def ears_key(self) -> str:
        return self.frontend.key

    @property
    def frame_samples(self) -> int:
        return self.frontend.frame_samples

    def frame_at(self, seconds: float) -> int:
        return round(seconds * RATE / self.frame_samples)

    def ears(self) -> Ears:
        return self.frontend.ears()

    def load_learner(self, arrays: Mapping[str, NDArray[Any]] | None = None) -> Learner:
        """A learner that knows nothing, or the one that gave these arrays."""
        module, name = self.learner.where.split(":")
        learner: Learner = getattr(import_module(f"acorns.agent.{module}"), name)(self, arrays)
        return learner
