"""The source texts' front-ends: MFCC, MMFCC, SA-MMFCC and a plain filter bank, by the frame or by the segment."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing import pitch, segments
from acorns.agent.hearing.bands import power_spectra
from acorns.agent.hearing.ears import Analysis
from acorns.agent.hearing.endpoints import WINDOW, frames_of
from acorns.agent.hearing.mfcc import StaticMfcc
from acorns.agent.hearing.segments import shifted
from acorns.agent.parts.frames import Layout
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.recipe import FRONTENDS, Recipe
from acorns.protocols.speech import RATE, Floats

VERSION = 1  # raised whenever the frames change
HOP, BLOCK, CEPSTRA = 160, 10, 13
FLOOR = 0.01  # added to every band's power, 40 dB under that of a band at the recent peak level
PRIOR_FRAMES, MEMORY_FRAMES = 100, 400  # of the running normalisation
# The mean and the deviation of the first coefficients in background talk. Later ones are like the last.
_TYPICAL = {
    "mfcc": ((-0.2, 0.25, -0.05, 0.1, -0.1, 0), (0.64, 0.42, 0.22, 0.2, 0.16, 0.14)),
    "mmfcc": ((-0.25, 0.4, -0.1, 0.15, -0.1, 0), (1.13, 0.71, 0.39, 0.35, 0.3, 0.26)),
    "adapted": ((0, 0.03, 0, 0, 0, 0), (1, 0.09, 0.06, 0.05, 0.045, 0.04)),
}


@cache
def _bank(bands: int, warp: float) -> Floats:
    """Triangles of unit area, evenly spaced in log(1 + f / warp), with pre-emphasis folded in."""
    edges = (np.geomspace(warp + 80, warp + 7600, bands + 2) - warp).tolist()
    frequency = np.fft.rfftfreq(WINDOW, 1 / RATE)
    bank = np.column_stack([np.interp(frequency, edges[n : n + 3], [0, 1, 0]) for n in range(bands)])
    emphasis = 1 + 0.97**2 - 2 * 0.97 * np.cos(2 * np.pi * frequency / RATE)
    return np.asarray(bank / bank.sum(axis=0) * emphasis[:, None], np.float32)


@cache
def _cosines(bands: int) -> Floats:
    return (np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(CEPSTRA))) / bands).astype(np.float32)


def compressed(powers: Floats) -> Floats:
    """MMFCC's compression, log10(0.1 z + 0.9 z²), with the plain logarithm for the lowest two filters."""
    return np.asarray(np.log10(np.hstack([powers[:, :2], 0.1 * powers[:, 2:] + 0.9 * np.square(powers[:, 2:])])))


class AdaptationLoops:
    """Five stages that each divide a band by its own smoothed output: onsets pass, steady sound is compressed."""

    KEPT = np.exp(-10 / np.array([5, 50, 129, 253, 500]))  # of the state in a frame, from time constants in ms
    SMOOTHING = np.exp(-2 * np.pi * 4 / 100)  # modulations above 4 Hz are then filtered out

    def __init__(self, bands: int) -> None:
        self._states = np.repeat(np.sqrt(FLOOR) ** 0.5 ** np.arange(1, 6)[:, None], bands, axis=1)
        self._smooth = self._states[-1].copy()

    def push(self, powers: Floats) -> Floats:
        rows = []
        for band in np.sqrt(powers):
            for state, kept in zip(self._states, self.KEPT, strict=True):
                band = np.minimum(band / state, 10 * state)  # limits the overshoot at an onset
                state += (1 - kept) * (band - state)
            self._smooth = self._smooth + (1 - self.SMOOTHING) * (band - self._smooth)
            rows.append(self._smooth)
        return np.array(rows, np.float32)


def _typical(kind: str) -> NDArray[np.float64]:
    return np.pad(np.array(_TYPICAL[kind]), ((0, 0), (0, CEPSTRA - 6)), "edge")


def _slope(frames: Floats) -> Floats:
    return (2 * (shifted(frames, 2) - shifted(frames, -2)) + shifted(frames, 1) - shifted(frames, -1)) / 4


