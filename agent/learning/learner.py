"""The learner of `default` and `newborn`: Concept Matrices in one search, against the background that SLVQ follows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from numpy.typing import NDArray

from acorns.agent.decoding.calibration import load_calibration
from acorns.agent.decoding.decoder import Decoder
from acorns.agent.learning import examples, takes
from acorns.agent.learning.consolidation import consolidate
from acorns.agent.learning.critic import MatrixCritic
from acorns.agent.learning.examples import Taught
from acorns.agent.learning.features import rehearse
from acorns.agent.learning.locating import Background
from acorns.agent.learning.prior import load_prior
from acorns.agent.learning.vocabulary import Vocabulary
from acorns.agent.matrices import concept, contrast
from acorns.agent.parts.episode import Episode, SleepReport
from acorns.agent.parts.frames import Frames, unit
from acorns.agent.parts.learner import Night
from acorns.agent.parts.model import codebook_of
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import Codebook, Utterance

CODEBOOK_EPISODES = 200  # the latest, replayed to SLVQ in sleep


class MatrixLearner:
    def __init__(self, preset: Preset, arrays: Mapping[str, NDArray[Any]] | None = None) -> None:
        prior, calibration = load_prior(preset), load_calibration(preset.learner.calibration)
        background = Background(calibration.costs, unit(prior.codebook.centroids[0]), prior.talk)
        self.vocabulary = self._blank = Vocabulary(preset, calibration, background, prior.codebook, {})
        if arrays is not None:
            taught = {example.id: example for example in examples.from_arrays(arrays, preset.frontend.layout)}
            concepts, odd = list(concept.from_arrays(arrays)), takes.from_arrays(arrays)
            contrasts = dict(zip(concepts, contrast.from_arrays(arrays), strict=True))
            self.vocabulary = replace(
                self._blank,
                codebook=codebook_of(arrays),
                examples=taught,
                concepts=concepts,
                odd=odd,
                contrasts=contrasts,
            )

    @property
    def tags(self) -> list[str]:
        return self.vocabulary.tags

    @property
    def codebook(self) -> Codebook:
        return self.vocabulary.codebook

    @property
    def critic(self) -> MatrixCritic:
        return MatrixCritic(self.vocabulary)

    def arrays(self) -> dict[str, NDArray[Any]]:
        known, layout = self.vocabulary, self.vocabulary.preset.frontend.layout
        codebook = {"centroids": known.codebook.centroids, "counts": known.codebook.counts}
        return (
            codebook
            | concept.to_arrays(known.concepts, layout.sounds)
            | contrast.to_arrays(known.lexicon.contrasts, layout.sounds)
            | examples.to_arrays(known.examples.values(), layout)
            | takes.to_arrays(known.odd)
        )

    def listen(self, codebook: Codebook, start: Utterance) -> Decoder:
        return self.vocabulary.listen(codebook, start)

    def learn(self, episode: Episode, frames: Frames) -> list[str]:
        self.forget_episode(episode.id)
        if episode.kind in ("scene", "overheard"):
            return []  # which of its tags were said shows only across situations, in sleep
        example = Taught.of(episode, frames)
        heard = [] if example.tags <= set(self.tags) else self.vocabulary.hear(example).words
        self.vocabulary = self.vocabulary.taught(example).contrasted()
        return sorted({word.tag for word in heard if word.confidence > 0.8} - example.tags)

    def forget_episode(self, episode: int) -> None:
        if example := self.vocabulary.examples.get(episode):
            self.vocabulary = self.vocabulary.without({episode}).reconsidered(example).contrasted()

    def forget_tag(self, tag: str) -> None:
        self.vocabulary = self.vocabulary.forgetting(tag).contrasted()

    def slept(self, night: Night) -> tuple[Self, SleepReport]:
        """What it gives depends on the episodes alone."""
        preset, after = self._blank.preset, type(self)(self._blank.preset)
        taught = [Taught.of(episode, frames) for episode, frames in rehearse(preset, night)]
        codebook = preset.quantizer.fit((e.sounds for e in taught[-CODEBOOK_EPISODES:]), self._blank.codebook)
        after.vocabulary, report = consolidate(replace(self._blank, codebook=codebook), taught, night)
        return after, report
