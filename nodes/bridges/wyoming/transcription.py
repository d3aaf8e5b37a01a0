"""What a stream's responses come to: when the command is over, and its text."""

from collections.abc import Collection, Sequence

from acorns.nodes.bridges.wyoming.sentences import Wording, worded
from acorns.protocols.messages import Response, require

MAX_WORDS = 10_000
# In seconds of the stream.
LONGEST = 15.0  # as Home Assistant's own limit
UNKNOWN_QUIET = 0.5  # beyond the pause that ends an utterance: speech that is not ours may be a long sentence
UNKNOWN_EARLIEST = 3.0  # a chime, or the rest of the wake word, is not yet the command


class Transcription:
    def __init__(self, wake_words: Collection[str], wait_seconds: float) -> None:
        self._wake_words, self._wait_seconds = wake_words, wait_seconds
        self._tags: list[str] = []
        self._commands: list[list[str]] = []  # without wake words
        self._unknown_until: float | None = None

    def add(self, response: Response) -> None:
        if response.decision != "understood":
            self._unknown_until = response.end
            return
        self._tags += [word.tag for word in response.words]
        require(len(self._tags) <= MAX_WORDS, f"a transcript has at most {MAX_WORDS} words")
        commands = ([word.tag for word in c.words if word.tag not in self._wake_words] for c in response.commands)
        self._commands += filter(None, commands)

    @property
    def is_unknown(self) -> bool:
        """Something was said, and no command was understood."""
        return self._unknown_until is not None and not self._commands

    def is_over(self, seconds: float, speaking: bool) -> bool:
        if self._commands or seconds >= LONGEST:
            return True
        if self._unknown_until is None:
            return not speaking and seconds >= self._wait_seconds
        return not speaking and seconds >= max(UNKNOWN_EARLIEST, self._unknown_until + UNKNOWN_QUIET)

    def text(self, wordings: Sequence[Wording]) -> str:
        sentences = [worded(wordings, tags) for tags in self._commands]
        if not any(sentences):
            return " ".join(self._tags)
        parts = (own or [" ".join(tags)] for own, tags in zip(sentences, self._commands, strict=True))
        return " and ".join(sentence for part in parts for sentence in part)