class Acoustics(Analysis):
    """The streams of a recipe, every `step` times 10 ms. Every value has a deviation of about 1.

    The gain follows the recent peak, because MMFCC depends on the level. `stacked` adds the frames 40 ms to each side.
    """

    def __init__(self, recipe: Recipe, step: int = 1, stacked: bool = False) -> None:
        self.hop, self.block, self.opening = step * HOP, BLOCK // step, 3 * BLOCK // step
        self.window, self.size = WINDOW + self.hop - HOP, recipe.layout.values * (3 if stacked else 1)
        super().__init__()
        self._recipe, self._step, self._stacked = recipe, step, stacked
        self._statics = FRONTENDS[recipe.frontend][0]
        self._loops = AdaptationLoops(26) if recipe.frontend == "sa-mmfcc" else None
        if recipe.frontend.startswith("bands"):
            typical = np.linspace([0.45, 1], [-0.7, 1], self._statics).T
        else:
            typical = _typical(recipe.frontend.removeprefix("sa-"))
            typical = np.hstack([typical, _typical("adapted")[:, 1:]]) if self._loops else typical
        self._mean, self._variance, self._seen = typical[0], typical[1] ** 2, PRIOR_FRAMES
        self._peak_db = -200.0
        wide = max((recipe.frames != "fixed") * segments.CONTEXT, recipe.attention * pitch.SPAN)
        self._context = 4 + wide + 4 * stacked
        self._context += self._context % 2
        self._recent: Floats | None = None

    @property
    def layout(self) -> Layout:
        return Layout(self.size) if self._stacked else self._recipe.layout

    def _spectrum(self, frames: Floats) -> Floats:
        power = power_spectra(frames) * 10 ** (-self._peak_db / 10)
        if self._recipe.frontend.startswith("bands"):
            return np.asarray(np.log10(power @ _bank(self._statics, 700) + FLOOR))
        if self._recipe.frontend == "mfcc":
            return np.asarray(np.log10(power @ _bank(26, 700) + FLOOR) @ _cosines(26))
        bands: Floats = np.asarray(power @ _bank(26, 900) + FLOOR)
        cepstra = compressed(bands) @ _cosines(26)
        return np.hstack([cepstra, self._loops.push(bands) @ _cosines(26)[:, 1:]]) if self._loops else cepstra

    def _normalised(self, values: Floats, loud: NDArray[np.bool_]) -> Floats:
        if self._recipe.normalise and loud.any():
            self._seen = min(self._seen + int(loud.sum()), MEMORY_FRAMES)
            share = loud / self._seen
            self._mean = self._mean + share @ (values - self._mean)
            self._variance = self._variance + share @ (np.square(values - self._mean) - self._variance)
        return np.asarray((values - self._mean) / np.sqrt(self._variance + 1e-6), np.float32)

    def _described(self, recent: Floats) -> Floats:
        """The streams of frames whose last column is their pitch."""
        statics, adapted = recent[:, : self._statics], recent[:, self._statics : -1]
        streams = [statics, _slope(statics)]
        if self._statics == CEPSTRA:
            streams += [_slope(streams[1]) * 0.75, adapted]
        values = np.hstack(streams)
        if self._recipe.frames != "fixed":
            by_segment = segments.held(values, self._statics)
            values = np.hstack([values, by_segment]) if self._recipe.frames == "both" else by_segment
        if self._recipe.attention:
            values = np.column_stack([values, pitch.attention(recent[:, -1])])
        return np.hstack([shifted(values, -4), values, shifted(values, 4)]) if self._stacked else values

    def step(self, audio: Floats, levels: Floats) -> Floats:
        starts, length = range(0, len(levels), self.block), (self.block - 1) * self.hop + self.window
        # The gain of the first block comes from the whole opening.
        blocks = [(audio[at * self.hop :][:length], levels[at : at + self.block] if at else levels) for at in starts]
        return np.concatenate([self._block(*block) for block in blocks])

    def _block(self, audio: Floats, levels: Floats) -> Floats:
        frames, context = frames_of(audio, WINDOW, HOP), self._context
        self._peak_db = max(float(levels.max()), self._peak_db - 0.5)
        loud = np.repeat(levels[: self.block] > self._peak_db - 25, self._step)
        tones = pitch.semitones(frames) if self._recipe.attention else np.zeros(BLOCK, np.float32)
        new = np.column_stack([self._normalised(self._spectrum(frames), loud), tones])
        recent = np.concatenate([new[[0] * context] if self._recent is None else self._recent, new])
        self._recent = recent[-2 * context :]
        final = self._described(recent)[context : max(context, len(recent) - context)]
        return np.asarray(final.reshape(-1, self._step, self.size).mean(axis=1), np.float32)


@dataclass(frozen=True)
class RecipeFrontend:
    """The front-end that a recipe names. Presets that differ only in other settings share its cached features."""

    recipe: Recipe
    step: int  # of 10 ms, from frame to frame

    @property
    def key(self) -> str:
        recipe = self.recipe
        return f"{recipe.frontend}-{self.step}-{recipe.normalise}-{recipe.frames}-{recipe.attention}-{VERSION}"

    @property
    def frame_samples(self) -> int:
        return self.step * HOP

    @property
    def layout(self) -> Layout:
        return self.recipe.layout

    def ears(self) -> Ears:
        return Ears(StaticMfcc if self.recipe.frontend == "static" else partial(Acoustics, self.recipe, self.step))
