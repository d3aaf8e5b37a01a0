"""The learner in your own process: arrays in, words out, with no bus and nothing on the disk."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from acorns.agent.dialogue.responder import Responder
from acorns.agent.hearing.endpoints import find_speech
from acorns.agent.hearing.frontend import speech_features
from acorns.agent.learning.features import MemoryCache
from acorns.agent.learning.sleep import sleep
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.model import Model
from acorns.agent.pipeline import Pipeline, recognize
from acorns.agent.presets import PRESETS
from acorns.protocols.channels import Downmix
from acorns.protocols.messages import Response, Settings, check_samples, require, with_wake_words
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS, NOTHING, RATE, Floats, Word
from acorns.protocols.tags import clean_meaning

LOWEST_RATE, HIGHEST_RATE = 4000, 384_000


class Converter:
    """Turns the blocks of one stream into mono floats at RATE."""

    def __init__(self, rate: int) -> None:
        require(LOWEST_RATE <= rate <= HIGHEST_RATE, f"the rate must be from {LOWEST_RATE} to {HIGHEST_RATE} Hz")
        self._downmix = Downmix()
        self._resampler = soxr.ResampleStream(rate, RATE, 1) if rate != RATE else None

    def push(self, block: NDArray[Any], last: bool = False) -> Floats:
        """Takes floats from -1 to 1, or 16- or 32-bit integers; with several channels, a row for each sample."""
        block = np.asarray(block)
        require(block.dtype.kind == "f" or block.dtype in ("<i2", "<i4"), "samples must be floats, int16 or int32")
        shaped = block.ndim == 1 or (block.ndim == 2 and 0 < block.shape[1] <= 32)
        require(shaped, "audio must have the shape (samples,) or (samples, channels)")
        samples = block.astype(np.float32) / (np.iinfo(block.dtype).max + 1.0 if block.dtype.kind == "i" else 1.0)
        samples = self._downmix(samples) if samples.ndim == 2 else samples
        check_samples(samples, np.inf)
        return np.asarray(self._resampler.resample_chunk(samples, last) if self._resampler else samples, np.float32)


class Pupil:
    """Learns words from tagged recordings, with the same objects as the live agent. Use it from one thread."""

    def __init__(self, preset: str = "default") -> None:
        require(preset in PRESETS, f"there is no preset {preset!r}; there are {', '.join(PRESETS)}")
        self.model, self._ears = Model.blank(PRESETS[preset]), PRESETS[preset].ears()
        self._episodes: list[Episode] = []
        self._cache = MemoryCache()
        # On work this small a pool of BLAS threads only spins, and on a busy machine they wait for each other.
        self._one_thread = partial(ThreadpoolController().limit, limits=1, user_api="blas")

    def teach(self, audio: NDArray[Any], *tags: str, rate: int = RATE) -> None:
        """This utterance means these tags. They can be recognised at once, and better after `sleep`."""
        meaning, samples = clean_meaning(tags), Converter(rate).push(audio, last=True)
        require(meaning, "give at least one tag")
        check_samples(samples, MAX_UTTERANCE_SECONDS)
        require(len(samples) and (meaning == [NOTHING] or find_speech(samples)), "there is no speech in the audio")
        episode = Episode(len(self._episodes) + 1, lambda: samples, dict.fromkeys(meaning, 1.0))
        with self._one_thread():
            self.model.learn(episode, speech_features(self._ears, samples))
        self._episodes.append(episode)

    def sleep(self) -> None:
        """Refits on all that has been taught."""
        with self._one_thread():
            self.model, _ = sleep(self.model.preset, self._episodes, previous=self.model, cache=self._cache)

    def recognize(self, audio: NDArray[Any], rate: int = RATE) -> list[Word]:
        """The committed words, in order."""
        with self._one_thread():
            return recognize(self.model, self._ears, [Converter(rate).push(audio, last=True)]).words

    def listen(self, blocks: Iterable[NDArray[Any]], rate: int = RATE) -> Iterator[Word]:
        """Each word of a stream as it is added, and then revoked or committed."""
        heard = self._stream(Pipeline(self.model, self._ears), blocks, rate)
        return (message for message in heard if isinstance(message, Word))

    def respond(self, blocks: Iterable[NDArray[Any]], rate: int = RATE, **settings: Any) -> Iterator[Response]:
        """What the live agent, with these settings, would answer to each turn of a stream."""
        chosen = Settings(**with_wake_words(settings))
        require(chosen.voices is None, "a pupil does not tell voices apart")
        heard = self._stream(Responder(Pipeline(self.model, self._ears), chosen), blocks, rate)
        return (message for message in heard if isinstance(message, Response))

    def _stream(self, hearer: Pipeline | Responder, blocks: Iterable[NDArray[Any]], rate: int) -> Iterator[object]:
        """The caller's own work, between the blocks, keeps its threads."""
        converter = Converter(rate)
        for block in blocks:
            with self._one_thread():
                heard = hearer.push(converter.push(block))
            yield from heard
        with self._one_thread():
            rest = [*hearer.push(converter.push(np.zeros(0), last=True)), *hearer.finish()]
        yield from rest
