"""Printing. Tags and file names come from outside, so they are never markup or escape codes."""

import json
import re
import shlex
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from acorns.protocols.wording import counted as counted

if TYPE_CHECKING:
    from acorns.agent.learning.advice import Finding
    from acorns.protocols.messages import Level, Response
    from acorns.protocols.speech import Word

METER = 30  # characters


def plain(text: str) -> str:
    """The text on one line, with control characters spelled out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda found: repr(found[0])[1:-1], text)


def say(text: str = "") -> None:
    print(plain(text), flush=True)


def note(text: str) -> None:
    """Something beside the result."""
    print(plain(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"acorns: {text}")


def say_json(value: object) -> None:
    from acorns.protocols.codec import jsonable

    print(json.dumps(value, default=jsonable), flush=True)


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip())


def say_finding(finding: Finding) -> None:
    say(f"  - {finding.text}")
    say(f"    {finding.remedy}")
    if finding.command:
        say(f"      acorns {shlex.join(finding.command)}")


def describe_words(words: Sequence[Word]) -> str:
    return "  ".join(f"{word.tag} ({word.confidence:.2f})" for word in words)


def describe(response: Response) -> str:
    if not response.attending and not response.words:
        return "(not attending: the wake word comes first, in a voice that it obeys)"
    who = f"{response.speaker}: " if response.speaker else ""
    if response.decision == "unknown":
        return f"{who}I don't know that"
    begin = {command.words[0].start for command in response.commands[1:] if command.words}
    said = "  ".join("|  " * (word.start in begin) + describe_words([word]) for word in response.words)
    if response.decision == "unsure" and response.candidates:
        said += f"  did you mean {describe_words(response.candidates[:3])}?"
    elif response.decision == "unsure":
        said += "  unsure: there was more, which I did not understand"
    return who + said.strip()


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Shows a stage, the steps done and the steps in all: as a bar on a terminal, and nowhere otherwise."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    name = progress.TextColumn("{task.description}", markup=False)
    columns: list[Any] = [progress.SpinnerColumn(), name, progress.BarColumn(), progress.TaskProgressColumn()]
    redirect = sys.stdout.isatty()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=redirect) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=plain(stage), completed=done, total=total or None)


@contextmanager
def level_meter() -> Iterator[Callable[[Level], None]]:
    """Shows how loud the input is: on the last line of a terminal, and nowhere otherwise."""

    def draw(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{text:<{METER + 12}}\r", end="", file=sys.stderr, flush=True)

    def show(level: Level) -> None:
        bar = ("#" if level.speaking else "-") * round(METER * min(1, 1 + level.level_db / 70))
        draw(f"  [{bar:<{METER}}] {level.level_db:.0f} dB")

    try:
        yield show
    finally:
        draw("")


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
