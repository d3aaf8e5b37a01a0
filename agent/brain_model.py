"""From a brain to a model: a generation with the later changes applied, or a new generation by sleeping."""

from dataclasses import replace

from acorns.agent.brain import Brain, Change
from acorns.agent.brain.derived import DAMAGE, FeatureFiles, Generations, current_lesson
from acorns.agent.learning.sleep import sleep
from acorns.agent.parts.episode import Belief, Episode, Progress, SleepReport
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.learner import critic_of
from acorns.agent.parts.model import Model, codebook_of
from acorns.protocols.messages import Settings, Slept, Take
from acorns.protocols.speech import Codebook
from acorns.protocols.steps import Lesson, Reviewed


def _load_generation(brain: Brain, generation: int) -> Model | None:
    """The model of a generation, or None if it cannot be used. Generation 0 is the blank model."""
    preset = brain.preset
    if generation == 0:
        return Model.blank(preset)
    try:
        return Model.from_arrays(preset, Generations(brain).load(generation, preset.ears_key))
    except DAMAGE:
        return None


def load_codebook(brain: Brain, generation: int) -> Codebook:
    """The codebook of a generation; the starting one if that cannot be used."""
    try:
        return codebook_of(Generations(brain).load(generation, brain.preset.ears_key))
    except DAMAGE:
        return Model.blank(brain.preset).codebook


class Knowledge:
    """The model of a brain at some lesson, kept up with the log of changes."""

    lesson: Lesson
    damaged: bool  # what was learned is missing until a sleep rebuilds it
    waiting: bool  # some episodes came without features, and only a sleep can learn them

    def __init__(self, brain: Brain, lesson: Lesson) -> None:
        self._brain, self._preset = brain, brain.preset
        self._load(lesson.generation)
        self.follow(lesson)

    def follow(self, lesson: Lesson) -> list[Reviewed]:
        """Moves on to this lesson, and tells what the learner made of the new episodes."""
        if lesson.generation != self.lesson.generation or lesson.change < self.lesson.change:
            self._load(lesson.generation)
        if lesson.change <= self.lesson.change:
            return []
        changes = self._brain.changes(self.lesson.change, lesson.change)
        self.damaged |= len(changes) != lesson.change - self.lesson.change
        self.lesson = lesson
        return [Reviewed(change.episode, takes) for change in changes if (takes := self._apply(change))]

    def _load(self, generation: int) -> None:
        model = _load_generation(self._brain, generation)
        self.model = Model.blank(self._preset) if model is None else model
        self.lesson = Lesson(generation, Generations(self._brain).covers(generation))
        self.damaged, self.waiting = model is None, False

    def _apply(self, change: Change) -> list[Take]:
        if change.action == "forget_episode":
            self.model.forget_episode(change.episode)
        elif change.action == "forget_tag":
            self.model.forget_tag(change.detail)
        elif change.action == "learn":
            if change.features is not None and change.ears == self._preset.ears_key:
                frames = self._preset.frontend.layout.read(change.features)
                return self._learn(self._brain.episode(change.entry), frames)
            self.waiting = True
        return []

    def _learn(self, episode: Episode, frames: Frames) -> list[Take]:
        """What it made of the episode, and then of those that are newly set aside."""
        before, like = critic_of(self.model.learner), self.model.learn(episode, frames)
        after = critic_of(self.model.learner)
        take = (after and after.take(episode.id)) or Take(episode.id, list(episode.tags))
        odd = (
            [t for n, t in after.odd.items() if n != episode.id and t != before.odd.get(n)] if before and after else []
        )
        return [replace(take, like=take.like or like), *(other for other in odd if other.aside)]


def load_model(brain: Brain, progress: Progress | None = None) -> Model:
    """All that the brain has been taught, without writing to it. What its files lack is refitted in memory."""
    knowledge = Knowledge(brain, current_lesson(brain))
    if knowledge.damaged or knowledge.waiting:
        return _refit(brain, progress, writable=False)[0]
    return knowledge.model


def sleep_brain(brain: Brain, progress: Progress | None = None) -> Slept:
    """Refits on all episodes and saves the result as the next generation."""
    model, report, lesson = _refit(brain, progress, writable=True)
    rates = {source: float(rate) for source, rate in report.error_rates.items()}
    alike = [list(pair) for pair in report.alike]
    slept = Slept(lesson.generation + 1, lesson.change, bool(report.adopted), report.doubts, rates, alike, report.takes)
    Generations(brain).save(slept, model.preset.ears_key, model.arrays())
    return slept


def belief_of(settings: Settings) -> Belief:
    return Belief(settings.overrule, settings.fill_in, settings.theta)


def _refit(brain: Brain, progress: Progress | None, writable: bool) -> tuple[Model, SleepReport, Lesson]:
    with brain.reading():
        lesson, entries, settings = current_lesson(brain), brain.entries(), brain.settings
        cache = FeatureFiles(brain, writable)
    knowledge = Knowledge(brain, lesson)
    model, report = sleep(
        brain.preset,
        [brain.episode(entry) for entry in entries],
        previous=None if knowledge.damaged else knowledge.model,
        cache=cache,
        belief=belief_of(settings),
        progress=progress,
    )
    return model, report, lesson
