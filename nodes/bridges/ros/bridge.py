"""Hears `word` and `response`; emits `scene`, `feedback` and `audio`."""

import json
import time
from collections.abc import Callable, Sequence
from typing import Any

from acorns.nodes.bridges.ros.inputs import AudioInlet, read_feedback, read_scene
from acorns.nodes.bridges.ros.interfaces import AUDIO, INTENT, SPEECH, STRING, VOICES
from acorns.nodes.bridges.ros.participant import LATCHED, LOOSE, RELIABLE, Participant
from acorns.protocols.client import Client
from acorns.protocols.codec import jsonable
from acorns.protocols.messages import Command, Gap, Rejected, Response
from acorns.protocols.speech import Word, slot_of

MAX_AGE_SECONDS = 3.0  # `tag` has no time on it, so a bridge that was held up must not pass old words on
REPEAT_SECONDS = 1.0  # before a complaint is made again: about audio, it would come with every message
VOICE = "anonymous_speaker"


def intent_of(command: Command, speaker: str | None) -> dict[str, Any]:
    """Its name is the slot `intent`, or else the plain tags, or else the first slot's value."""
    plain = " ".join(word.tag for word in command.words if not slot_of(word.tag))
    return {
        "intent": command.slots.get("intent") or plain or next(iter(command.slots.values()), ""),
        "data": json.dumps({slot: v for slot, v in command.slots.items() if slot != "intent"}, ensure_ascii=False),
        "source": speaker or "__unknown_agent__",
        "modality": "__modality_speech__",
        "priority": 128,
        "confidence": min((word.confidence for word in command.words), default=0.0),
    }


def _header(unix: float) -> dict[str, Any]:
    seconds, nanoseconds = divmod(round(unix * 1e9), 10**9)
    return {"stamp": {"sec": min(max(seconds, 0), 2**31 - 1), "nanosec": nanoseconds}}


def _text(words: Sequence[Word]) -> str:
    return " ".join(word.tag for word in sorted(words, key=lambda word: word.start))


class Bridge:
    """With `hri`, speech and intents go to the topics of REP-155, where a robot may act on them unasked."""

    def __init__(self, client: Client, node: Participant, hri: bool, log: Callable[[str], None]) -> None:
        self._client, self._node, self._log = client, node, log
        self._strings = {name: node.publisher(f"~/{name}", STRING) for name in ("tag", "word", "response", "problem")}
        self._speech = node.publisher(f"/humans/voices/{VOICE}/speech" if hri else "~/speech", SPEECH)
        self._intent = node.publisher("/intents" if hri else "~/intent", INTENT)
        self._voices = node.publisher("/humans/voices/tracked", VOICES, LATCHED) if hri else None
        self._so_far: dict[tuple[int, int], Word] = {}  # since the last response
        self._voices_due, self._complaint = 0.0, ("", 0.0)
        node.subscribe("~/scene", STRING, LOOSE, lambda text: client.publish(read_scene(text)), self._complain)
        node.subscribe("~/feedback", STRING, RELIABLE, lambda text: client.request(read_feedback(text)), self._complain)

    def hear_audio(self, topic: str, rate: int, channels: int) -> None:
        inlet = AudioInlet(rate, channels, self._client.publish)
        self._node.subscribe(topic, AUDIO, LOOSE, inlet.take, self._complain, inlet.idle)

    def run(self, ready: Callable[[], None]) -> None:
        """Runs until it is interrupted. Only live words pass: a lesson or a replay must not move a robot."""
        with self._client.listen("word", "response", "rejected", max_age=MAX_AGE_SECONDS) as messages:
            self._node.start()
            ready()
            while True:
                if self._voices and time.monotonic() >= self._voices_due:  # libhri's subscription is not latched
                    self._voices_due = time.monotonic() + 1
                    self._voices(header=_header(time.time()), ids=[VOICE])
                if (message := messages.get(1.0)) is not None:
                    self._pass_on(message)

    def _pass_on(self, message: Word | Response | Rejected | Gap) -> None:
        if isinstance(message, Gap):
            self._so_far.clear()
            self._strings["problem"](data=f"gap: {message.reason}")
        elif isinstance(message, Rejected):
            if message.sender == self._client.name and not message.id:
                self._complain(f"{message.topic}: {message.reason}")
        else:
            text = json.dumps(message, default=jsonable, ensure_ascii=False)
            self._strings["word" if isinstance(message, Word) else "response"](data=text)
            self._pass_word(message) if isinstance(message, Word) else self._pass_response(message)

    def _pass_word(self, word: Word) -> None:
        if word.state == "committed":
            self._strings["tag"](data=word.tag)
            return
        if word.state == "added":
            self._so_far[word.utterance, word.id] = word
        else:
            self._so_far.pop((word.utterance, word.id), None)
        self._speech(header=_header(word.end_unix), incremental=_text(list(self._so_far.values())))

    def _pass_response(self, response: Response) -> None:
        self._so_far.clear()
        if response.decision == "understood":
            text = _text(response.words)
            self._speech(
                header=_header(response.end_unix), incremental=text, final=text, confidence=response.confidence
            )
            for command in response.commands:
                self._intent(**intent_of(command, response.speaker))

    def _complain(self, text: str) -> None:
        said, since = self._complaint
        if text == said and time.monotonic() < since + REPEAT_SECONDS:
            return
        self._complaint = text, time.monotonic()
        self._log(text)
        self._strings["problem"](data=text)
