"""The recognizer's steps: words from labels, by the model of the lesson that the quantizer names."""

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import current_lesson
from acorns.agent.brain_model import Knowledge
from acorns.agent.decoding.recognizer import Recognizer
from acorns.agent.pipeline import warm_up
from acorns.protocols.messages import Sleep
from acorns.protocols.speech import Activations, Codebook, Labels, Utterance
from acorns.protocols.steps import Item, Lesson


class Recognising:
    def __init__(self, brain: Brain) -> None:
        self.knowledge = Knowledge(brain, current_lesson(brain))
        model = self.knowledge.model
        self._recognizer = Recognizer(model)
        self._rebuild, self._asked, self._asks = Sleep(), 0.0, 0
        # The compiled kernels are loaded now, and not in the middle of the first word.
        warm_up(model)

    def push(self, item: Item) -> list[Item | Activations]:
        if isinstance(item, Lesson):
            reviews = self.knowledge.follow(item)
            self._recognizer.model = self.knowledge.model
            return [*reviews, item]
        if isinstance(item, Utterance):
            return [item, *self._recognizer.push(item)]
        return [*self._recognizer.push(item)] if isinstance(item, Codebook | Labels) else [item]

    def repairs(self, seconds: float) -> list[Sleep]:
        """While the model is damaged, a request each second for the sleep that rebuilds it."""
        if not self.knowledge.damaged:
            self._asks = 0
        elif seconds - self._asked > 1:
            if self._asks % 60 == 0:  # now and then under a new id, in case that sleep failed
                self._rebuild = Sleep()
            self._asked, self._asks = seconds, self._asks + 1
            return [self._rebuild]
        return []
