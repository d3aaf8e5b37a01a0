"""Finds the takes that disagree with the other takes of their tags. `python -m training.takes` fits the judgement."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from acorns.agent.decoding.calibration import FOLDER
from acorns.agent.hearing.timbre import timbre_of
from acorns.agent.learning.counting import Sounds
from acorns.agent.learning.examples import Taught
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.frames import unit
from acorns.protocols.messages import Fault, Take
from acorns.protocols.speech import Floats

FAULTS: tuple[Fault, ...] = ("other_word", "unlike", "talk", "cut_off")
LONGEST = 100  # frames of speech: tags whose takes are mostly longer are taught in sentences, which need not agree
PEERS, RIVALS = 5, 4  # the takes that one is lined up with, of its own tags and of others: those of the nearest gist
SHOWN = 3  # of a word's takes, the latest stand for it as a rival
ALIKE = 0.75  # the likeness from which two sounds are taken for one word
STRETCH = 9  # frames: about a syllable
WEAK_DB = 24  # under a take's peak lie breaths and trailing sounds, which come and go from one saying to the next
EDGE = 3  # frames in which a word that was cut off falls silent


@dataclass(frozen=True)
class Standard:
    """What takes and utterances are held to."""

    hidden: Floats  # a small network: from the measures and 1 to its units
    weights: Floats  # from the measures, 1 and those units to each fault's log odds against a good take
    clearance_db: float  # speech that lies less far above the sound around it is missed notably more often

    def fault(self, measures: Sequence[float]) -> Fault | None:
        inputs = np.array([*measures, 1], np.float32)
        odds = np.concatenate([inputs, np.tanh(inputs @ self.hidden)]) @ self.weights
        return FAULTS[int(odds.argmax())] if np.logaddexp.reduce(odds) > 0 else None


def standard_file(calibration: str) -> Path:
    return FOLDER / f"{calibration}.takes.json"


@cache
def load_standard(calibration: str) -> Standard:
    saved = json.loads(standard_file(calibration).read_text("utf-8"))
    return Standard(**saved | {key: np.array(saved[key], np.float32) for key in ("hidden", "weights")})


def to_arrays(odd: Mapping[int, Take]) -> dict[str, NDArray[Any]]:
    return {"odd": np.array(json.dumps([asdict(odd[episode]) for episode in sorted(odd)]))}


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> dict[int, Take]:
    return {fields["episode"]: Take(**fields) for fields in json.loads(str(arrays["odd"]))}


class _Sketch(NamedTuple):
    gist: Floats  # the direction of its frames' sum
    timbre: Floats
    loudness: Floats  # of each frame of speech, from 1 at the peak to 0 where it is faint
    edges: list[float]  # how abruptly its loud part begins, and ends


def _edges(levels_db: Floats, loud: NDArray[np.int64]) -> list[float]:
    outside = np.clip([loud[0] - EDGE, loud[-1] + EDGE], 0, len(levels_db) - 1)
    return [min(2.0, float(step) / WEAK_DB) for step in levels_db[loud[[0, -1]]] - levels_db[outside]]


_SKETCHES: WeakKeyDictionary[Taught, _Sketch] = WeakKeyDictionary()


def _sketch(take: Taught) -> _Sketch:
    if take not in _SKETCHES:
        said = take.said(0, len(take.spoken))
        loudness = (1 + (said.levels_db - said.levels_db.max()) / WEAK_DB).clip(0, 1)
        edges = _edges(take.frames.levels_db, take.spoken[loudness > 0.5])
        _SKETCHES[take] = _Sketch(
            unit(take.sounds.sum(axis=0)), timbre_of(said.timbre, said.levels_db), loudness, edges
        )
    return _SKETCHES[take]


def _profile(along: Floats) -> list[float]:
    """Of the likeness along a template: its mean, and that of its first, last and worst quarter."""
    quarter = max(1, len(along) // 4)
    quarters = np.convolve(along, np.full(quarter, 1 / quarter), "valid").tolist()
    return [float(along.sum()) / len(along), quarters[0], quarters[-1], min(quarters)]


def _best_stretch(first: Floats, second: Floats) -> float:
    """The likeness of the likest syllable of two takes."""
    table, length = first @ second.T, min(STRETCH, len(first), len(second))
    rows, columns = len(first) - length + 1, len(second) - length + 1
    return float(np.max(sum(table[n : n + rows, n : n + columns] for n in range(length)))) / length


class Comparer:
    """Measures takes against each other. `centroids` are those of the background, at unit length."""

    def __init__(self, examples: Mapping[int, Taught], centroids: Floats) -> None:
        self.examples, self._centroids, self._sounds = examples, centroids, Sounds(examples)
        self._along, self.rival = cache(self._line_up), cache(self._rival)
        self.groups = defaultdict[frozenset[str], list[int]](list)
        """The takes of each meaning."""
        for episode, example in sorted(examples.items()):
            if example.tags and not example.seen:
                self.groups[example.tags].append(episode)

    def is_brief(self, group: Sequence[int]) -> bool:
        return sorted(len(self.examples[n].spoken) for n in group)[(len(group) - 1) // 2] <= LONGEST

    def _line_up(self, template: int, take: int) -> tuple[list[float], NDArray[np.int64]]:
        along, path = align(self._sounds[template], self._sounds[take])
        return _profile(along), path

    def likeness(self, first: int, second: int) -> float:
        return (self._along(first, second)[0][0] + self._along(second, first)[0][0]) / 2

    def _gists(self, takes: Sequence[int]) -> Floats:
        return np.array([_sketch(self.examples[n]).gist for n in takes], np.float32)

    def _nearest(self, take: int, others: Sequence[int], gists: Floats) -> Iterator[int]:
        return (others[n] for n in np.argsort(-gists @ _sketch(self.examples[take]).gist, kind="stable"))

    @cached_property
    def _shown(self) -> tuple[list[int], Floats]:
        takes = [n for group in self.groups.values() for n in group[-SHOWN:] if self.is_brief([n])]
        return takes, self._gists(takes)

    def _rival(self, take: int) -> tuple[float, int | None]:
        """The likest take of other tags, after its likeness."""
        found, tags = list[tuple[float, int]](), self.examples[take].tags
        for other in self._nearest(take, *self._shown) if self._shown[0] else ():
            if tags.isdisjoint(self.examples[other].tags):
                found.append((self.likeness(take, other), other))
            if len(found) == RIVALS:
                break
        return max(found) if found else (0.0, None)

    def _explained(self, take: int) -> float:
        return float((self._sounds[take] @ self._centroids.T).max(axis=1).mean())

    def measures(self, take: int, peers: Sequence[int]) -> list[float]:
        """Of a take against other takes of its tags. Nothing here weighs one measure against another."""
        near = list(self._nearest(take, peers, self._gists(peers)))[:PEERS]
        best, *others = near = sorted(near, key=lambda peer: -self.likeness(take, peer))
        own, theirs = self._sounds[take], self._sounds[best]
        together = unit(np.sum([self._sounds[n][self._along(take, n)[1]] for n in near[:3]], axis=0))
        among = [max(self.likeness(peer, n) for n in near if n != peer) for peer in near] if others else [0.0]
        usual = float(np.median([len(self._sounds[n]) for n in near]))
        mine, *sketches = (_sketch(self.examples[n]) for n in (take, *near))
        covered = np.vecdot(theirs, own[self._along(best, take)[1]])
        return [
            *self._along(take, best)[0],
            *self._along(best, take)[0],
            *_profile(np.vecdot(own, together)),
            max(self._along(peer, take)[0][0] for peer in near),
            self.likeness(take, others[0]) if others else 0.0,
            _best_stretch(own, theirs),
            among[0],
            float(np.median(among)),
            bool(others),
            math.log(len(near)),
            math.log(min(len(own), 2 * LONGEST)),
            *np.log([len(own) / len(theirs), len(own) / usual]).clip(-2, 2).tolist(),
            self._explained(take),
            self._explained(best),
            self.rival(take)[0],
            self.rival(best)[0],
            self.rival(take)[1] is not None,
            *(math.log1p(np.linalg.norm(sketches[0].timbre - other.timbre)) for other in (mine, sketches[-1])),
            float(np.average(covered, weights=sketches[0].loudness)),
            float(np.log(mine.loudness.sum() / np.median([s.loudness.sum() for s in sketches])).clip(-2, 2)),
            *mine.edges,
            *sketches[0].edges,
        ]


class Reviewer(Comparer):
    def __init__(self, examples: Mapping[int, Taught], centroids: Floats, standard: Standard) -> None:
        super().__init__(examples, centroids)
        self._standard = standard

    def odd(self, tags: Collection[str]) -> dict[int, Take]:
        """The takes of these tags that have a fault."""
        denials = [example for example in self.examples.values() if example.wrong]
        return {
            take.episode: take
            for meaning, group in self.groups.items()
            if not meaning.isdisjoint(tags) and self.is_brief(group)
            for take in self._review(group, [e.id for e in denials if meaning <= e.wrong - e.tags])
        }

    def _unlike(self, take: int, peers: Sequence[int]) -> Fault | None:
        return self._standard.fault(self.measures(take, peers)) if peers else None

    def _fault(self, take: int, peers: Sequence[int]) -> Fault | None:
        """A take that someone corrected or insisted on has none."""
        return None if self.examples[take].wrong else self._unlike(take, peers)

    def _review(self, group: Sequence[int], denials: Sequence[int]) -> Iterator[Take]:
        """A take is set aside only if it is outvoted, as it may be the others that are wrong."""
        faults = {n: fault for n in group if (fault := self._fault(n, [peer for peer in group if peer != n]))}
        aside = set(faults) if len(group) - len(faults) >= max(2, len(faults)) else set()
        for denial in denials:
            blamed = self._blamed(denial, group, aside)
            faults |= dict.fromkeys(blamed, "denied")
            aside |= blamed
        for take, fault in faults.items():
            if take in aside or len(group) - len(aside) > 1:
                rival = self.rival(take)[1] if fault == "other_word" else None
                like = [] if rival is None else sorted(self.examples[rival].tags)
                named = "unlike" if fault == "other_word" and not like else fault
                yield Take(take, sorted(self.examples[take].tags), named, take in aside, like)

    def ways(self, takes: Sequence[int]) -> list[list[int]]:
        """The takes of one word, parted where two or more agree with each other, and none of those with the rest."""
        if len(takes) < 4:
            return [list(takes)]
        gists = self._gists(takes)
        usual = takes[int((gists @ gists.sum(axis=0)).argmax())]
        farthest = min(takes, key=lambda take: self.likeness(take, usual))
        apart = [take for take in takes if self.likeness(take, farthest) > self.likeness(take, usual)]
        rest = [take for take in takes if take not in apart]
        if min(len(apart), len(rest)) < 2 or not all(self._unlike(take, rest) for take in apart):
            return [list(takes)]
        return [*self.ways(rest), *self.ways(apart)]

    def _blamed(self, denial: int, group: Sequence[int], aside: Collection[int]) -> set[int]:
        """The takes that side with a sound that was marked wrong, and against the rest of their word."""
        likeness = {take: self.likeness(take, denial) for take in group}
        if len(group) == 1:  # the later word on that sound stands
            return {take for take in group if take < denial and likeness[take] > ALIKE}
        middle = (max(likeness.values()) + min(likeness.values())) / 2
        rest = [take for take in group if likeness[take] <= middle and take not in aside]
        return {
            take
            for take in group
            if rest and likeness[take] > middle and self._fault(take, rest)
            if likeness[take] > max(self.likeness(take, other) for other in rest)
        }
