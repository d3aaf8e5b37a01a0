"""The audio of the tasks: copies at 16 kHz whose names tell nothing, and mixtures."""

import hashlib
from dataclasses import replace

import numpy as np
from sources import Clip

from acorns.protocols.audio import read_audio, write_audio
from acorns.protocols.speech import RATE

FRAME = RATE // 50
TALK_SECONDS = 300  # in one file


def samples_of(path):
    return read_audio(path, 3600)


def _powers(samples):
    return np.square(samples[: len(samples) // FRAME * FRAME]).reshape(-1, FRAME).mean(axis=1)


def _spoken(samples):
    """From the first frame within 30 dB of the loudest to the last."""
    powers = _powers(samples)
    loud = np.flatnonzero(powers >= powers.max() / 1000)
    return samples[loud[0] * FRAME : (loud[-1] + 1) * FRAME]


class Studio:
    """Writes recordings into a folder."""

    def __init__(self, folder):
        self.folder = folder

    def _save(self, samples, place=""):
        samples = (samples / max(1.0, np.abs(samples).max())).astype(np.float32)
        path = self.folder / place / f"{hashlib.sha256(samples).hexdigest()[:16]}.wav"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_audio(part := path.with_suffix(".part"), [samples], codec="pcm_s16le")
            part.replace(path)
        return path

    def copy(self, clip):
        return clip if self.folder in clip.path.parents else replace(clip, path=self._save(samples_of(clip.path)))

    def over(self, clip, background, down_db, random):
        """A background that began two seconds before. Its loudest frame lies this far under the clip's."""
        samples = np.pad(samples_of(clip.path), (2 * RATE, RATE))
        other = background.take(random.randrange(len(background)) + np.arange(len(samples)), mode="wrap")
        gain = np.sqrt(_powers(samples).max() / (_powers(other).max() + 1e-12)) * 10 ** (-down_db / 20)
        return replace(clip, path=self._save(samples + gain * other))

    def through(self, clip, response):
        samples = samples_of(clip.path)
        size = len(samples) + RATE
        far = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response[:RATE], size))
        return replace(clip, path=self._save(far * np.abs(samples).max() / np.abs(far).max()))

    def joined(self, clips):
        """With a tenth of a second between them."""
        words = np.concatenate([np.pad(_spoken(samples_of(clip.path)), RATE // 20) for clip in clips])
        return Clip(self._save(np.pad(words, RATE // 2)), tuple(tag for clip in clips for tag in clip.tags))

    def talk(self, sentences, hours):
        """Long recordings of these sentences, each with its seconds."""
        left, sentences = hours * 3600 * RATE, iter(sentences)
        while left > 0:
            parts = []
            while sum(map(len, parts)) < min(left, TALK_SECONDS * RATE) and (sentence := next(sentences, None)):
                parts.append(samples_of(sentence.path))
            if not parts:
                return
            left -= len(samples := np.concatenate(parts))
            yield self._save(samples, "talk"), len(samples) / RATE
