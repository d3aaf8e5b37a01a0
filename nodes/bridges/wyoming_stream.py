"""What the Wyoming service hears with: one model that follows the brain, and a state for each stream of audio."""

import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import current_lesson
from acorns.agent.brain_model import Knowledge, load_model
from acorns.agent.dialogue.gate import attended
from acorns.agent.library import Converter
from acorns.agent.parts.episode import Progress
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.model import Model
from acorns.agent.pipeline import Pipeline
from acorns.protocols.messages import Settings, require
from acorns.protocols.speech import RATE, Codebook, Labels, Utterance, Word

STEP_SECONDS = 0.06  # of audio at a time: satellites send as little as 10 ms, and each step has a fixed cost
QUIET_STEP_SECONDS = 0.2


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
        self._warm_up()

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

    def _warm_up(self) -> None:
        """Loads the compiled kernels now, and not in the middle of the first word."""
        pipeline = Pipeline(self.known.model, self.known.ears)
        tone = np.sin(np.arange(RATE, dtype=np.float32) / 10) * np.hanning(RATE).astype(np.float32)
        pipeline.push(np.pad(tone, RATE))
        codebook: Codebook = self.known.model.codebook
        labels = Labels(0, 0, np.zeros((40, len(codebook.centroids)), np.uint8), np.full(40, -20, np.float32))
        for message in (Utterance(0, "started", 0), labels, Utterance(0, "ended", RATE, True)):
            pipeline.recognizer.push(message)


class Stream:
    """The audio from one `audio-start` to its `audio-stop`."""

    def __init__(self, shared: Shared, rate: int, width: int, channels: int) -> None:
        require(all(type(number) is int for number in (rate, width, channels)), "the audio format must be integers")
        require(width in (2, 4), f"samples must be 2 or 4 bytes wide, not {width}")
        require(1 <= channels <= 8, f"audio must have 1 to 8 channels, not {channels}")
        self.format, self._converter = (rate, width, channels), Converter(rate)
        self._shared, self._known = shared, shared.known
        self._pipeline = Pipeline(self._known.model, self._known.ears)
        self._waiting = bytearray()

    def add(self, audio: bytes) -> None:
        self._waiting += audio

    @property
    def due(self) -> bool:
        rate, width, channels = self.format
        seconds = STEP_SECONDS if self._pipeline.frontend.speaking else QUIET_STEP_SECONDS
        return len(self._waiting) >= seconds * rate * width * channels

    def step(self, last: bool = False) -> list[Word]:
        """The words committed in the next second of the audio that waits. `last` ends the stream."""
        self._follow()
        rate, width, channels = self.format
        size = min(rate, len(self._waiting) // (width * channels)) * width * channels
        block = np.frombuffer(bytes(self._waiting[:size]), f"<i{width}").reshape(-1, channels)
        del self._waiting[:size]
        messages = self._pipeline.push(self._converter.push(block, last)) + (self._pipeline.finish() if last else [])
        words = [message for message in messages if isinstance(message, Word) and message.state == "committed"]
        # The client decides what wakes it, and when to listen; only the confidence that a word requires still holds.
        return attended(words, Settings(min_confidence=self._known.settings.min_confidence))

    def _follow(self) -> None:
        known, frontend = self._shared.known, self._pipeline.frontend
        if not frontend.speaking:
            if known.model is not self._known.model:
                self._pipeline = Pipeline(known.model, known.ears)
                if known.ears is self._known.ears:
                    self._pipeline.frontend = frontend
                else:
                    self._pipeline.frontend.skip_to(frontend.sample)
            self._known = known
