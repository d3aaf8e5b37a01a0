"""Holds a user's file against the brain."""

from argparse import Namespace
from collections.abc import Iterable

from acorns.agent.brain import Brain
from acorns.launch import link
from acorns.launch.terminal import warn
from acorns.nodes.bridges.patterns import Pattern


def name_unknown_tags(arguments: Namespace, patterns: Iterable[Pattern]) -> None:
    """They are no error, as they can be taught while it runs."""
    known: set[str] = set()
    if Brain.exists(link.brain_folder(arguments)):
        with link.open_brain(arguments) as brain:
            known = {tag for entry in brain.entries() for tag in entry.tags}
    for pattern in patterns:
        for complaint in pattern.lacking(known):
            warn(f"warning: {complaint}")
