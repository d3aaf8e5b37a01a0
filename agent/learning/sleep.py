"""Sleep: replay the episodes and refit."""

from collections.abc import Sequence

from acorns.agent.learning.features import MemoryCache
from acorns.agent.parts.episode import Belief, Episode, FeatureCache, Progress, SleepReport
from acorns.agent.parts.learner import Night
from acorns.agent.parts.model import Model
from acorns.agent.parts.preset import Preset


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
    night = Night(episodes, preset.ears(), cache or MemoryCache(), belief, progress or (lambda *_: None))
    learner, report = (previous or Model.blank(preset)).learner.slept(night)
    return Model(preset, learner), report
