"""Words to make lessons of, each with its takes in each voice."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acorns.agent.hearing.shape import HOP
from acorns.protocols.speech import RATE, Floats
from training.material import Clip, Material
from training.rooms import Random, faded
from training.teacher import is_speech


@dataclass
class Bank:
    name: str
    words: dict[str, dict[str, list[Floats]]]  # text, voice, take

    @classmethod
    def of(cls, name: str, takes: Iterable[tuple[str, str, Floats]], fewest: int = 1) -> Bank:
        words: dict[str, dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
        for text, voice, audio in takes:
            if 0.16 * RATE < len(audio) < 1.3 * RATE:
                words[text][voice].append(faded(audio) / audio.std())
        return cls(name, {text: dict(own) for text, own in words.items() if sum(map(len, own.values())) >= fewest})

    def voices(self, text: str) -> list[str]:
        return list(self.words[text])

    def length(self, text: str) -> float:
        return float(np.median([len(take) for takes in self.words[text].values() for take in takes])) / RATE

    def say(self, text: str, voice: str | None, speed: float, random: Random) -> Floats:
        """The voice's next take, or anyone's. A take that must serve again wavers in pace and pitch."""
        voices = self.words[text]
        if voice not in voices:  # in turn, so that what is tested was not taught
            voice = next(iter(voices))
            voices[voice] = voices.pop(voice)
        voices[voice].append(take := voices[voice].pop(0))
        waver = random.normal(0, 0.07 if len(voices[voice]) == 1 else 0.02, 5)
        at = np.cumsum(speed * np.exp(np.interp(np.arange(2 * len(take)), np.linspace(0, len(take), 5), waver)))
        return np.asarray(np.interp(at[at < len(take) - 1], np.arange(len(take)), take), np.float32)


def _lone(material: Material, clips: Iterable[Clip]) -> Iterable[tuple[str, str, Floats]]:
    for clip in clips:
        audio = material.audio(clip)
        if len(said := np.flatnonzero(is_speech(clip, audio))):
            yield clip.text, clip.speaker, audio[max(0, said[0] - 1) * HOP : (said[-1] + 2) * HOP]


def _cut(material: Material, clips: Iterable[Clip]) -> Iterable[tuple[str, str, Floats]]:
    for clip in clips:
        for text, start, end in clip.words:
            if len(text) > 2:
                yield text, clip.speaker, material.audio(clip, int(start * RATE), int(end * RATE))


@dataclass
class Banks:
    strangers: Bank  # words cut from the sentences of people whom the ear never heard
    readers: list[Bank]  # and from those of one person each
    spoken: list[Bank]  # words said alone, once, by one person each, in many languages
    tones: list[Bank]  # Mandarin syllables, real and synthetic
    synthetic: Bank

    @classmethod
    def load(cls, work: Path) -> Banks:
        real, synthetic, voices = Material(work), Material(work / "synthetic"), defaultdict(list)
        for clip in real.clips:
            voices[clip.speaker].append(clip)
        readers = [clips for clips in voices.values() if sum(len(clip.words) for clip in clips) > 800]
        lone = [clips for voice, clips in voices.items() if voice.startswith(("ktuberling", "tuxpaint"))]
        spoken = [Bank.of("spoken", _lone(real, clips)) for clips in lone if len(clips) > 65]
        toned, tones = Material(work / "toned"), [clip for clip in real.clips if clip.speaker.startswith("tones")]
        return cls(
            Bank.of("strangers", _cut(real, real.of("sentence", held_out=True)), fewest=7),
            [Bank.of("reader", _cut(real, clips), fewest=4) for clips in readers],
            [bank for bank in spoken if len(bank.words) > 60],
            [Bank.of("tones", _lone(real, tones), fewest=2), Bank.of("tones", _lone(toned, toned.clips))],
            Bank.of("synthetic", _lone(synthetic, synthetic.clips)),
        )
