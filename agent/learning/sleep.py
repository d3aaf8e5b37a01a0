"""Sleep: replay the episodes and refit."""

from collections.abc import Sequence

from acorns.agent.parts.episode import Belief, Episode, FeatureCache, Progress, SleepReport
from acorns.agent.parts.learner import Night
from acorns.agent.parts.model import Model
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import Floats


class _Remembering:
    """Spares a sleep from making the same features twice when it was given no cache."""

    def __init__(self, cache: FeatureCache | None) -> None:
        self._cache = cache
        self._made: dict[tuple[int, str], Floats] = {}

    def get(self, episode: int, key: str) -> Floats | None:
        return self._made.get((episode, key)) if self._cache is None else self._cache.get(episode, key)

    def put(self, episode: int, key: str, features: Floats) -> None:
        if self._cache is None:
            self._made[episode, key] = features
        else:
            self._cache.put(episode, key, features)


def sleep(
    preset: Preset,
    episodes: Sequence[Episode],
    *,
    previous: Model | None = None,
    cache: FeatureCache | None = None,
    belief: Belief = Belief(),  # noqa: B008 (it is frozen)
    progress: Progress | None = None,
) -> tuple[Model, SleepReport]:
    """The model that these episodes teach. `previous` spares the work that it has already done, and is not changed."""
    night = Night(episodes, preset.ears(), _Remembering(cache), belief, progress or (lambda *_: None))
    learner, report = (previous or Model.blank(preset)).learner.slept(night)
    return Model(preset, learner), report
