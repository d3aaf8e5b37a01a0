"""What the reports' learners share: they keep their lessons' frames, and derive all else from those."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from acorns.agent.baselines.following import Follower, Hearing, Unknowing
from acorns.agent.learning.features import rehearse
from acorns.agent.parts.episode import Belief, Episode, SleepReport
from acorns.agent.parts.frames import Frames, Span
from acorns.agent.parts.learner import Night
from acorns.agent.parts.preset import Preset
from acorns.agent.quantizer.slvq import Clustering
from acorns.protocols.messages import Doubt
from acorns.protocols.speech import NOTHING, Codebook, Heard, Utterance, slot_of

FEW = 50  # lessons: with fewer, each new one leads to a whole new fit
SPOKEN_DB = 33  # under the peak: quieter frames at a lesson's ends are not its speech
LONE_FRAMES = 60  # of 20 ms
SURE = 0.9  # the confidence from which an untagged utterance's words are learned, if there is no theta


@dataclass(frozen=True, eq=False)
class Remembered:
    frames: Frames
    tags: Mapping[str, float]
    insisted: bool  # someone taught or corrected just this utterance

    @cached_property
    def spoken(self) -> Span:
        loud = np.flatnonzero(self.frames.levels_db >= self.frames.levels_db.max() - SPOKEN_DB)
        return max(0, int(loud[0]) - 1), min(len(self.frames), int(loud[-1]) + 2)

    @property
    def lone(self) -> bool:
        """Whether it is taken to be one word, said alone."""
        return len(self.tags) == 1 and self.spoken[1] - self.spoken[0] <= LONE_FRAMES


def concepts_of(lessons: Sequence[Remembered]) -> list[str]:
    return sorted({tag for lesson in lessons for tag in lesson.tags})


def confidence(activations: NDArray[Any]) -> float:
    """c of D5.3 4B.2: the lead of the best over the second, as a share of all. Activations are clipped at zero."""
    ranked = np.sort(np.append(np.maximum(activations, 0), 0))
    return float((ranked[-1] - ranked[-2]) / (ranked.sum() + 1e-12))


class Remembering[Knowledge](ABC):
    """A learner whose knowledge is a frozen dataclass of arrays, brought up to date when it is next needed."""

    knowledge_type: ClassVar[Any]
    learns_in_use = False  # also from untagged utterances, while awake

    def __init__(self, preset: Preset, arrays: Mapping[str, NDArray[Any]] | None = None) -> None:
        self.preset, self.recipe = preset, preset.learner.recipe
        self._lessons: dict[int, Remembered] = {}
        self._knowledge: Knowledge | None = None
        self._covered = self._fitted = 0  # how many lessons it holds, and how many the last whole fit had
        self._companions: dict[str, frozenset[str]] = {}
        if arrays is None:
            return
        pieces = np.split(arrays["features"], arrays["lengths"].cumsum())[:-1]
        certainties = iter(arrays["certainties"].tolist())
        columns = (arrays[name].tolist() for name in ("episodes", "tags", "insisted"))
        for rows, episode, tags, insisted in zip(pieces, *columns, strict=True):
            meaning = {tag: next(certainties) for tag in tags.split()}
            self._lessons[episode] = Remembered(self.recipe.layout.read(rows), meaning, insisted)
        if self._lessons:
            known = {field.name: arrays[f"known_{field.name}"] for field in fields(self.knowledge_type)}
            self._adopt(self.knowledge_type(**known))
            self._fitted = int(arrays["fitted"])

    @abstractmethod
    def fit(self, lessons: Sequence[Remembered]) -> Knowledge:
        """From one lesson or more."""

    @abstractmethod
    def extended(self, knowledge: Knowledge, lessons: Sequence[Remembered], first_new: int) -> Knowledge:
        """The knowledge of the lessons before `first_new`, with the others added one by one."""

    @abstractmethod
    def follower(self, knowledge: Knowledge, hearing: Hearing) -> Follower: ...

    def _adopt(self, knowledge: Knowledge) -> None:
        self._knowledge, self._covered = knowledge, len(self._lessons)
        slotted = [tag for tag in self.tags if slot_of(tag)]
        others = {slot: frozenset(t for t in slotted if slot_of(t) != slot) for slot in map(slot_of, slotted)}
        self._companions = {tag: others[slot_of(tag)] for tag in slotted}

    @property
    def knowledge(self) -> Knowledge:
        count = len(self._lessons)
        if self._knowledge is None or (self._covered < count and not FEW <= count <= 2 * self._fitted):
            self._adopt(self.fit(list(self._lessons.values())))
            self._fitted = count
        elif self._covered < count:
            self._adopt(self.extended(self._knowledge, list(self._lessons.values()), self._covered))
        assert self._knowledge is not None
        return self._knowledge

    @property
    def tags(self) -> list[str]:
        return [tag for tag in concepts_of(list(self._lessons.values())) if tag != NOTHING]

    @cached_property
    def _grid(self) -> Codebook:
        streams, labels = self.preset.quantizer.blank().counts.shape
        spread = np.array([30] + [8] * 12) if self.recipe.frontend == "static" else np.ones(streams)
        centroids = np.outer(spread, np.linspace(-4, 4, labels)).astype(np.float32)
        return Codebook(centroids[..., None], np.full(centroids.shape, Clustering.memory, np.float32))

    @property
    def codebook(self) -> Codebook:
        """An even grid for each value, so that the labels carry the frames themselves to the listener."""
        return self._grid

    def arrays(self) -> dict[str, NDArray[Any]]:
        lessons, known = self._lessons.values(), {}
        if lessons:
            known = {f"known_{f.name}": getattr(self.knowledge, f.name) for f in fields(self.knowledge_type)}
        return known | {
            "centroids": self.codebook.centroids,
            "counts": self.codebook.counts,
            "fitted": np.array(self._fitted),
            "episodes": np.array(list(self._lessons), np.int64),
            "tags": np.array([" ".join(lesson.tags) for lesson in lessons], str),
            "certainties": np.array([certainty for lesson in lessons for certainty in lesson.tags.values()], float),
            "insisted": np.array([lesson.insisted for lesson in lessons], bool),
            "lengths": np.array([len(lesson.frames) for lesson in lessons], np.int64),
            "features": self.recipe.layout.join(lesson.frames for lesson in lessons).rows,
        }

    def _remember(self, episode: Episode, frames: Frames) -> None:
        tags = {tag: certainty for tag, certainty in sorted(episode.tags.items()) if certainty > 0}
        if tags or episode.wrong:
            insisted = episode.kind in ("teach", "correct")
            self._lessons[episode.id] = Remembered(frames, tags or {NOTHING: 1.0}, insisted)

    def learn(self, episode: Episode, frames: Frames) -> list[str]:
        self.forget_episode(episode.id)
        if self.learns_in_use and self._lessons and not episode.tags and not episode.wrong:
            episode = self._believed(episode, frames, self.knowledge, Belief())[0]
        self._remember(episode, frames)
        return []

    def forget_episode(self, episode: int) -> None:
        if self._lessons.pop(episode, None):
            self._knowledge = None

    def forget_tag(self, tag: str) -> None:
        for episode, lesson in list(self._lessons.items()):
            if tag in lesson.tags:
                self._knowledge = None
                self._lessons[episode] = replace(lesson, tags={t: c for t, c in lesson.tags.items() if t != tag})
        self._lessons = {episode: lesson for episode, lesson in self._lessons.items() if lesson.tags}

    def listen(self, codebook: Codebook, start: Utterance) -> Follower:
        if not self._lessons:
            return Unknowing(Hearing(self.preset, codebook, start.id, [], {}), [])
        knowledge = self.knowledge
        return self.follower(knowledge, Hearing(self.preset, codebook, start.id, self.tags, self._companions))

    def _believed(
        self, episode: Episode, frames: Frames, knowledge: Knowledge, belief: Belief
    ) -> tuple[Episode, float]:
        """D5.3 4B.2: in each slot, the learner's own guess replaces the given tag if its confidence exceeds theta."""
        follower = self.follower(knowledge, Hearing(self.preset, self._grid, 0, self.tags, self._companions))
        follower.hear(frames.values)
        heard = follower.finish(Utterance(0, "ended", len(frames) * self.preset.frame_samples))[-1]
        assert isinstance(heard, Heard)
        if belief.theta is None:
            return replace(episode, tags={w.tag: w.confidence for w in heard.words if w.confidence > SURE}), SURE
        tags, surest = dict(episode.tags), 0.0
        for slot in sorted({slot_of(tag) for tag in episode.tags or heard.scores}):
            rivals = [tag for tag in heard.scores if slot_of(tag) == slot]
            given = [tag for tag in episode.tags if slot_of(tag) == slot]
            if len(rivals) < 2 or len(given) > 1 or not set(given) <= set(rivals):
                continue  # the measure is for one keyword, and says nothing about a word that is new
            activations = follower.evidence[[follower.concepts.index(tag) for tag in rivals]]
            guess, sure = rivals[int(activations.argmax())], confidence(activations)
            if sure > belief.theta and guess not in tags:
                tags = {tag: certainty for tag, certainty in tags.items() if tag not in given} | {guess: 1.0}
                surest = max(surest, sure)
        return replace(episode, tags=tags), surest

    def slept(self, night: Night) -> tuple[Self, SleepReport]:
        after, belief, doubts = type(self)(self.preset), night.belief, []
        for episode, frames in rehearse(self.preset, night):
            doubted = belief.overrule and belief.theta is not None and episode.kind in ("lesson", "scene")
            if after._lessons and not episode.wrong and (doubted if episode.tags else belief.fill_in):
                # Its guesses come from knowledge that is at most a fifth behind, which bounds the number of fits.
                recent = after._knowledge if len(after._lessons) <= 1.25 * after._covered else None
                given = sorted(episode.tags)
                episode, sure = after._believed(episode, frames, recent or after.knowledge, belief)
                if sorted(episode.tags) != given:
                    doubts.append(Doubt(episode.id, given, sorted(episode.tags), sure))
            after._remember(episode, frames)
        if after._lessons:
            night.progress("fitting", 0, 1)
            after._adopt(after.fit(list(after._lessons.values())))
            after._fitted = after._covered
        return after, SleepReport(doubts=doubts)
