"""Where one word lies in its episodes: the stretch that they share and others lack, outside known words."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from acorns.agent.learning.counting import LEFT_OVER, Sounds, lined_up
from acorns.agent.learning.examples import Taught
from acorns.agent.matrices.concept import Saying
from acorns.agent.numeric.alignment import align, best_in_each
from acorns.agent.parts.frames import Span, unit
from acorns.protocols.speech import Floats

type Tags = tuple[str, ...]

SEEDS, PARTNERS, FOILS, FROM_LESSON = 4, 12, 24, 16  # episodes: to take stretches from, and to try those on
LENGTHS, STRIDE = np.array([6, 9, 12, 17, 24]), 3  # frames, of those stretches
STANDS_OUT = 1.5  # standard deviations above its matches in the foils, from which a match is the word
REACH, SHARED = 6, 0.55  # a word grows by so many frames at a time, while its sayings agree this much against its core
COMMON = 0.8  # the quantile of the foils' unexplained speech that a sound is held against
TELLING, USUAL = 0.15, 0.5  # it must match its word so much better than that; or with one saying, that worse than this
SHORTEST = 5  # frames: a briefer word takes in some of its neighbours, as it is heard in how they change
FRAGMENT = 0.3  # a word of which less than this share is telling is often said untagged, and stays whole


def _best_stretch(gains: NDArray[np.floating]) -> Span:
    """The stretch with the greatest sum."""
    sums = np.concatenate([[0], np.cumsum(gains)])
    end = 1 + int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax())
    return int(sums[:end].argmin()), end


def _joined(pieces: Sequence[Floats]) -> tuple[Floats, NDArray[np.int64]]:
    """One after another, each behind three blank frames; and their bounds."""
    blank, bounds = np.zeros((3, pieces[0].shape[1]), np.float32), np.cumsum([0, *(3 + len(p) for p in pieces)])
    return np.concatenate([part for piece in pieces for part in (blank, piece)]), bounds


def _spread(items: Sequence[int], most: int) -> list[int]:
    count = min(most, len(items))
    return [items[n * len(items) // count] for n in range(count)]


class Seeker:
    """`talk` is background speech, which stands in for foils where the lesson has few."""

    def __init__(self, examples: Mapping[int, Taught], sounds: Sounds, talk: Sequence[Floats]) -> None:
        self._examples, self._sounds, self._talk = examples, sounds, talk
        self._sample = _spread(sorted(n for n, example in examples.items() if example.tags), 4 * FOILS)
        self.claims: dict[int, dict[Tags, list[Span]]] = defaultdict(dict)
        """For each episode, the stretches that words explain."""

    def claim(self, tags: Tags, sayings: Iterable[Saying]) -> None:
        for episode, start, end in sayings:
            self.claims[episode].setdefault(tags, []).append((start, end))

    def is_only(self, tags: Tags, episode: int) -> bool:
        return self._examples[episode].tags <= set(tags)

    def _unexplained(self, episode: int, tags: Tags = ()) -> Floats:
        """Its sounds, blank where another word explains them."""
        sounds = self._sounds[episode].copy()
        for start, end in (span for other, spans in self.claims[episode].items() if other != tags for span in spans):
            sounds[start:end] = 0
        return sounds

    def _foils(self, tags: Tags) -> list[Floats]:
        lacking = [n for n in self._sample if tags[0] not in self._examples[n].tags]
        return [sounds for n in _spread(lacking, FROM_LESSON) if (sounds := self._unexplained(n)).any()]

    def seed(self, tags: Tags, episodes: Sequence[int]) -> tuple[float, list[Saying]]:
        """The stretch whose matches in these episodes, less the worst, stand most standard deviations above those in
        the foils: that measure, and its matches."""
        seen = 2 * sum(self._examples[n].seen for n in episodes) > len(episodes)
        own = [self._unexplained(n, tags) for n in _spread(episodes, PARTNERS * (1 + 2 * seen))]
        foils = self._foils(tags)
        frames, bounds = _joined([*own, *foils, *self._talk[: max(FOILS - FROM_LESSON, FROM_LESSON - len(foils))]])
        height, query, bar = 0.0, own[0], 0.0
        seeds = sorted((n for n, sounds in enumerate(own) if len(sounds) >= LENGTHS[0]), key=lambda n: len(own[n]))
        for seed in seeds[: SEEDS * (1 + 2 * seen) * (len(own) > 1)]:
            similarity, lengths = own[seed] @ frames.T, LENGTHS[len(own[seed]) >= LENGTHS]
            similarity[:, bounds[:-1] + np.arange(3)[:, None]] = -9
            shared, others = np.split(best_in_each(similarity, bounds, lengths, STRIDE), [len(own)], axis=2)
            # What only half of them share is another word; but of scenes, that is as much as can be expected.
            shared = np.sort(np.delete(shared, seed, axis=2))[
                ..., (len(own) - 1) * 2 // 3 if seen else (len(own) + 2) // 7 :
            ]
            wavering, shared = shared.std(axis=2), (shared.mean(axis=2) + shared[..., 0]) / 2
            chance, spread = others.mean(axis=2), others.std(axis=2) + 0.05
            heights = (shared - chance) / (spread + wavering)  # matches that share only a part of it waver
            start, length = at = np.unravel_index(heights.argmax(), heights.shape)
            if heights[at] > height:
                height, bar = (
                    float(heights[at]),
                    float(max(chance[at] + STANDS_OUT * spread[at], seen * 0.9 * shared[at])),
                )
                query = own[seed][start * STRIDE :][: lengths[length]]
        found = [(n, *align(query, self._unexplained(n, tags))) for n in episodes]
        bar = min(bar, max(float(along.mean()) for _, along, _ in found))
        return height, [Saying(n, int(at[0]), int(at[-1]) + 1) for n, along, at in found if along.mean() >= bar]

    def _commonness(self, tags: Tags, rows: Floats) -> Floats:
        """How well each row, with its neighbours, is matched in speech that no word explains."""
        if len(foils := self._foils(tags)) < 3:
            return np.zeros(len(rows), np.float32)
        frames, bounds = _joined(foils)
        similarity = np.pad(rows @ frames.T, 2, "edge")
        around = (similarity[:-4, :-4] + similarity[2:-2, 2:-2] + similarity[4:, 4:]) / 3
        return np.asarray(np.quantile(np.maximum.reduceat(around, bounds[:-1], axis=1), COMMON, axis=1), np.float32)

    def _extent(self, tags: Tags, lined: Floats, trim: bool) -> Span:
        """Of sayings that are lined up with REACH frames around them: the lags at which they agree."""
        counts = lined.sum(axis=0)
        agreed = (np.vecdot(counts, counts) - np.vecdot(lined, lined).sum(axis=0)) / (len(lined) * (len(lined) - 1))
        agreed -= SHARED * np.sort(agreed[REACH:-REACH])[(len(agreed) - 2 * REACH) * 7 // 10]
        first, last = _best_stretch(agreed)
        if trim:  # a few sayings of "mocha" may all go on with "with", but other sentences have that too
            own = np.vecdot(lined, unit(counts - lined)).mean(axis=0)
            telling = np.minimum(agreed, own - self._commonness(tags, unit(counts)) - TELLING)
            start, end = _best_stretch(telling)
            if telling.max() > 0 and end - start > FRAGMENT * (last - first):
                return start, end
        return first, last

    def grown(self, tags: Tags, sayings: list[Saying], trim: bool) -> list[Saying]:
        """The sayings, moved out or in to where they stop agreeing."""
        if len(sayings) == 1:
            return [self._all_that_is_left(tags, sayings[0].episode)]
        blank, around = np.zeros((REACH, self._talk[0].shape[1]), np.float32), np.arange(1, REACH + 1)
        heard = {n: np.concatenate([blank, self._unexplained(n, tags), blank]) for n, _, _ in sayings}
        for _ in range(max(map(len, heard.values())) // REACH):
            paths = lined_up([self._sounds[n][start:end] for n, start, end in sayings]) + [[s.start] for s in sayings]
            paths = np.hstack([paths[:, :1] - around[::-1], paths, paths[:, -1:] + around])
            lined = np.stack([heard[n][path + REACH] for (n, _, _), path in zip(sayings, paths, strict=True)])
            first, last = self._extent(tags, lined, trim)
            if (short := SHORTEST - (last - first)) > 0:
                first, last = max(0, first - short // 2), min(paths.shape[1], last + (short + 1) // 2)
            edges = paths[:, [first, last - 1]].clip(0, [[len(self._sounds[n]) - 1] for n, _, _ in sayings]).tolist()
            sayings = [Saying(n, start, end + 1) for (n, _, _), (start, end) in zip(sayings, edges, strict=True)]
            if first > 1 and last < paths.shape[1] - 1:
                break
        return self._filled(tags, sayings)

    def _filled(self, tags: Tags, sayings: list[Saying]) -> list[Saying]:
        """If most of them leave little of their episodes, the word was said alone, and takes all of those."""
        wholes = {s: self._all_that_is_left(tags, s.episode) for s in sayings if self.is_only(tags, s.episode)}
        left = {s: (s.start - whole.start, whole.end - s.end) for s, whole in wholes.items()}
        near = {
            s: wholes[s] for s, ends in left.items() if max(ends) < LEFT_OVER or sum(ends) < (s.end - s.start) * 0.7
        }
        return sorted({near.get(s, s) for s in sayings}) if 2 * len(near) >= len(sayings) else sayings

    def _all_that_is_left(self, tags: Tags, episode: int) -> Saying:
        """With no other saying to compare: the unexplained speech, but for brief sounds apart from it, and but for
        what is common if other words were said too."""
        sounds, spoken = self._unexplained(episode, tags), self._examples[episode].spoken
        gains = np.full(len(sounds), TELLING, np.float32)
        if not self.is_only(tags, episode):
            gains = np.where(sounds.any(axis=1), USUAL - self._commonness(tags, sounds), np.float32(-9))
        pauses = (np.diff(spoken, prepend=spoken[0]) - 1).clip(0, 16)
        first, last = _best_stretch(np.column_stack([-TELLING / 2 * pauses, gains]).ravel())
        return Saying(episode, first // 2, max(first // 2 + 1, last // 2))
