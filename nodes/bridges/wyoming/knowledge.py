"""What the service hears with: one model for all streams, which follows the brain."""

import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import current_lesson
from acorns.agent.brain_model import Knowledge, load_model
from acorns.agent.parts.episode import Progress
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.model import Model
from acorns.agent.pipeline import Pipeline, warm_up
from acorns.protocols.messages import Settings
from acorns.protocols.speech import RATE

TONE = (np.sin(np.arange(RATE) / 10) * np.hanning(RATE)).astype(np.float32)


@dataclass(frozen=True)
class Known:
    model: Model
    ears: Ears
    settings: Settings


class Shared:
    """Reads a brain, and never writes to it, so an agent may be running on it or not."""

    def __init__(self, folder: Path, progress: Progress | None = None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        with Brain(folder) as brain:
            self._lesson = current_lesson(brain)
            self.known = Known(load_model(brain, progress), brain.preset.ears(), brain.settings)
        warm_up(self.known.model)
        Pipeline(self.known.model, self.known.ears).push(np.pad(TONE, RATE))  # and the ears

    def refresh(self) -> None:
        """Takes up what has been taught since. The model in use is replaced, never changed."""
        with self._lock, Brain(self._folder) as brain:
            model, ears, lesson = self.known.model, self.known.ears, current_lesson(brain)
            if lesson != self._lesson:
                knowledge, self._lesson = Knowledge(brain, lesson), lesson
                if not (knowledge.damaged or knowledge.waiting):  # else a sleep is on its way
                    ears = ears if knowledge.model.preset is model.preset else brain.preset.ears()
                    model = knowledge.model
            self.known = Known(model, ears, brain.settings)
