"""The commands that write and read recordings: record, summary and convert."""

import json
import signal
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from acorns.agent.brain import DATABASE
from acorns.agent.hearing.timeline import Timeline
from acorns.launch import link
from acorns.launch.commands.watching import flatten
from acorns.launch.terminal import counted, note, plain, say, say_json, say_table, warn
from acorns.protocols.bus import Bus
from acorns.protocols.client import NoAgent, next_message
from acorns.protocols.codec import Envelope, Header, from_plain, jsonable, unpack
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio, Response
from acorns.protocols.recording import Recording, RecordingWriter
from acorns.protocols.speech import RATE, Floats, Utterance, Word
from acorns.protocols.steps import DIALOGUE_STATE, RECENT_AUDIO, Part, Snapshot, Sound, Step
from acorns.protocols.topics import TOPIC_OF, TOPICS

LONGEST_SILENCE_SECONDS = 60  # that stands for a gap in an exported file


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
    if not blocks:
        raise AcornsError("the agent has heard no audio yet")
    timed: list[tuple[float, Audio | Word | Response]] = [(block.unix, block) for block in blocks]
    for recent in from_plain(DialogueState, unpack(states[DIALOGUE_STATE])).recent:
        if (response := recent.response).utterance >= blocks[0].sample:
            timed += [*((response.end_unix, word) for word in response.words), (response.end_unix, response)]
    for seq, (unix, message) in enumerate(sorted(timed, key=lambda pair: pair[0])):
        envelopes.append(Envelope(TOPIC_OF[type(message)], Header(bus.name, bus.run, seq, unix=unix), message))
    return envelopes


def placed_audio(recording: Recording, timeline: Timeline) -> Iterator[Audio]:
    """The recording's audio, from where the timeline stands, with the indices that the frontend gave it."""
    begun = not timeline.sample
    for envelope in recording.read(["audio"]):
        audio, source = envelope.message, f"{envelope.header.source}/{envelope.header.run}"
        if source == timeline.source:
            begun = begun or audio.sample + timeline.offset >= timeline.sample
        else:
            begun = begun or audio.unix >= timeline.unix
        if begun and (sample := timeline.place(source, audio)) is not None:
            yield replace(audio, sample=sample)


def summary(arguments: Namespace) -> None:
    recording = Recording(arguments.file)
    topics: Counter[str] = Counter()
    words: Counter[str] = Counter()
    decisions: Counter[str] = Counter()
    samples, began, model, brain, gaps = 0, None, False, False, []
    for envelope in recording.read():
        message = envelope.message
        topics[envelope.topic] += 1
        began = min(began or envelope.header.unix, envelope.header.unix)
        if isinstance(message, Audio):
            samples += len(message.samples)
        elif isinstance(message, Word) and message.state == "committed":
            words[message.tag] += 1
        elif isinstance(message, Response):
            decisions[message.decision] += 1
        elif isinstance(message, Part):
            model, brain = model or message.last, brain or message.name == DATABASE
        elif envelope.topic == "gap":
            gaps.append(message.reason)
    brain &= model
    if arguments.json:
        facts = {"began_unix": began, "audio_seconds": samples / RATE, "has_brain": brain, "cut_off": recording.cut_off}
        return say_json(
            facts | {"has_model": model, "topics": topics, "responses": decisions, "words": words, "gaps": gaps}
        )

    def listed(counts: Counter[str]) -> str:
        return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"

    say_table(
        [
            ("began", time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(began)) if began else "it is empty"),
            ("audio", f"{samples / RATE:.1f} s" + ", then it was cut off" * recording.cut_off),
            ("brain", "included" if brain else "its model, with no taught audio" if model else "not included"),
            ("responses", listed(decisions)),
            ("words", listed(words)),
            ("gaps", listed(Counter(gaps))),
            ("messages", listed(topics)),
        ]
    )


def convert(arguments: Namespace) -> None:
    recording, out = Recording(arguments.file), Path(arguments.out)
    kind = out.suffix.lower()
    if kind not in (".wav", ".jsonl", ".txt"):
        raise AcornsError(f"{out} must end in .wav for audio, .jsonl for JSON Lines, or .txt for Audacity labels")
    if out.exists() and (not arguments.force or out.samefile(arguments.file)):
        raise AcornsError(f"{out} exists already; --force replaces it")
    if next(recording.read(["audio"] if kind == ".wav" else None), None) is None:
        raise AcornsError(f"{arguments.file} holds no {'audio' if kind == '.wav' else 'messages'}")
    out.touch(0o600)
    if kind == ".wav":
        from acorns.protocols.audio import write_audio

        write_audio(out, (samples for audio, silence in continuous(recording) for samples in (silence, audio.samples)))
    else:
        with out.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in (_json_lines if kind == ".jsonl" else _labels)(recording))
    say(f"Wrote {out}.")


def continuous(recording: Recording) -> Iterator[tuple[Audio, Floats]]:
    """Each block, and the silence that stands for any gap before it."""
    expected = None
    for audio in placed_audio(recording, Timeline()):
        missing = 0 if expected is None else min(audio.sample - expected, LONGEST_SILENCE_SECONDS * RATE)
        expected = audio.sample + len(audio.samples)
        yield audio, np.zeros(missing, np.float32)


def _json_lines(recording: Recording) -> Iterator[str]:
    for envelope in recording.read(set(TOPICS) - {"checkpoint"}):
        yield json.dumps(flatten(envelope), default=_without_arrays, ensure_ascii=False)


def _without_arrays(value: object) -> object:
    return {"shape": value.shape} if isinstance(value, np.ndarray) else jsonable(value)


def _labels(recording: Recording) -> Iterator[str]:
    """The committed words, at their times in the exported audio."""
    shifts: list[tuple[float, float]] = []  # from each of these clock times on, this much to add to get the file's time
    written = 0
    for audio, silence in continuous(recording):
        shift = (written + len(silence)) / RATE - audio.unix
        written += len(silence) + len(audio.samples)
        if not shifts or abs(shift - shifts[-1][1]) > 0.005:
            shifts.append((audio.unix, shift))
    for envelope in recording.read(["word"]):
        if (word := envelope.message).state == "committed":
            known = [shift for since, shift in shifts if since <= word.end_unix]
            if known or not shifts:
                end = word.end_unix + known[-1] if known else word.end
                yield f"{max(end - (word.end - word.start), 0):.3f}\t{end:.3f}\t{plain(word.tag)}"
