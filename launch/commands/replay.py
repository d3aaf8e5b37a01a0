"""The replay command: a recording or an audio file through the real processes, on a private bus."""

import json
import re
import shutil
import time
from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from acorns.agent.brain import DATABASE, Brain, locked, write_atomically
from acorns.agent.brain.derived import DAMAGE, GENERATIONS, Generations, current_lesson, load_arrays
from acorns.agent.hearing.timeline import Timeline
from acorns.launch import link
from acorns.launch.commands.recordings import placed_audio
from acorns.launch.commands.serving import page
from acorns.launch.commands.watching import flatten
from acorns.launch.supervision.supervisor import Supervisor, scratch_brain
from acorns.launch.terminal import describe, note, say, say_json, warn
from acorns.nodes.player import Player
from acorns.nodes.runtime.options import Options
from acorns.nodes.sound.batching import PERIOD
from acorns.protocols.address import Address, private_folder
from acorns.protocols.client import CHAIN
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio, Slept
from acorns.protocols.recording import Recording, is_recording
from acorns.protocols.speech import RATE
from acorns.protocols.steps import DIALOGUE_STATE, FRONTEND_STATE, QUANTIZER_STATE, Cue, Event, Lesson, Part

STATES = (FRONTEND_STATE, QUANTIZER_STATE, DIALOGUE_STATE)


@dataclass
class Script:
    """All of a recording but its audio."""

    has_brain: bool = False
    events: list[Event] = field(default_factory=list)
    sleeps: list[Slept] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)


def replay(arguments: Namespace) -> None:
    recording = Recording(arguments.file) if is_recording(arguments.file) else None
    with scratch_brain() as scratch:
        states, recorded = scratch.with_name("states"), scratch.with_name("recorded")
        script = _read_script(recording, recorded, states) if recording else Script()
        audio = placed_audio(recording, script.timeline) if recording else _file_audio(arguments.file, arguments.speed)
        resumed = script.timeline.sample
        if (first := next(audio, None)) is None:
            raise AcornsError(f"{arguments.file} holds no audio")
        if recording and recording.cut_off:
            warn(f"{arguments.file} was cut off; playing it up to there")
        options = Options(str(scratch), keys=arguments.keys and str(arguments.keys), also_bus=arguments.bus)
        options.replay, options.quiet_until = "loose", first.sample + int(arguments.start * RATE)
        if arguments.learn:
            options.brain = str(link.brain_folder(arguments))
            if link.agent_runs(Namespace(**vars(arguments) | {"bus": None})):
                raise AcornsError("stop the agent before letting a replay change its brain")
            with locked(Path(options.brain), link.chosen_preset(arguments)):
                options.bus = Address.of(scratch).url  # so that nothing which follows the brain hears the replay
        elif script.has_brain and not arguments.brain:
            recorded.rename(scratch)
            if resumed and (latest := _usable_generation(scratch)) is not None:
                options.replay, options.checkpoint = "exact", str(states)
                options.sleeps = [slept.change for slept in script.sleeps if slept.generation > latest]
        else:
            _copy_brain(arguments, scratch)
        exact = options.replay == "exact"
        if not exact:
            _mend(Path(options.brain))
        events = [e for e in script.events if e.sample >= resumed and (exact or not isinstance(e.message, Lesson))]
        _play(arguments, options, first, audio, sorted(events, key=lambda event: event.sample))


