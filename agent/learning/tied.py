"""The learner of `default` and `newborn`: Concept Matrices tied to the codebook, with a DP check of their proposals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.spotting import Spotter
from acorns.agent.learning import waking
from acorns.agent.learning.consolidation import Verdict, consolidate
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.features import rehearse
from acorns.agent.learning.prior import load_prior
from acorns.agent.matrices import concept
from acorns.agent.parts.episode import Episode, SleepReport
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.learner import Night
from acorns.agent.parts.model import codebook_of
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import Codebook, Utterance

CODEBOOK_EPISODES = 200  # the latest, replayed to SLVQ in sleep
MOST_FRESH = 64  # lessons since the last sleep that can still be undone without one


class TiedLearner:
    """`P(i, j | lag, c) = u(lag, c)·m_i + v(lag, c)·m_j` for centroids `m`, so a moved centroid scrambles nothing."""

    def __init__(self, preset: Preset, arrays: Mapping[str, NDArray[Any]] | None = None) -> None:
        self.preset = preset
        self.codebook = load_prior(preset).codebook if arrays is None else codebook_of(arrays)
        self.lexicon = (
            Lexicon(preset, []) if arrays is None else Lexicon(preset, [*concept.from_arrays(arrays)], arrays["metric"])
        )
        saved = [] if arrays is None else arrays["record"].tolist()
        self.record = {int(n): Verdict(int(digest), bool(patched), sure) for n, digest, patched, sure in saved}
        self.rested = self.lexicon
        """The concepts before the fresh lessons."""
        self._fresh: list[Taught] = []

    @property
    def tags(self) -> list[str]:
        return self.lexicon.tags

    def arrays(self) -> dict[str, NDArray[Any]]:
        record = np.array([(episode, *entry) for episode, entry in self.record.items()], np.float64)
        codebook = {"centroids": self.codebook.centroids, "counts": self.codebook.counts}
        return {**codebook, "record": record, "metric": self.lexicon.metric, **concept.to_arrays(self.lexicon.concepts)}

    def listen(self, codebook: Codebook, start: Utterance) -> Spotter:
        return Spotter(self.lexicon, codebook, start)

    def learn(self, episode: Episode, frames: Frames) -> list[str]:
        self.forget_episode(episode.id)
        if episode.kind in ("scene", "overheard"):
            return []  # which of its tags were said shows only across situations, in sleep
        example = waking.example_of(episode, frames)
        alike = waking.sounds_like(self.lexicon, example)
        if len(self._fresh) == MOST_FRESH:
            self.rested, self._fresh = self.lexicon, []
        self._take_in(example)
        return alike

    def _take_in(self, example: Taught) -> None:
        self._fresh.append(example)
        self.lexicon = waking.learn(self.lexicon, self._fresh)

    def _redo(self, rested: list[concept.Concept], fresh: list[Taught]) -> None:
        self.lexicon = self.rested = self.rested.with_concepts(rested)
        self._fresh = []
        for example in fresh:
            self._take_in(example)

    def forget_episode(self, episode: int) -> None:
        if any(episode in c.episodes for c in self.rested.concepts) or any(e.id == episode for e in self._fresh):
            rested = [replace(c, episodes=c.episodes - {episode}) for c in self.rested.concepts]
            self._redo([c for c in rested if c.episodes], [e for e in self._fresh if e.id != episode])

    def forget_tag(self, tag: str) -> None:
        self.rested = self.rested.with_concepts([c for c in self.rested.concepts if c.tag != tag])
        self.lexicon = self.lexicon.with_concepts([c for c in self.lexicon.concepts if c.tag != tag])
        self._fresh = [replace(e, tags=e.tags - {tag}) for e in self._fresh if e.tags != {tag}]

    def slept(self, night: Night) -> tuple[Self, SleepReport]:
        after = type(self)(self.preset)
        after.lexicon, after.record, report = consolidate(night, self.rested, self.lexicon, self.record)
        recent = rehearse(self.preset, replace(night, episodes=night.episodes[-CODEBOOK_EPISODES:]))
        after.codebook = self.preset.quantizer.fit((frames.values for _, frames in recent), after.codebook)
        after.rested = after.lexicon
        return after, report
