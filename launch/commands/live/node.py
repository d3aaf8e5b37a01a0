"""Starts one node alone."""

import importlib
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from acorns.agent.brain import Brain, locked
from acorns.launch import link
from acorns.nodes.runtime.options import Options, module_of
from acorns.protocols.errors import AcornsError


def options_of(arguments: Namespace) -> Options:
    return Options(
        str(link.brain_folder(arguments)),
        keys=arguments.keys and str(arguments.keys.absolute()),
        verbose=arguments.verbose,
        device=arguments.device,
        channel=arguments.channel,
        source=arguments.source and str(arguments.source.absolute()),
        speaker=arguments.speak,
    )


def check_ends(options: Options, capture: bool) -> None:
    """Finds the input and the output before anything is started or written."""
    if options.source:
        from acorns.protocols.audio import read_blocks

        next(read_blocks(Path(options.source)), None)
    if options.speaker is not None or (capture and not options.source):
        from acorns.launch.commands.live.devices import find_devices
        from acorns.nodes.sound.portaudio import channel_count, find_device

        devices = find_devices()
        if options.speaker is not None:
            options.speaker = find_device(devices, options.speaker, output=True).name
        if capture and not options.source:
            microphone = find_device(devices, options.device)
            channel_count(microphone, options.channel)
            options.device = microphone.name


def node(arguments: Namespace) -> None:
    options = options_of(arguments)
    options.bus, options.also_bus = (None, arguments.bus) if arguments.name == "proxy" else (arguments.bus, None)
    if arguments.name == "frontend" and arguments.preset:
        options.preset = link.known_preset(arguments.preset)  # it needs no brain, and so can run on another machine
    elif arguments.name not in ("proxy", "capture"):
        preset = link.chosen_preset(arguments)
        if not Brain.exists(link.brain_folder(arguments)):
            with suppress(AcornsError), locked(link.brain_folder(arguments), preset):  # another node may be first
                pass
    check_ends(options, arguments.name == "capture")
    with suppress(KeyboardInterrupt):
        importlib.import_module(module_of(arguments.name)).main(options)
