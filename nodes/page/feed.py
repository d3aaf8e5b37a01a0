"""Follows the bus for the page, and boils each tenth of a second down to one update."""

import base64
import time
from collections import deque
from dataclasses import asdict
from typing import Any

from acorns.agent.hearing.endpoints import HOP
from acorns.agent.presets import PRESETS
from acorns.nodes.page.picture import Shades, Shading, Spectrogram, shown_labels
from acorns.protocols import messages as m
from acorns.protocols.address import Address
from acorns.protocols.bus import Bus
from acorns.protocols.client import CHAIN
from acorns.protocols.codec import Envelope, Malformed
from acorns.protocols.speech import RATE, Activations, Labels, Word
from acorns.protocols.steps import FeatureStep, LabelStep, Lesson, Step

type News = dict[str, Any]

NAME = "page"
PICTURE = ("audio", "features", "labels", "heard", "activations", "level")
TOPICS = (*PICTURE, "word", "response", "awake", "question", "reply", "progress", "slept", "gap", "health")
HEALTH_SECONDS = 2.0
SILENT_SECONDS = 7.0  # without an answer, after which a node is not well
MOST_MESSAGES = 500  # an update, so that a replay at full speed cannot keep the server from answering


def packed(shades: Shades) -> str:
    return base64.b64encode(shades.tobytes()).decode()


def _state_of(health: m.Health) -> object:
    return health.pid, health.ready, health.problem, health.detail


