"""Speech as a microphone in a home would hear it: through a room, over talk, music, beeps and noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import soxr
from scipy import fft

from acorns.agent.hearing.shape import HOP
from acorns.agent.learning.replays import colour
from acorns.protocols.speech import RATE, Floats
from training.material import Clip, Material

Random = np.random.Generator
BANK, BANKED = 150, 8 * RATE  # sounds of each kind that are made at a time, and the samples in each


class Microphone(NamedTuple):
    seed: int
    sitting: bool  # nothing has changed since the lesson: neither the room, nor its noise, nor the seat
    far: bool = False  # it hears the room, as a laptop's or a robot's does


def faster(audio: Floats, speed: float) -> Floats:
    """Also higher, and from a smaller mouth."""
    return np.asarray(soxr.resample(audio, RATE * speed, RATE, "LQ"), np.float32)


def faded(sound: Floats) -> Floats:
    steps = np.arange(len(sound), dtype=np.float32)
    return np.asarray(sound * np.minimum(1, np.minimum(steps, steps[::-1]) / 80), np.float32)


def _loudest(audio: Floats) -> float:
    return float(np.sqrt(np.square(audio[: len(audio) // HOP * HOP]).reshape(-1, HOP).mean(axis=1).max()) + 1e-7)


def _noise(random: Random) -> Floats:
    """A steady coloured noise that swells, half the time with clatter on top."""
    tilt = (1 + fft.rfftfreq(BANKED, 1 / RATE) / 200) ** -random.uniform(0, 1.3)
    sound = fft.irfft(fft.rfft(random.standard_normal(BANKED)) * colour(BANKED, 5, random) * tilt)
    swell = 10 ** (random.normal(0, random.uniform(0, 3), BANKED // 2400 + 2) / 20)
    sound *= np.interp(np.arange(BANKED) / 2400, np.arange(len(swell)), swell) / sound.std()
    for start in random.integers(0, BANKED - 4000, random.choice([0, 16])):
        time = np.arange(4000) / RATE
        ring = np.sin(2 * np.pi * random.uniform(400, 6000, (3, 1)) * time).sum(axis=0)
        knock = (ring + random.normal(0, 1, len(time))) * np.exp(-time / random.uniform(0.005, 0.06))
        sound[start : start + len(time)] += random.uniform(0.5, 3) * knock
    return np.asarray(sound, np.float32)


def _beeps(random: Random) -> Floats:
    """Timers, telephones, sirens and jingles."""
    time, period = np.arange(BANKED) / RATE, random.uniform(0.1, 0.7)
    notes = np.exp(random.uniform(np.log(300), np.log(4500)) + random.normal(0, 0.3, random.choice([1, 1, 2, 7])))
    pitch = notes[(time / period).astype(int) % len(notes)]
    pitch *= 1 + random.choice([0, 0, 0.15]) * np.sin(time * random.uniform(3, 60))
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    tone = sum(random.random() ** (2 * n - 2) * (n * pitch < 7800) * np.sin(n * phase) for n in range(1, 6))
    on = (time % period < random.uniform(0.3, 1) * period) & (time / period % random.integers(4, 9) < 4)
    return np.asarray(tone * on * np.exp(-(time % period) * random.choice([0, 0, 8])), np.float32)


def _room(random: Random) -> Floats:
    """The direct sound, some early echoes, and a tail whose high notes die sooner."""
    decay = np.exp(random.uniform(np.log(0.15), np.log(1.3)))  # seconds to fall 60 dB
    time = np.arange(int(0.6 * decay * RATE)) / RATE
    white = random.standard_normal(len(time))
    low = np.convolve(white, np.hanning(9) / 4, "same")
    tail = low * 10 ** (-3 * time / decay) + (white - low) * 10 ** (-3 * time / decay / random.uniform(0.4, 1))
    tail[random.integers(30, 700, 8)] += random.normal(0, random.uniform(0, 8), 8)
    tail *= (time > 0.002) * 10 ** (random.uniform(-10, 12) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return np.asarray(tail, np.float32)


class Home:
    """Draws conditions at random. Its sounds come from the part of the material that is `held_out`, or the rest."""

    def __init__(self, material: Material, held_out: bool, random: Random) -> None:
        self._material, self.random = material, random
        rooms = [material.audio(clip) for clip in material.of("room")]
        self._rooms = [room[np.abs(room).argmax() :][: RATE * 3 // 4] for room in rooms]
        talk, music, sounds = (material.of(kind, held_out) for kind in ("sentence", "music", "sound"))
        self._makers: dict[str, Callable[[], Floats]] = {
            "talk": lambda: self.channel(self._run_of(talk, 0.15), 0.7),
            "music": lambda: self.channel(self._run_of(music, 0.3), 0.5),
            "sounds": lambda: self.channel(self._run_of(sounds, 0.3), 0.3),
            "beeps": lambda: self.channel(_beeps(random), 0.3),
            "noise": lambda: _noise(random),
        }
        self._bank: dict[tuple[str, int], Floats] = {}

    def _run_of(self, clips: list[Clip], spread: float) -> Floats:
        pieces: list[Floats] = []
        while sum(map(len, pieces)) < BANKED:
            clip = clips[self.random.integers(len(clips))]
            start = int(self.random.integers(max(1, clip.length - BANKED)))
            speed = np.exp(self.random.uniform(-spread, spread))
            pieces.append(faded(faster(self._material.audio(clip, start, start + BANKED), speed)))
        return np.concatenate(pieces)[:BANKED]

    def sound(self, kind: str, length: int) -> Floats:
        """With its loudest frame at full scale. Making a sound is slow, so each is used about ten times."""
        key = kind, int(self.random.integers(BANK))
        if key not in self._bank or self.random.random() < 0.1:
            self._bank[key] = self._makers[kind]()
        start = self.random.integers(max(1, BANKED - length))
        sound = np.resize(self._bank[key][start : start + length], length)
        return sound / np.float32(_loudest(sound))

    def _conditions(self, microphone: Microphone | None, which: int) -> Random:
        return np.random.default_rng([microphone.seed, which]) if microphone and microphone.sitting else self.random

    def channel(self, audio: Floats, echoing: float, microphone: Microphone | None = None) -> Floats:
        """Through a microphone, by default any, and with the chance `echoing` through some room."""
        random, room = self._conditions(microphone, 1), np.ones(1, np.float32)
        if random.random() < echoing or (microphone and microphone.far):
            room = self._rooms[random.integers(len(self._rooms))] if random.random() < 0.1 else _room(random)
        size = fft.next_fast_len(len(audio) + len(room), real=True)
        spectrum, random = fft.rfft(audio, size), self.random
        if microphone:
            spectrum *= colour(size, random.uniform(0, 1 if microphone.sitting else 3), random)  # the head moves
            random = np.random.default_rng(microphone.seed)
        spectrum *= colour(size, random.uniform(1, 5), random)
        if len(room) > 1:
            spectrum *= fft.rfft(room, size)
        if random.random() < 0.15:
            frequency = fft.rfftfreq(size, 1 / RATE)
            spectrum *= (frequency < random.uniform(3400, 4200)) * np.minimum(1, frequency / random.uniform(50, 300))
        return np.asarray(fft.irfft(spectrum, size)[: len(audio)], np.float32)

    def over_talk(self, speech: Floats, microphone: Microphone | None) -> Floats:
        """With a television on, which the voice is well above."""
        speech, under_db = self.channel(speech, 0.1, microphone), self.random.uniform(7, 15)
        talk = self.sound("talk", len(speech)) * np.float32(10 ** (-under_db / 20))
        return np.asarray(0.1 * (speech / _loudest(speech) + talk), np.float32)

    def heard(self, speech: Floats, harsh: bool, microphone: Microphone | None = None) -> tuple[Floats, bool]:
        """The speech in a quiet or a `harsh` home, and whether someone else is talking there."""
        random, speech = self.random, self.channel(speech, 0.45 if harsh else 0.05, microphone)
        steady = self._conditions(microphone, 2)
        under_db = {"noise": steady.uniform(20, 60)}
        if harsh:
            chances = {"talk": 0.42, "music": 0.2, "sounds": 0.2, "beeps": 0.1, "noise": 0.25}
            least = {"talk": 6, "music": 4, "sounds": 1, "beeps": -4, "noise": 5}
            under_db |= {k: least[k] + random.uniform(0, 15) for k, p in chances.items() if random.random() < p}
        mixed = speech / np.float32(_loudest(speech))
        for kind, db in under_db.items():
            mixed += self.sound(kind, len(speech)) * np.float32(10 ** (-db / 20))
        limit = np.abs(mixed).max() * (steady.uniform(0.15, 0.6) if steady.random() < 0.06 else 1)
        return np.asarray(0.1 * mixed.clip(-limit, limit), np.float32), "talk" in under_db
