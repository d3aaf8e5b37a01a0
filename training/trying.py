"""Tries the product's own learner and decoder on a simulated lesson."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from acorns.agent.decoding.calibration import Calibration
from acorns.agent.decoding.decoder import Decoder
from acorns.agent.decoding.judging import Judged
from acorns.agent.decoding.search import Ending
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.learner import MatrixLearner
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import RATE, Codebook, Labels, Utterance, slot_of
from training.lessons import Course, Trial


def learned(preset: Preset, calibration: Calibration, course: Course) -> Vocabulary:
    blank = MatrixLearner(preset).vocabulary
    episodes = (
        (Episode(n, lambda: np.zeros(0, np.float32), dict.fromkeys(tags, 1.0)), frames)
        for n, (tags, frames) in enumerate(course.taught)
    )
    taught = [Taught.of(episode, frames) for episode, frames in episodes if len(frames)]
    codebook = preset.quantizer.fit((example.sounds for example in taught), blank.codebook)
    background = replace(blank.background, costs=calibration.costs)
    return replace(blank, calibration=calibration, background=background, codebook=codebook).fitted(taught).contrasted()


def truth(
    known: Vocabulary, trial: Trial, utterance: int, concept: int, place: Ending, any_value: bool = False
) -> int | None:
    """Which of the trial's words this is; with `any_value`, also if only its slot is right."""
    start, end = ((utterance + at * known.preset.frame_samples) / RATE for at in (place.start, place.end))
    for number, (tag, first, last) in enumerate(trial.words):
        texts = known.concepts[concept].tags
        same = tag in texts or (
            trial.kind == "talk" and any(text in tag or tag in text for text in texts if len(tag) > 2)
        )
        same |= any_value and known.concepts[concept].slot == slot_of(tag) != ""
        if same and min(end, last) - max(start, first) > 0.4 * min(end - start, last - first):
            return number
    return None


class _Watched(Decoder):
    """Keeps every look that it takes at a word."""

    looks: list[Judged]

    @property
    def frames(self) -> Frames:
        return self._track.passage(True).frames

    def judge(self, ended: bool) -> list[Judged]:
        self.looks += (judged := super().judge(ended))
        return judged


def looks(known: Vocabulary, trial: Trial) -> Iterator[tuple[int, _Watched]]:
    """Each utterance's id, and its listener once it has ended."""
    quantizer, codebook = known.preset.quantizer.open(known.codebook), known.codebook
    for message in (message for heard in trial.heard for message in quantizer.push(heard)):
        if isinstance(message, Codebook):
            codebook = message
        elif isinstance(message, Utterance) and message.state == "started":
            listener = _Watched(known.preset, known.lexicon, known.usage, known.calibration, codebook, message)
            listener.looks = []
        elif isinstance(message, Labels):
            listener.push(message)
        else:
            listener.close(message)
            yield message.id, listener