def _play(arguments: Namespace, options: Options, first: Audio, rest: Iterable[Audio], events: list[Event]) -> None:
    def show(envelope: Envelope) -> None:
        if arguments.json:
            say_json(flatten(envelope))
        else:
            say(f"{envelope.message.start:8.1f} s  {describe(envelope.message)}")

    with page(arguments, options, wait=True), Supervisor(options, CHAIN, note) as supervisor:
        if not arguments.json:
            note(f"Replaying on the bus {arguments.bus or supervisor.address.url}")
        supervisor.wait_ready()
        with Player(supervisor.address, "replay", ["response"], show, supervisor.check) as player:
            while arguments.wait_for and not player.bus.present(arguments.wait_for):
                player.idle(0.1)
            player.sample, player.unix = first.sample, first.unix
            # When lessons are decided anew, they must reach the quantizer at a place that the speed cannot move.
            player.window = 0 if options.replay == "loose" and events else player.window
            cues = deque(events)
            # Lessons and codebooks follow from all that came before, so that is heard too, but flat out and in silence.
            skip = not events and options.replay == "loose"
            for audio in chain([first], rest):
                before = audio.sample + len(audio.samples) <= options.quiet_until
                if not (before and skip):
                    _cue(player, cues, player.sample)
                    player.speed = None if before else arguments.speed
                    player.send(audio)
            _cue(player, cues, player.sample)
            player.settle(end=True)
    if arguments.learn:
        with locked(Path(options.brain), None) as brain:
            link.sleep_now(brain)


def _cue(player: Player, cues: deque[Event], sample: int) -> None:
    while cues and cues[0].sample <= sample:
        event = cues.popleft()
        player.settle()
        player.bus.publish(Cue(event.node, event.sample, event.unix, event.sender, event.message), sample)


def _read_script(recording: Recording, brain: Path, states: Path) -> Script:
    """Unpacks the checkpoint into two folders on the way."""
    script = Script()
    for envelope in recording.read(["checkpoint", "event", "slept"]):
        message = envelope.message
        if isinstance(message, Part) and not script.has_brain:
            script.has_brain = message.last
            known = message.name in (DATABASE, *STATES) or re.fullmatch(
                rf"{GENERATIONS}/[0-9]+-[0-9]+\.npz", message.name
            )
            if known:
                path = (states if message.name in STATES else private_folder(brain)) / message.name
                with (private_folder(path.parent) / path.name).open("ab") as file:
                    file.write(message.data)
        elif isinstance(message, Event):
            script.events.append(message)
        elif isinstance(message, Slept):
            script.sleeps.append(message)
    if script.has_brain and (states / FRONTEND_STATE).exists():
        try:
            script.timeline = Timeline(**json.loads(str(load_arrays(states / FRONTEND_STATE)["timeline"])))
        except (*DAMAGE, TypeError):
            raise AcornsError(f"the checkpoint in {recording.path} is damaged") from None
    return script


def _usable_generation(folder: Path) -> int | None:
    """The latest generation, if this version's ears can use it."""
    with Brain(folder) as brain:
        generations = Generations(brain)
        try:
            for generation in generations.files():
                generations.load(generation, brain.preset.ears_key)
        except DAMAGE:
            warn("the recording was made with other ears; its brain is being refitted, so the words may differ")
            return None
        return generations.latest


def _mend(folder: Path) -> None:
    """Sleeps now if the brain's model lacks anything, so that no sleep has to overtake the replay."""
    from acorns.agent.brain_model import Knowledge

    with locked(folder, None) as brain:
        knowledge = Knowledge(brain, current_lesson(brain))
        if knowledge.damaged or knowledge.waiting:
            link.sleep_now(brain)


def _copy_brain(arguments: Namespace, copy: Path) -> None:
    with link.open_brain(arguments) as brain:
        private_folder(copy)
        with brain.reading():
            brain.entries()  # takes the read lock, so that the generations and the log belong together
            if Generations(brain).files():
                shutil.copytree(Generations(brain).folder, copy / GENERATIONS, ignore=shutil.ignore_patterns("*.new"))
            write_atomically(copy / DATABASE, copy / "draft", brain.serialize(), durable=False)


def _file_audio(path: Path, speed: float | None) -> Iterator[Audio]:
    from acorns.protocols.audio import read_blocks, rechunk

    sample, unix = 0, time.time()
    for block in rechunk(read_blocks(path), RATE if speed is None else PERIOD):
        yield Audio(sample, unix + sample / RATE, block)
        sample += len(block)
