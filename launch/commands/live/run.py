"""Starts the agent, and shows what it hears."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from acorns.agent.brain import Brain, locked
from acorns.agent.presets import PRESETS
from acorns.launch import link
from acorns.launch.commands.bridges.ui import page
from acorns.launch.commands.live.node import check_ends, options_of
from acorns.launch.supervision.supervisor import Supervisor
from acorns.launch.terminal import describe, note, plain, say
from acorns.protocols.address import is_served
from acorns.protocols.client import CHAIN, Client
from acorns.protocols.errors import AcornsError
from acorns.protocols.keys import load_key
from acorns.protocols.messages import MUTED_BY, Gap, Level, Question, Response, Slept

METER_CELLS, METER_FLOOR_DB = 30, -70


def run(arguments: Namespace) -> None:
    options, folder, preset = options_of(arguments), link.brain_folder(arguments), link.chosen_preset(arguments)
    options.also_bus = arguments.bus
    for address in options.addresses():
        if is_served(address):
            raise AcornsError(f"an agent is already running on this brain or bus ({address.url})")
        if address.is_tcp and address.url == arguments.bus:
            load_key(address.key_folder / "server.key_secret")
    check_ends(options, not arguments.no_capture)
    if not Brain.exists(folder):
        note(f"Making a new brain in {folder} (preset {preset}).")
        PRESETS[preset].ears()
    with locked(folder, preset):
        pass
    nodes = ["capture"] * (not arguments.no_capture) + [*CHAIN] + ["voice"] * (options.speaker is not None)
    nodes += ["curious"] * arguments.curious
    with (
        suppress(KeyboardInterrupt),
        page(arguments, options),
        _meter() as meter,
        Supervisor(options, nodes, note) as supervisor,
    ):
        _watch(supervisor, meter)


def _watch(supervisor: Supervisor, meter: Callable[[Level | None, str], None] | None) -> None:
    options, shown, level = supervisor.options, None, None
    client = Client(options.brain, keys=options.keys, name="terminal")
    topics = ["response", "question", "slept", *(["level"] if meter else [])]
    with client.listen(*topics, origins=("live", "lesson", "replay"), max_age=None) as messages:
        patience = 0.5 if options.source else 1  # a file's end should show soon
        while (message := messages.get(0.05 if shown is None else patience)) or not supervisor.finished.is_set():
            problem = supervisor.problem
            if problem == f"{MUTED_BY}voice":  # each answer aloud would add two lines
                problem = shown or ""
            if problem != shown and (supervisor.ready or shown is not None) and not supervisor.finished.is_set():
                heard = options.source or options.device or "the bus"
                label = "Not listening" if problem.startswith(MUTED_BY) else "Problem"
                note(f"{label}: {problem}" if problem else f"Listening to {heard}. Ctrl-C stops.")
                shown = problem
            if isinstance(message, Level):
                level = message
            elif isinstance(message, Response):
                say(f"{message.start:8.1f} s  {'(a lesson)' if message.origin == 'lesson' else describe(message)}")
            elif isinstance(message, Question):
                times, how = ", ".join(f"{start:.1f}" for start in message.starts), f"--question {message.number}"
                say(f"What is it that I heard at {times} s? Tell me with `acorns answer TAG {how}`.")
            elif isinstance(message, Slept):
                note(f"Slept: generation {message.generation}.")
            elif isinstance(message, Gap) and "restarted" in message.reason:
                note(f"Gap: {message.reason}")
            if meter:
                meter(level, problem)
    supervisor.check()


@contextmanager
def _meter() -> Iterator[Callable[[Level | None, str], None] | None]:
    """A line at the foot of the terminal that shows the input's level, or what is wrong."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    def show(level: Level | None, problem: str) -> None:
        if problem or level is None:
            line = Text(plain(problem or "starting"), "yellow")
        else:
            cells = max(0, min(METER_CELLS, round(METER_CELLS * (1 - level.level_db / METER_FLOOR_DB))))
            bar = ("#" * cells, "green" if level.speaking else "cyan"), ("." * (METER_CELLS - cells), "dim")
            line = Text.assemble(*bar, f" {level.level_db:4.0f} dB  {'speech' * level.speaking}")
        if line != live.renderable:
            live.update(line, refresh=True)

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()) as live:
        show(None, "")
        yield show
