"""Keyword discovery (D2.2 2.2.2): what two utterances share in sound is an exemplar of what they share in tags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from acorns.agent.baselines.remembering import Remembered
from acorns.agent.local_alignment import local_alignments, quality_scores
from acorns.agent.parts.frames import unit
from acorns.protocols.speech import NOTHING, Floats

PAR = 0.35  # the cosine above which two frames are alike
LEAST_QUALITY, SHORTEST = 1.0, 4  # of an alignment that is kept; the latter in frames of 20 ms
LONGEST = 150  # frames in an exemplar
MOST_COMPARED = 32  # exemplars of a class that are ranked; those found with the most quality
MOST_TRIED, MOST_LESSONS = 12, 300  # exemplars of a class, and lessons that they are tried on
WHOLE = 1e4  # the quality of an utterance that is stored whole


def joined(pieces: Sequence[Floats]) -> tuple[Floats, NDArray[np.int64]]:
    """The pieces one after another, each behind a blank frame, and the places of those."""
    frames = np.concatenate([np.pad(piece, ((1, 0), (0, 0))) for piece in pieces])
    return frames, np.cumsum([0, *(len(piece) + 1 for piece in pieces[:-1])])


def cosines(frames: Floats, pieces: Floats, blanks: NDArray[np.int64]) -> Floats:
    """Of frames with `joined` pieces, such that no alignment runs from one piece into the next."""
    similarity = frames @ pieces.T
    similarity[:, blanks] = -1
    return similarity


@dataclass
class Exemplar:
    lesson: int
    start: int
    end: int
    quality: float  # summed over the times that it was found
    tags: frozenset[str]  # what it may mean: more than one puts it in the uncertain class

    def same_place(self, other: Exemplar) -> bool:
        shared = min(self.end, other.end) - max(self.start, other.start)
        return 2 * shared > max(self.end - self.start, other.end - other.start)


@dataclass
class KeywordSearch:
    """Compares each lesson with the `window` before it, or with all of them if that is 0."""

    lessons: Sequence[Remembered]
    window: int
    found: dict[int, list[Exemplar]] = field(default_factory=dict)  # by lesson

    def __post_init__(self) -> None:
        self._frames = [unit(lesson.frames.sounds) for lesson in self.lessons]

    def frames(self, exemplar: Exemplar) -> Floats:
        return self._frames[exemplar.lesson][exemplar.start : exemplar.end]

    def _keep(self, new: Exemplar) -> None:
        """What was found twice in one place means what both findings allow, which may settle an uncertain one."""
        kept = self.found.setdefault(new.lesson, [])
        for old in kept:
            if old.same_place(new) and old.tags & new.tags and (old.quality < WHOLE or len(self._tags(new)) == 1):
                if len(new.tags) < len(old.tags):
                    old.start, old.end = new.start, new.end
                old.tags, old.quality = old.tags & new.tags, old.quality + new.quality
                return
        kept.append(new)

    def _tags(self, exemplar: Exemplar) -> frozenset[str]:
        return frozenset(self.lessons[exemplar.lesson].tags)

    def _compare(self, first: int, second: int, shared: frozenset[str]) -> bool:
        (a, b), (c, d) = self.lessons[first].spoken, self.lessons[second].spoken
        similarity = self._frames[first][a:b] @ self._frames[second][c:d].T
        alignments = local_alignments(similarity, PAR, LEAST_QUALITY, SHORTEST, len(shared))
        for alignment in alignments:
            for lesson, path in ((first, alignment.rows + a), (second, alignment.columns + c)):
                quality = alignment.quality * float(self.lessons[lesson].frames.attention[path].mean())
                self._keep(Exemplar(lesson, int(path[0]), int(min(path[-1] + 1, path[0] + LONGEST)), quality, shared))
        return bool(alignments)

    def go_on(self, first_new: int) -> None:
        known = {tag for lesson in self.lessons[:first_new] for tag in lesson.tags}
        for index, lesson in enumerate(self.lessons[first_new:], first_new):
            tags, matched = frozenset(lesson.tags), False
            whole = tags - known | tags & {NOTHING}
            for other in range(max(0, index - self.window) if self.window else 0, index):
                if shared := tags.intersection(self.lessons[other].tags) - {NOTHING}:
                    matched |= self._compare(index, other, shared)
            start, end = lesson.spoken
            for tag in sorted(tags if not matched and (lesson.insisted or lesson.lone) else whole):
                exemplar = Exemplar(index, start, min(end, start + LONGEST), WHOLE, frozenset({tag}))
                self.found.setdefault(index, []).append(exemplar)
            known |= tags

    def classes(self, tags: Sequence[str]) -> dict[str, list[Exemplar]]:
        """Each tag's exemplars, from the centroid outwards.

        An utterance with several tags stands for one of them only until something has been found for it.
        """
        classes: dict[str, list[Exemplar]] = {tag: [] for tag in tags}
        for exemplar in (exemplar for kept in self.found.values() for exemplar in kept if len(exemplar.tags) == 1):
            classes.get(min(exemplar.tags), []).append(exemplar)
        for tag, exemplars in classes.items():
            proper = [e for e in exemplars if e.quality < WHOLE or len(self._tags(e)) == 1] or exemplars
            classes[tag] = self._ranked(sorted(proper, key=lambda e: (-e.quality, -e.lesson))[:MOST_COMPARED])
        return classes

    def most_telling(self, classes: Mapping[str, Sequence[Exemplar]]) -> dict[str, Exemplar]:
        """For each tag, the exemplar that best tells the lessons with the tag from those without."""
        candidates = [(tag, exemplar) for tag, exemplars in classes.items() for exemplar in exemplars[:MOST_TRIED]]
        frames, blanks = joined([self.frames(exemplar) for _, exemplar in candidates])
        tried = range(0, len(self.lessons), 1 + len(self.lessons) // MOST_LESSONS)
        best = (quality_scores(cosines(self._frames[n], frames, blanks), PAR)[0].max(axis=0) for n in tried)
        quality = np.array([np.maximum.reduceat(row, blanks) for row in best])
        fair = np.array([[n != exemplar.lesson for _, exemplar in candidates] for n in tried])
        has = np.array([[tag in self.lessons[n].tags for tag, _ in candidates] for n in tried])
        near, far = ((quality * side).sum(0) / np.maximum(1, side.sum(0)) for side in (has & fair, ~has))
        spread = np.sqrt((np.square(quality - np.where(has, near, far)) * fair).mean(axis=0))
        return dict(candidates[index] for index in np.argsort((near - far) / (spread + 0.1), kind="stable"))

    def _ranked(self, exemplars: list[Exemplar]) -> list[Exemplar]:
        pieces = [self.frames(exemplar) for exemplar in exemplars]
        frames, blanks = joined(pieces)
        best = [quality_scores(cosines(piece, frames, blanks), PAR)[0].max(axis=0) for piece in pieces]
        lengths = np.array([len(piece) for piece in pieces])
        alike = np.maximum.reduceat(best, blanks, axis=1) / np.maximum.outer(lengths, lengths)
        return [exemplars[index] for index in np.argsort(np.diag(alike) - alike.sum(axis=1), kind="stable")]
