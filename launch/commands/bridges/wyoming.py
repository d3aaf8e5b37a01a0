"""Serves wake words and speech-to-text to Home Assistant."""

from argparse import Namespace
from contextlib import suppress

from acorns.launch import link
from acorns.launch.commands import need_extra
from acorns.launch.terminal import note, progress_bar


def wyoming(arguments: Namespace) -> None:
    need_extra("wyoming", "wyoming")
    from acorns.nodes.bridges.wyoming import Place, serve
    from acorns.nodes.bridges.wyoming_stream import Shared

    place = Place.of(arguments.uri)
    link.chosen_preset(arguments)
    with suppress(KeyboardInterrupt):
        with progress_bar() as progress:
            shared = Shared(link.brain_folder(arguments), progress)
        serve(shared, place, note)