class Feed:
    """It exists only while a browser is connected, so a closed page costs nothing."""

    def __init__(self, address: Address) -> None:
        self.bus = Bus(address, NAME, TOPICS)
        self.detail: dict[str, str] = {}  # the dialogue's
        self.questions: deque[m.Question] = deque(maxlen=8)
        self._spectrogram = Spectrogram()
        self._shading: Shading | None = None  # once the preset is known
        self._source, self._offset = "", 0  # whose audio the frontend takes, and from its indices to the stream's
        self._unplaced: deque[Envelope] = deque(maxlen=100)
        self._ends: deque[tuple[float, str, int]] = deque(maxlen=400)  # each block's end: time, source and sample
        self._sender = ""  # the name of that source
        self._anchor: Step | None = None
        self._healths: dict[str, tuple[m.Health, float]] = {}
        self._delays: dict[str, deque[float]] = {}
        self._reached: dict[str, int] = {}
        self._lesson = Lesson(-1, -1)
        self._replay, self._missed, self._next_status, self._next_ping = False, 0, 0.0, 0.0

    def update(self) -> list[News]:
        news: list[News] = []
        linked = self.bus.connected
        for _ in range(MOST_MESSAGES):
            try:
                envelope = self.bus.receive(0)
            except Malformed:
                continue
            if envelope is None:
                break
            self._missed += envelope.missed
            news += self._read(envelope)
        now = time.monotonic()
        if self.bus.connected and (now >= self._next_ping or not linked):
            self._next_ping = now + HEALTH_SECONDS
            self.bus.publish(m.Ping())
        if now >= self._next_status or linked != self.bus.connected:
            self._next_status = now + HEALTH_SECONDS
            news.append(self.status())
        return news

    def status(self) -> News:
        if not self.bus.connected:
            self._healths, self._delays, self.detail, self._sender = {}, {}, {}, ""
        supervisor = self._healths["supervisor"][0].detail if "supervisor" in self._healths else {}
        others = [name for name in ("capture", "voice") if name in self._healths and self.bus.present(name)]
        nodes = []
        for name in (supervisor.get("nodes", "").split() or [*others, *CHAIN]) if self.bus.connected else []:
            health, seen = self._healths.get(name, (m.Health(name, 0, False, "starting"), time.monotonic()))
            if time.monotonic() - seen > SILENT_SECONDS or (health.pid and not self.bus.present(name)):
                health = m.Health(name, 0, False, "not answering")
            delays = sorted(self._delays.get(name, ()))
            delay = delays[len(delays) // 2] if delays else None
            nodes.append(asdict(health) | {"delay": delay, "restarts": supervisor.get(f"restarts.{name}")})
        awake = max(0.0, float(self.detail.get("awake_until_unix", 0)) - time.time())
        facts = {"replay": self._replay, "missed": self._missed, "source": self._sender, "awake_seconds": awake}
        return {"type": "status", "nodes": nodes, **facts, **self.detail}

    def _read(self, envelope: Envelope) -> list[News]:
        match message := envelope.message:
            case m.Audio():
                return self._audio(envelope)
            case Step():
                return self._step(envelope)
            case Activations():
                shaded = self._shading.push(message) if self._shading else {}
                rows = {tag: packed(shades) for tag, shades in shaded.items()}
                return [{"type": "table", "start": message.start, "step": message.frame_seconds, "rows": rows}]
            case m.Health():
                before, _ = self._healths.get(message.name, (None, 0))
                self._healths[message.name] = (message, time.monotonic())
                if message.name == "dialogue":
                    self.detail, preset = message.detail, PRESETS.get(message.detail.get("preset", ""))
                    if preset and not (self._shading and self._shading.preset is preset):
                        self._shading = Shading(preset)
                if not before or _state_of(before) != _state_of(message):
                    self._next_status = 0.0
                return []
            case Word() | m.Response() if self._anchor and message.origin != "replay":
                self._note_delay(envelope, self._anchor.unix_at(envelope.header.sample / RATE))
            case m.Awake():
                self._next_ping = 0.0  # the dialogue's health tells that too, and so also to a page that comes later
                return []
            case m.Question():
                self.questions.append(message)
                return [{"type": "question", "number": message.number, "starts": message.starts}]
            case m.Reply():
                changed = bool(message.change or message.episodes or message.settings)
                return [{"type": "reply", "id": message.id, "state": message.state, "changed": changed}]
        return [{"type": envelope.topic, **asdict(message)}]

    def _audio(self, envelope: Envelope) -> list[News]:
        audio, source = envelope.message, envelope.header.run
        end_unix = audio.unix + len(audio.samples) / RATE
        self._ends.append((end_unix, source, audio.sample + len(audio.samples)))
        if audio.origin == "live":
            self._note_delay(envelope, end_unix)
        if source == self._source:
            if self._sender != envelope.header.source:
                self._sender, self._next_status = envelope.header.source, 0.0
            return self._sound(audio)
        self._unplaced.append(envelope)
        return []

    def _sound(self, audio: m.Audio) -> list[News]:
        first, rows = self._spectrogram.push(audio.sample + self._offset, audio.samples)
        return [{"type": "sound", "start": first * HOP / RATE, "rows": packed(rows)}] if len(rows) else []

    def _step(self, envelope: Envelope) -> list[News]:
        step: Step = envelope.message
        news: list[News] = []
        if step.origin == "live" and step.sample != self._reached.get(envelope.topic):  # not a lesson between blocks
            self._note_delay(envelope, step.unix)
        self._reached[envelope.topic] = step.sample
        if isinstance(step, FeatureStep):
            news += self._place(step)
        for item in step.items if isinstance(step, LabelStep) else []:
            if isinstance(item, Lesson) and item != self._lesson:
                self._lesson = item
                news.append({"type": "lesson"})
            elif isinstance(item, Labels) and self._shading:
                hop, rows = self._shading.preset.frame_samples, shown_labels(item)
                place = {"start": (item.utterance + item.frame * hop) / RATE, "step": hop / RATE}
                news.append({"type": "labels", "streams": rows.shape[1], "rows": packed(rows), **place})
        return news

    def _place(self, step: FeatureStep) -> list[News]:
        """A source counts its own samples. The frontend's step names the block that it follows, by its time."""
        self._anchor = Step(step.sample, step.unix)
        if self._replay != (step.origin == "replay"):
            self._replay, self._next_status = step.origin == "replay", 0.0
        for unix, source, sample in reversed(self._ends):
            if abs(unix - step.unix) < 1e-5:
                self._source, self._offset = source, step.sample - sample
                break
        waiting = [envelope.message for envelope in self._unplaced if envelope.header.run == self._source]
        self._unplaced.clear()
        return [news for audio in waiting for news in self._sound(audio)]

    def _note_delay(self, envelope: Envelope, in_the_air: float) -> None:
        if (name := envelope.header.source) in ("capture", *CHAIN):
            self._delays.setdefault(name, deque(maxlen=25)).append(max(0.0, envelope.header.unix - in_the_air))
