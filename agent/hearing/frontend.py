"""Cuts a stream of audio into utterances, and turns those into features. Silence costs only the speech detector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.endpoints import Endpointer, find_speech
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.frontend import Analyser, Ears
from acorns.protocols.speech import Features, Floats, Utterance


class Frontend:
    """One stream's state. What comes out does not depend on how the samples are chunked."""

    def __init__(self, ears: Ears, sample: int = 0) -> None:
        self._ears = ears
        self._reset(sample)

    def _reset(self, sample: int, noise_db: float | None = None) -> None:
        self.sample = sample  # the index of the next sample expected
        self._endpointer = Endpointer(sample, noise_db)
        self._audio = np.zeros(0, np.float32)  # the samples before `self.sample` that may still be needed
        self._analysis: Analyser | None = None
        self._utterance = self._frame = 0

    @property
    def noise_db(self) -> float:
        return self._endpointer.noise_db

    @property
    def speaking(self) -> bool:
        return self._analysis is not None

    @property
    def near_until(self) -> int:
        """The sample at which a voice last stood out of other sound."""
        return self._endpointer.near_until

    def push(
        self, samples: Floats, last: bool = False, echoic: NDArray[np.bool_] | None = None
    ) -> list[Utterance | Features]:
        samples = np.asarray(samples, np.float32)
        if not np.abs(samples).max(initial=0) <= 16:
            samples = np.nan_to_num(samples).clip(-16, 16)
        self._audio = np.concatenate([self._audio, samples])
        self.sample += len(samples)
        messages: list[Utterance | Features] = []
        for event in self._endpointer.push(samples, last, echoic):
            if event.state == "started":
                self._take(event.id)
                self._analysis, self._utterance, self._frame = self._ears.open(), event.id, 0
            else:
                messages += self._analyse(event.end_sample, last=True)
                self._analysis = None
            messages.append(event)
        if self._analysis:
            messages += self._analyse(self._endpointer.judged)
        else:
            self._take(self._endpointer.next_start)
        return messages

    def finish(self) -> list[Utterance | Features]:
        """The stream ends here. More audio may follow, as a new stream."""
        messages = self.push(np.zeros(0, np.float32), last=True)
        self._reset(self.sample)
        return messages

    def skip_to(self, sample: int) -> list[Utterance | Features]:
        """Audio was lost, and the stream goes on at `sample`."""
        broken: list[Utterance | Features] = [Utterance(self._utterance, "broken", self.sample)] * self.speaking
        self._reset(sample, self.noise_db if self._endpointer.settled else None)
        return broken

    def _take(self, until: int) -> Floats:
        count = max(0, until - (self.sample - len(self._audio)))
        taken, self._audio = self._audio[:count], self._audio[count:]
        return taken

    def _analyse(self, until: int, last: bool = False) -> list[Features]:
        assert self._analysis
        messages = []
        for frames in self._analysis.push(self._take(until), last):
            messages.append(Features(self._utterance, self._frame, frames.rows))
            self._frame += len(frames)
        return messages

    def state(self) -> dict[str, NDArray[Any]]:
        """All that matters between utterances."""
        return {"sample": np.array([self.sample]), "audio": self._audio, **self._endpointer.state()}

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        self._reset(int(state["sample"][0]))
        self._audio = state["audio"].astype(np.float32)
        self._endpointer.restore(state)


def trimmed(audio: Floats) -> Floats:
    """A recording without the silence around its speech; all of it if it holds no speech."""
    start, end = find_speech(audio) or (0, len(audio))
    return audio[start:end]


def speech_features(ears: Ears, audio: Floats) -> Frames:
    """The frames of a stored episode."""
    return ears.encode(trimmed(audio))
