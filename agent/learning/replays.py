"""An utterance as it might have sounded in another voice, room or microphone. All of it is synthetic and seeded."""

import numpy as np
import soxr
from scipy import fft

from acorns.agent.hearing.endpoints import SILENCE_DB, WINDOW, frames_of, levels_db
from acorns.protocols.speech import RATE, Floats


def _peak_db(audio: Floats) -> float:
    return float(levels_db(frames_of(audio, WINDOW, WINDOW)).max(initial=SILENCE_DB))


def colour(size: int, spread_db: float, random: np.random.Generator) -> Floats:
    """A smooth random gain for each bin of a `size`-point transform."""
    knots = np.array([0, 150, 400, 800, 1500, 2500, 4000, 6000, 8000])
    gains = 10 ** (random.normal(0, spread_db, len(knots)) / 20)
    return np.asarray(np.interp(fft.rfftfreq(size, 1 / RATE), knots, gains), np.float32)


def noise(length: int, random: np.random.Generator) -> Floats:
    """A steady coloured noise that swells, half the time with clatter on top."""
    size = fft.next_fast_len(length, real=True)
    tilt = (1 + fft.rfftfreq(size, 1 / RATE) / 200) ** -random.uniform(0, 1.2)
    white = fft.rfft(random.standard_normal(size, np.float32))
    sound = fft.irfft(white * colour(size, 5, random) * tilt.astype(np.float32), size)[:length]
    swell = 10 ** (random.normal(0, random.uniform(0, 4), length // 2400 + 2) / 20)
    sound *= np.interp(np.arange(length) / 2400, np.arange(len(swell)), swell) / sound.std()
    if random.random() < 0.5:
        for start in random.integers(0, length, random.poisson(2 * length / RATE)):
            time = np.arange(min(4000, length - start)) / RATE
            ring = np.sin(2 * np.pi * random.uniform(400, 6000, (3, 1)) * time).sum(axis=0)
            knock = (ring + random.normal(0, 1, len(time))) * np.exp(-time / random.uniform(0.005, 0.06))
            sound[start : start + len(time)] += random.uniform(0.5, 3) * knock
    return np.asarray(sound, np.float32)


def room(random: np.random.Generator, echo_db: float) -> Floats:
    """The impulse response of a room: the direct sound, and a decaying tail that is this much louder."""
    decay = random.uniform(0.2, 1.0)  # seconds to fall 60 dB
    time = np.arange(int(0.7 * decay * RATE)) / RATE
    response = random.standard_normal(len(time)) * 10 ** (-3 * time / decay) * (time > 0.004)
    response *= 10 ** (echo_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(response, np.float32)


def _faded(sound: Floats) -> Floats:
    steps = np.arange(len(sound))
    return np.asarray(sound * np.minimum(1, np.minimum(steps, steps[::-1]) / 160), np.float32)


def _under(heard: Floats, sound: Floats, db: float) -> Floats:
    """`sound` with its peak this far under that of `heard`."""
    return np.asarray(sound * 10 ** ((_peak_db(heard) - db - _peak_db(sound)) / 20), np.float32)


def between_pauses(word: Floats, hop: int, random: np.random.Generator) -> tuple[Floats, int]:
    """A stretch of speech as if it were said on its own, and the frames of `hop` samples that come before it."""
    lead, trail = round(0.17 * RATE / hop), round(0.3 * RATE / hop)
    sound = np.pad(_faded(word), (lead * hop, trail * hop))
    return (sound + random.normal(0, 0.004 * word.std(), len(sound))).astype(np.float32), lead


def replay(audio: Floats, speed: float, noise_db: float, random: np.random.Generator) -> Floats:
    """`audio` played `speed` times as fast through a random channel, with noise `noise_db` under its peak."""
    audio = soxr.resample(audio, RATE * speed, RATE, "LQ") if speed != 1 else audio
    size = fft.next_fast_len(len(audio) + RATE, real=True)
    channel = colour(size, 4, random).astype(np.complex64)
    if random.random() < 0.35:
        channel *= fft.rfft(room(random, random.uniform(-10, 4)), size)
    if random.random() < 0.15:
        frequency = fft.rfftfreq(size, 1 / RATE)
        channel *= (frequency < 3700) * np.minimum(1, frequency / 300) ** 2
    heard = fft.irfft(fft.rfft(audio, size) * channel, size)[: len(audio)]
    return np.asarray(heard + _under(heard, noise(len(heard), random), noise_db), np.float32)
