"""Serves wake words and speech-to-text to Home Assistant."""

from argparse import Namespace
from contextlib import suppress

from acorns.launch import link
from acorns.launch.commands import need_extra
from acorns.launch.commands.bridges.vocabulary import name_unknown_tags
from acorns.launch.terminal import note, progress_bar
from acorns.nodes.bridges.wyoming.sentences import read_sentences
from acorns.protocols.messages import require


def wyoming(arguments: Namespace) -> None:
    for package in ("wyoming", "zeroconf"):
        need_extra("wyoming", package)
    from acorns.nodes.bridges.wyoming.wire import Place

    place, fallback = Place.of(arguments.uri), arguments.fallback and Place.of(arguments.fallback)
    if fallback:
        local = {place.host, fallback.host} <= {"0.0.0.0", "127.0.0.1", "localhost"} and place.port == fallback.port
        require(fallback != place and not local, "--fallback must be another service than this one")
    wordings = read_sentences(arguments.sentences) if arguments.sentences else []
    link.chosen_preset(arguments)
    name_unknown_tags(arguments, [wording.when for wording in wordings])

    from acorns.nodes.bridges.wyoming.knowledge import Shared
    from acorns.nodes.bridges.wyoming.service import serve
    from acorns.nodes.bridges.wyoming.session import Service

    with suppress(KeyboardInterrupt):
        with progress_bar() as progress:
            shared = Shared(link.brain_folder(arguments), progress)
        serve(Service(shared, note, wordings, fallback or None), place, not arguments.no_zeroconf)
