"""Writes what the agent hears and does to a file."""

import signal
import time
from argparse import Namespace
from collections.abc import Collection
from contextlib import suppress

from acorns.launch import link
from acorns.launch.terminal import counted, note, warn
from acorns.protocols.bus import Bus
from acorns.protocols.client import NoAgent, next_message
from acorns.protocols.codec import Envelope, Header, from_plain, unpack
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio, Response, require
from acorns.protocols.recording import RecordingWriter
from acorns.protocols.speech import Utterance, Word
from acorns.protocols.steps import DIALOGUE_STATE, RECENT_AUDIO, Part, Snapshot, Sound, Step
from acorns.protocols.topics import TOPIC_OF, TOPICS


def record(arguments: Namespace) -> None:
    began = time.time()
    topics = arguments.topics or [topic.name for topic in TOPICS.values() if topic.recorded]
    if arguments.with_brain and "checkpoint" not in topics:
        raise AcornsError("--with-brain needs the topic checkpoint, which holds the brain")
    snapshot = Snapshot(recent_audio=arguments.last, taught_audio=arguments.with_brain)
    address = link.client_of(arguments).address
    with Bus(address, "recorder", ["checkpoint"] if arguments.last else topics) as bus:
        if not bus.wait_connected(1 if arguments.last else 10):  # it may have been started just before its agent
            raise NoAgent(f"no agent is running on {address.url}; start one with `acorns run`")
        recent = _recent(bus, snapshot) if arguments.last else []
        with RecordingWriter(arguments.file, arguments.force) as writer, suppress(KeyboardInterrupt):
            for envelope in recent:
                writer.write(envelope)
            if not arguments.last:
                _follow(bus, writer, Intake(snapshot, topics, began), arguments.seconds)
    note(f"Wrote {counted(writer.count, 'message')} to {arguments.file}.")


class Intake:
    """What of the bus belongs in a recording: its own checkpoint and what follows it, and no sound from before it."""

    def __init__(self, snapshot: Snapshot, topics: Collection[str], began: float) -> None:
        self.snapshot, self._began = snapshot, began
        self._awaits_audio, self._awaits_checkpoint = "audio" in topics, "checkpoint" in topics
        self._utterance: int | None = None  # the last one that was seen to start

    @property
    def asks(self) -> bool:
        """The checkpoint must lie within the recorded audio."""
        return self._awaits_checkpoint and not self._awaits_audio

    def admits(self, message: object) -> bool:
        """It takes out of a step what does not belong."""
        if isinstance(message, Audio) and self._awaits_audio:
            self._awaits_audio = False
            return message.unix >= self._began
        if isinstance(message, Part):
            wanted = message.checkpoint == (self.snapshot.id if self._awaits_checkpoint else "")
            self._awaits_checkpoint &= not (wanted and message.last)
            return wanted
        if isinstance(message, Step):
            message.items = [item for item in message.items if self._admits_item(item)]
        return True

    def _admits_item(self, item: object) -> bool:
        if isinstance(item, Utterance) and item.state == "started":
            self._utterance = item.id
        return item.utterance == self._utterance if isinstance(item, Sound) else not isinstance(item, Part)


def _follow(bus: Bus, writer: RecordingWriter, intake: Intake, seconds: float | None) -> None:
    asked = 0.0
    stop = float("inf") if seconds is None else time.monotonic() + seconds
    note("Recording. Ctrl-C stops.")

    def finish(*_: object) -> None:
        nonlocal stop
        stop = min(stop, time.monotonic() + 0.3)  # what is on its way still belongs to the recording

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)  # an exception could tear the file in the middle of a write
    while (now := time.monotonic()) < stop:
        if intake.asks and now > asked + 1:
            asked = now
            bus.publish(intake.snapshot)
        envelope = next_message(bus, min(stop, now + 0.2))
        if envelope and intake.admits(envelope.message):
            if envelope.missed:
                warn(f"{envelope.missed} messages on {envelope.topic} were lost")
            writer.write(envelope)
        writer.flush()


def _recent(bus: Bus, snapshot: Snapshot) -> list[Envelope]:
    """The model as it is now, the last of the audio, and what the agent made of it."""
    from acorns.agent.dialogue.manager import DialogueState

    envelopes = []
    states = {RECENT_AUDIO: b"", DIALOGUE_STATE: b""}
    bus.publish(snapshot)
    while True:
        if (envelope := next_message(bus, time.monotonic() + 15)) is None:
            raise NoAgent("the agent did not answer; see `acorns status`")
        part = envelope.message
        if part.checkpoint == snapshot.id and part.name in states:
            states[part.name] += part.data
        elif part.checkpoint == snapshot.id:
            envelopes.append(envelope)
            if part.last:
                break
    blocks = [from_plain(Audio, block) for block in unpack(states[RECENT_AUDIO])]
    require(blocks, "the agent has heard no audio yet")
    timed: list[tuple[float, Audio | Word | Response]] = [(block.unix, block) for block in blocks]
    for recent in from_plain(DialogueState, unpack(states[DIALOGUE_STATE])).recent:
        if (response := recent.response).utterance >= blocks[0].sample:
            timed += [*((response.end_unix, word) for word in response.words), (response.end_unix, response)]
    for seq, (unix, message) in enumerate(sorted(timed, key=lambda pair: pair[0])):
        envelopes.append(Envelope(TOPIC_OF[type(message)], Header(bus.name, bus.run, seq, unix=unix), message))
    return envelopes
