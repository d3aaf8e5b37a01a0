"""What the page and `recognize --plot` draw, as shades from 0 to 255 with a row for each moment."""

import numpy as np
from numpy.typing import NDArray

from acorns.agent.hearing.bands import BANDS, band_powers
from acorns.agent.hearing.endpoints import HOP, WINDOW
from acorns.agent.parts.preset import Preset
from acorns.protocols.speech import Activations, Floats, Labels

type Shades = NDArray[np.uint8]

QUIET_DB, LOUD_DB = -42.0, 22.0  # of a mel band
SHOWN_STREAMS = 8
SHOWN_TAGS = 24  # of one block of activations, so that a picture costs the same for any vocabulary
FAINTEST = 6


def _shades(shares: NDArray[np.floating]) -> Shades:
    return np.asarray(np.rint(255 * np.clip(shares, 0, 1)), np.uint8)


class Spectrogram:
    """A row of mel bands for every HOP samples of a stream, however it is chunked."""

    def __init__(self) -> None:
        self._rest = np.zeros(0, np.float32)
        self._next = 0

    def push(self, sample: int, samples: Floats) -> tuple[int, Shades]:
        """Takes the block that starts at this sample. Returns the new rows, after the stream's index for the first."""
        audio = np.concatenate([self._rest, samples]) if sample == self._next else samples
        self._next = sample + len(samples)
        first = (self._next - len(audio) + WINDOW // 2) // HOP
        if len(audio) < WINDOW:
            self._rest = audio
            return first, np.zeros((0, BANDS), np.uint8)
        decibels = 10 * np.log10(band_powers(audio))
        self._rest = audio[len(decibels) * HOP :]
        return first, _shades((decibels - QUIET_DB) / (LOUD_DB - QUIET_DB))


def shown_labels(labels: Labels) -> Shades:
    return labels.values[:, :SHOWN_STREAMS]


class Shading:
    """Shades one stream's Association Response Table."""

    def __init__(self, preset: Preset) -> None:
        self.preset = preset
        self._peak = 1e-9

    def push(self, table: Activations) -> dict[str, Shades]:
        """The most active columns."""
        if not table.values.size or table.values.shape[1:] != (len(table.tags),):
            return {}
        strongest = np.argsort(-table.values.max(axis=0), kind="stable")[:SHOWN_TAGS]
        values = table.values[:, strongest]
        # Each learner has a scale of its own, so what shows is a word's lead, against the greatest of late.
        lead = values - table.values.mean(axis=1, keepdims=True) * (len(table.tags) > 1)
        self._peak = max(float(lead.max()), self._peak * 0.5 ** (len(lead) * table.frame_seconds / 20), 1e-9)
        shades = _shades(lead / self._peak)
        return {table.tags[n]: row for n, row in zip(strongest, shades.T, strict=True) if row.max() >= FAINTEST}
