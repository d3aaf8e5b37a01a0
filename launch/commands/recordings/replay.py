"""The replay command: a recording or an audio file through the real processes, on a private bus."""

import shutil
import time
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from acorns.agent.brain import DATABASE, GENERATIONS, locked
from acorns.agent.brain.database import write_atomically
from acorns.agent.brain.derived import Generations, current_lesson
from acorns.agent.brain_model import Knowledge
from acorns.launch import link
from acorns.launch.commands.bridges.ui import page
from acorns.launch.commands.live.echo import flatten
from acorns.launch.commands.recordings.convert import placed_audio
from acorns.launch.commands.recordings.script import Script
from acorns.launch.supervision.supervisor import Supervisor, scratch_brain
from acorns.launch.terminal import describe, note, say, say_json, warn
from acorns.nodes.player import Player
from acorns.nodes.runtime.options import Options
from acorns.nodes.sound.batching import PERIOD
from acorns.protocols.address import Address, private_folder
from acorns.protocols.client import CHAIN
from acorns.protocols.codec import Envelope
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Audio
from acorns.protocols.recording import Recording, is_recording
from acorns.protocols.speech import RATE
from acorns.protocols.steps import Cue, Event, Lesson


def replay(arguments: Namespace) -> None:
    recording = Recording(arguments.file) if is_recording(arguments.file) else None
    with scratch_brain() as scratch:
        script = Script(private_folder(scratch.with_name("recorded")))
        if recording:
            script.read(recording)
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
            _mend(Path(options.brain))
        elif not script.has_checkpoint or arguments.brain:
            _copy_brain(arguments, scratch)
        elif script.fits():
            script.brain.rename(scratch)
            if resumed:
                options.replay, options.checkpoint = "exact", str(script.folder)
            elif script.has_taught_audio:
                _mend(scratch)
        elif script.has_taught_audio:
            warn("the recording's model is of another version; its brain is being refitted, so the words may differ")
            _mend(script.brain.rename(scratch))
        else:
            warn("the recording's model is of another version, and it holds no brain to refit; playing it on yours")
            _copy_brain(arguments, scratch)
        exact = options.replay == "exact"
        events = [e for e in script.events if e.sample >= resumed and (exact or not isinstance(e.message, Lesson))]
        _play(arguments, options, first, audio, sorted(events, key=lambda event: event.sample), script)


def _play(
    arguments: Namespace, options: Options, first: Audio, rest: Iterable[Audio], events: list[Event], script: Script
) -> None:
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
            cue = partial(_cue, player, deque(events), partial(script.hand_over, brain=Path(options.brain)))
            # Lessons and codebooks follow from all that came before, so that is heard too, but flat out and in silence.
            skip = not events and options.replay == "loose"
            for audio in chain([first], rest):
                before = audio.sample + len(audio.samples) <= options.quiet_until
                if not (before and skip):
                    cue()
                    player.speed = None if before else arguments.speed
                    player.send(audio)
            cue()
            player.settle(end=True)
    if arguments.learn:
        with locked(Path(options.brain), None) as brain:
            link.sleep_now(brain)


def _cue(player: Player, cues: deque[Event], hand_over: Callable[[int], None]) -> None:
    while cues and cues[0].sample <= player.sample:
        event = cues.popleft()
        player.settle()
        if isinstance(event.message, Lesson):
            hand_over(event.message.generation)
        player.bus.publish(Cue(event.node, event.sample, event.unix, event.sender, event.message), player.sample)


def _mend(folder: Path) -> None:
    """Sleeps now if the brain's model lacks anything, so that no sleep has to overtake the replay."""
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
            write_atomically(copy / DATABASE, brain.serialize(), durable=False)
    _mend(copy)


def _file_audio(path: Path, speed: float | None) -> Iterator[Audio]:
    from acorns.protocols.audio import read_blocks, rechunk

    sample, unix = 0, time.time()
    for block in rechunk(read_blocks(path), RATE if speed is None else PERIOD):
        yield Audio(sample, unix + sample / RATE, block)
        sample += len(block)
