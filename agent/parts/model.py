"""A preset and all that has been learned with it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.parts.episode import Episode
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.learner import Learner
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import Codebook

VERSION = 6  # of the arrays. They are derived from the episodes, so older ones are rebuilt, not migrated.


def codebook_of(arrays: Mapping[str, NDArray[Any]]) -> Codebook:
    """The codebook in a saved model, without loading its learner."""
    return Codebook(arrays["centroids"], arrays["counts"])


class Model:
    """Shared by all streams. Changes take effect from each stream's next utterance."""

    def __init__(self, preset: Preset, learner: Learner) -> None:
        self.preset, self.learner = preset, learner

    @classmethod
    def blank(cls, preset: Preset) -> Model:
        return cls(preset, preset.load_learner())

    @classmethod
    def from_arrays(cls, preset: Preset, arrays: Mapping[str, NDArray[Any]]) -> Model:
        """Raises ValueError or KeyError if the arrays are damaged, or were made by other ears or another version."""
        if str(arrays["made_by"]) != f"{VERSION} {preset.ears_key}":
            raise ValueError(f"the model was made by {arrays['made_by']}")
        return cls(preset, preset.load_learner(arrays))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"made_by": np.array(f"{VERSION} {self.preset.ears_key}"), **self.learner.arrays()}

    @property
    def tags(self) -> list[str]:
        return self.learner.tags

    @property
    def codebook(self) -> Codebook:
        return self.learner.codebook

    def learn(self, episode: Episode, frames: Frames) -> list[str]:
        """Learn at once, in place of any episode with the same id. Returns the known tags that it sounds like."""
        return self.learner.learn(episode, frames) if len(frames) else []

    def forget_episode(self, episode: int) -> None:
        self.learner.forget_episode(episode)

    def forget_tag(self, tag: str) -> None:
        self.learner.forget_tag(tag)
