"""The quantizer's steps. They say at which utterance a lesson takes effect, so codebook and matrices always agree."""

from pathlib import Path

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import Generations, current_lesson, load_arrays, pack_arrays
from acorns.agent.brain_model import load_codebook
from acorns.agent.parts.quantizer import Labeller
from acorns.protocols.speech import Codebook, Features, Utterance
from acorns.protocols.steps import FRONTEND_STATE, QUANTIZER_STATE, Item, Lesson, Part


class Labelling:
    def __init__(self, brain: Brain) -> None:
        self._brain = brain
        self._lesson = self._next = current_lesson(brain)
        self._labeller = self._open()
        # The compiled kernels are loaded now, and not in the middle of the first word.
        scratch = self._open()
        scratch.push(Utterance(0, "started", 0))
        scratch.push(Features(0, 0, np.ones((4, brain.preset.frontend.layout.columns), np.float32)))

    def expect(self, lesson: Lesson) -> None:
        """The lesson to adopt next. It can only be one that the brain has reached."""
        known, reached = {0, *Generations(self._brain).files()}, current_lesson(self._brain)
        generation = lesson.generation if lesson.generation in known else reached.generation
        self._next = Lesson(generation, min(lesson.change, reached.change))

    def push(self, item: Item) -> list[Item]:
        if isinstance(item, Utterance) and item.state == "started":
            # Each utterance names its lesson and codebook, so a recognizer that has just started needs nothing more.
            lesson = self._adopt()
            pushed = [message for message in self._labeller.push(item) if not isinstance(message, Codebook)]
            return [lesson, self._labeller.codebook, *pushed]
        return [*self._labeller.push(item)] if isinstance(item, Utterance | Features) else [item]

    def rest(self, items: list[Item], sample: int) -> list[Item]:
        """Between utterances: the lesson now in use, and this stage's part of each checkpoint among the items."""
        lesson = self._adopt()
        wanted = [item.checkpoint for item in items if isinstance(item, Part) and item.name == FRONTEND_STATE]
        place = {"lesson": np.array([lesson.generation, lesson.change, sample])}
        return [lesson, *(Part(name, QUANTIZER_STATE, pack_arrays(self._labeller.state() | place)) for name in wanted)]

    def restore(self, path: Path) -> int:
        """Returns the sample at which the state was saved."""
        state = load_arrays(path)
        generation, change, sample = map(int, state.pop("lesson"))
        self._lesson = self._next = Lesson(generation, change)
        self._labeller.restore(state)
        return sample

    def _adopt(self) -> Lesson:
        before, self._lesson = self._lesson, self._next
        if self._lesson.generation != before.generation:
            self._labeller = self._open()
        return self._lesson

    def _open(self) -> Labeller:
        return self._brain.preset.quantizer.open(load_codebook(self._brain, self._lesson.generation))
