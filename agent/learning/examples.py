"""Episodes as the learner keeps them: their frames, in 8 bits, and the tags that it believes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acorns.agent.parts.episode import Episode
from acorns.agent.parts.frames import TIMBRE, Frames, Layout, unit
from acorns.protocols.speech import NOTHING, Floats

STEPS = np.array([1, 2, 127, 25, 250], np.float32)  # for each unit of level, pitch, speech, timbre and sounds
FEWEST = 3  # frames: if fewer are speech, the likeliest stand in, so that every tag gets a concept
FAINT_DB = 45  # under the peak. A causal ear takes a hiss before the word for speech, as it has heard no peak yet


@cache
def _steps(layout: Layout) -> Floats:
    return np.repeat(STEPS, [1, 1, 1, TIMBRE, layout.sounds])


@dataclass(frozen=True, eq=False)
class Taught:
    id: int
    codes: NDArray[np.int8]
    layout: Layout
    tags: frozenset[str]
    wrong: frozenset[str] = frozenset()  # tags that it was said not to be; NOTHING stands for all but its own
    seen: bool = False  # its tags are things in view, and most of them may not have been named

    @classmethod
    def of(cls, episode: Episode, frames: Frames) -> Taught:
        codes = np.rint(frames.rows * _steps(frames.layout)).clip(-127, 127).astype(np.int8)
        complete = NOTHING in episode.tags or (episode.kind == "correct" and bool(episode.tags))
        wrong = episode.wrong | {NOTHING} if complete else episode.wrong
        return cls(
            episode.id, codes, frames.layout, frozenset(episode.tags) - {NOTHING}, wrong, episode.kind == "scene"
        )

    @property
    def frames(self) -> Frames:
        return self.layout.read(self.codes / _steps(self.layout))

    @cached_property
    def spoken(self) -> NDArray[np.int64]:
        """The numbers of its frames of speech. Sayings are counted in these."""
        frames = self.frames
        speech = frames.speech * (frames.levels_db > frames.levels_db.max() - FAINT_DB)
        return np.flatnonzero(speech >= min(0.5, np.sort(speech)[-FEWEST:][0]))

    @property
    def sounds(self) -> Floats:
        """Of its speech."""
        return unit(self.codes[self.spoken, -self.layout.sounds :].astype(np.float32))

    def said(self, start: int, end: int) -> Frames:
        """A stretch of its speech."""
        return self.layout.read(self.codes[self.spoken[start:end]] / _steps(self.layout))

    def denies(self, tag: str) -> bool:
        return tag not in self.tags and not self.wrong.isdisjoint({tag, NOTHING})


def to_arrays(examples: Iterable[Taught], layout: Layout) -> dict[str, NDArray[Any]]:
    examples = list(examples)
    return {
        "episodes": np.array([(e.id, len(e.codes)) for e in examples], np.int64),
        "codes": np.concatenate([np.zeros((0, layout.columns), np.int8), *(e.codes for e in examples)]),
        "told": np.array([[" ".join(sorted(tags)) for tags in (e.tags, e.wrong)] for e in examples], str),
    }


def from_arrays(arrays: Mapping[str, NDArray[Any]], layout: Layout) -> Iterator[Taught]:
    codes = arrays["codes"]
    for (number, length), told in zip(arrays["episodes"].tolist(), arrays["told"].tolist(), strict=True):
        own, codes = codes[:length], codes[length:]
        yield Taught(number, own, layout, frozenset(told[0].split()), frozenset(told[1].split()))
