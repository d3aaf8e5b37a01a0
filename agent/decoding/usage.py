"""How the lessons' commands are said: which slots belong together, what else is said in them, and how they end."""

from collections.abc import Callable, Sequence

from acorns.agent.matrices.concept import Concept
from acorns.protocols.speech import Floats


class Usage:
    """`sounds` gives the speech of an episode. Nothing is worked out until a command is heard."""

    def __init__(self, concepts: Sequence[Concept], sounds: Callable[[int], Floats]) -> None:
        self._concepts, self._sounds = concepts, sounds
