"""What ROS may send in: scenes, feedback and audio."""

import json
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acorns.agent.library import Converter
from acorns.protocols.codec import from_plain
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_BLOCK_SECONDS
from acorns.protocols.messages import Audio, Feedback, Scene, require
from acorns.protocols.speech import RATE
from acorns.protocols.tags import split_tags

MAX_TEXT = 2**16
BLOCK_SECONDS = 0.048  # shorter messages are joined, as each one on the bus has a fixed cost
ENDED_SECONDS = 2.5  # without a message; more than the longest one lasts
MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
MP3_MESSAGES = 4  # in a row that begin like its frames


def read_scene(text: str) -> Scene:
    """Tags, or the topic's fields as JSON. Without times it is about the last second."""
    fields = _fields(text) or {"tags": dict.fromkeys(split_tags(text), 1.0)}
    end = fields.setdefault("end_unix", time.time())
    return from_plain(Scene, {"start_unix": end - 1 if isinstance(end, int | float) else end} | fields)


def read_feedback(text: str) -> Feedback:
    """`yes`, `no`, the right tags, or the topic's fields as JSON."""
    words = split_tags(text)
    plain = {"verdict": words[0]} if words in (["yes"], ["no"]) else {"tags": words}
    return from_plain(Feedback, _fields(text) or plain)


def _fields(text: str) -> dict[str, Any]:
    require(len(text) <= MAX_TEXT, f"the text is longer than {MAX_TEXT} characters")
    try:
        return dict(json.loads(text)) if text.lstrip().startswith("{") and text.strip() != "{}" else {}
    except ValueError, RecursionError:
        raise AcornsError("it starts with { but is not JSON") from None


class AudioInlet:
    """Turns messages of 16-bit PCM into the agent's stream, in place of the capture node."""

    def __init__(self, rate: int, channels: int, publish: Callable[[Audio], None]) -> None:
        self._rate, self._channels, self._publish = rate, channels, publish
        self._converter, self._waiting = Converter(rate), bytearray()
        self._sample = self._like_mp3 = 0
        self._last_unix: float | None = None  # of the last message, while a stream is open

    def take(self, values: Sequence[int]) -> None:
        data, bytes_a_second = bytes(values), 2 * self._channels * self._rate
        self._like_mp3 = self._like_mp3 + 1 if MP3_FRAME.match(data) else 0
        require(self._like_mp3 < MP3_MESSAGES, "this is MP3, not 16-bit PCM; give audio_capture format:=wave")
        require(len(data) <= MAX_BLOCK_SECONDS * bytes_a_second, f"a message may last {MAX_BLOCK_SECONDS} s at most")
        require(len(data) % (2 * self._channels) == 0, f"this is not 16-bit PCM with --audio-channels {self._channels}")
        self._waiting += data
        self._last_unix = time.time()
        if len(self._waiting) >= BLOCK_SECONDS * bytes_a_second:
            self._send(self._last_unix, end=False)

    def idle(self) -> None:
        """A publisher that sends only speech, or has stopped, leaves no utterance open."""
        if self._last_unix is not None and time.time() - self._last_unix > ENDED_SECONDS:
            self._send(self._last_unix, end=True)
            self._converter, self._last_unix = Converter(self._rate), None

    def _send(self, unix: float, end: bool) -> None:
        block = np.frombuffer(bytes(self._waiting), "<i2").reshape(-1, self._channels)
        samples = self._converter.push(block, end)
        self._waiting.clear()
        for start in range(0, max(len(samples), end), RATE):
            left = len(samples) - start
            part = samples[start : start + RATE]
            self._publish(Audio(self._sample, unix - left / RATE, part, end=end and left <= RATE))
            self._sample += len(part)
