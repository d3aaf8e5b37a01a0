"""Printing. Tags and file names come from outside, so they are never markup or escape codes."""

import json
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acorns.protocols.messages import Response
    from acorns.protocols.speech import Word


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


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def describe_words(words: Sequence["Word"]) -> str:
    return "  ".join(f"{word.tag} ({word.confidence:.2f})" for word in words)


def describe(response: "Response") -> str:
    if not response.attending:
        return "(not attending: the wake word comes first)"
    if response.decision == "unknown":
        return "I don't know that"
    question = f"did you mean {describe_words(response.candidates[:3])}?" if response.decision == "unsure" else ""
    return f"{describe_words(response.words)}  {question}".strip()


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


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
