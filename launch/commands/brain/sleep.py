"""Refits on all episodes, with other ears if that is asked for."""

from argparse import Namespace
from collections.abc import Callable

from acorns.agent.brain import Brain, locked
from acorns.agent.learning.advice import fault_of
from acorns.agent.presets import PRESETS
from acorns.launch import link
from acorns.launch.terminal import progress_bar, say, warn
from acorns.protocols import messages as m
from acorns.protocols.errors import AcornsError


def sleep(arguments: Namespace) -> None:
    if arguments.preset and not arguments.bus:
        _change_ears(arguments)
    with progress_bar() as progress, link.link(arguments, progress) as ask:
        slept = ask(m.Sleep()).slept
    assert slept
    show_findings(slept, lambda episode: f"episode {episode}", None)
    kept = "" if slept.adopted else " The refit was no better, so the model before it was kept."
    say(f"Slept: generation {slept.generation}.{kept}")


def _change_ears(arguments: Namespace) -> None:
    preset, folder = PRESETS[link.known_preset(arguments.preset)], link.brain_folder(arguments)
    with Brain(folder) as brain:
        if brain.preset is preset:
            return
    if link.agent_runs(arguments):
        raise AcornsError("stop the agent before changing its brain's preset")
    preset.ears()
    with locked(folder, None) as brain, brain.writing():
        brain.change_preset(preset.name)


def show_findings(slept: m.Slept, name: Callable[[int], str | None], tags: set[str] | None) -> None:
    for doubt in slept.doubts:
        if place := name(doubt.episode):
            believed = " ".join(doubt.believed) or "none of my words"
            given = f"doubted {' '.join(doubt.given)}; sounds like" if doubt.given else "filled in"
            say(f"{place}: {given} {believed} ({doubt.confidence:.2f})")
    doubted = slept.believed
    for take in slept.takes:
        if take.episode not in doubted and (place := name(take.episode)):
            warn(f"warning: {place} {fault_of(take)}")
    for first, second in slept.alike:
        if tags is None or tags & {first, second}:
            warn(f"warning: {first} sounds like {second}")
