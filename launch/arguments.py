"""The kinds of argument that commands share."""

import argparse
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, Protocol

from acorns.launch.terminal import warn


class Parser(argparse.ArgumentParser):
    add = argparse.ArgumentParser.add_argument

    def error(self, message: str) -> NoReturn:
        warn(f"{message} (see {self.prog} --help)")
        sys.exit(2)


class AddCommand(Protocol):
    def __call__(self, name: str, summary: str, json: bool = False) -> Parser: ...


def bounded(least: float, most: float = math.inf, kind: type = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value: float = kind(text)
        if not least <= value <= most or value == math.inf:
            bounds = f"at least {least:g}" + f" and at most {most:g}" * (most < math.inf)
            raise argparse.ArgumentTypeError(f"must be {bounds}")
        return value

    return number


seconds, share, count = bounded(0), bounded(0, 1), bounded(0, 10**9, int)


def speed(text: str) -> float | None:
    return None if text == "max" else bounded(0.01)(text)


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(text))


def add_input(command: Parser) -> argparse._MutuallyExclusiveGroup:
    inputs = command.add_mutually_exclusive_group()
    inputs.add_argument("--device", metavar="NAME", help="the microphone, by its name or a part of it")
    command.add("--channel", type=int, metavar="N", help="use this channel, from 1, and not the mean of all")
    return inputs


def add_process(command: Parser) -> argparse._MutuallyExclusiveGroup:
    inputs = add_input(command)
    inputs.add_argument("--source", type=path, metavar="FILE", help="hear this file in real time, and then stop")
    command.add("--speak", nargs="?", const="", metavar="SPEAKER", help="answer aloud, in the teacher's voice")
    command.add("--verbose", action="store_true", help="log more than problems")
    return inputs


def add_page(command: Parser, optional: bool = True) -> None:
    if optional:
        command.add("--ui", action="store_true", help="also serve the page for a browser")
    command.add("--port", type=bounded(0, 65535, int), default=0, help="for the page (default: any free one)")
    command.add("--no-browser", action="store_true", help="only print the page's address")
