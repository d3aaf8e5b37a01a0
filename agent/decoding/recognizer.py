"""Follows one stream's labels, and hands each utterance to a listener of the model's learner."""

import numpy as np

from acorns.agent.decoding.decoder import Decoder
from acorns.agent.parts.learner import Listener
from acorns.agent.parts.model import Model
from acorns.protocols.speech import RATE, Activations, Codebook, Heard, Labels, Utterance, Word

MOST_FRAMES = 4000  # of an utterance: above the longest at any preset's frame rate
RESUMED = 3 * RATE  # samples: an utterance that begins this soon after an unfinished command goes on with it


class Recognizer:
    """One stream's state. `model` and `codebook` may be replaced between utterances."""

    def __init__(self, model: Model) -> None:
        self.model, self.codebook = model, model.codebook
        self._listener: Listener | None = None
        self._utterance = self._frame = 0
        self._ended: tuple[Listener, int] | None = None  # the last utterance's listener, and its last sample

    def push(self, message: Codebook | Utterance | Labels) -> list[Activations | Word | Heard]:
        if isinstance(message, Codebook):
            if self._fits(message):
                self.codebook = message
            return []
        if isinstance(message, Labels):
            if not self._listener or message.utterance != self._utterance:
                return []
            if message.frame != self._frame or not self._sound(message):
                return self._abandon()
            self._frame += len(message.values)
            return list(self._listener.push(message))
        if message.state == "ended" and self._listener and message.id == self._utterance:
            listener, self._listener = self._listener, None
            self._ended = listener, message.end_sample
            return list(listener.finish(message))
        revoked = self._abandon()
        if message.state == "started":
            self._listener = self.model.learner.listen(self.codebook, message)
            self._utterance, self._frame = message.id, 0
            (before, end), self._ended = self._ended or (None, 0), None
            soon = abs(message.id - end) < RESUMED
            if soon and isinstance(before, Decoder) and before.unfinished and isinstance(self._listener, Decoder):
                self._listener.go_on(before)
        return revoked

    def _abandon(self) -> list[Activations | Word | Heard]:
        listener, self._listener = self._listener, None
        return list(listener.abandon()) if listener else []

    def _fits(self, codebook: Codebook) -> bool:
        shape = self.model.codebook.centroids.shape
        shaped = codebook.centroids.shape == shape and codebook.counts.shape == shape[:2]
        return shaped and bool(np.isfinite(codebook.centroids).all())

    def _sound(self, labels: Labels) -> bool:
        streams, size = self.codebook.counts.shape
        shaped = labels.levels_db.ndim == 1 and labels.values.shape == (len(labels.levels_db), streams)
        return shaped and labels.values.max(initial=0) < size and self._frame + len(labels.values) <= MOST_FRAMES
