"""The pipe from a process's parent, whose closing ends the process, however the parent went."""

import os
import threading
from collections.abc import Callable
from functools import cache


@cache
def _pipe() -> int:
    """Moves it off the standard input. On Windows, loading numpy waits for any read that is pending there."""
    pipe = os.dup(0)
    with open(os.devnull, "rb") as null:
        os.dup2(null.fileno(), 0)
    return pipe


def end_with_parent(take: Callable[[bytes], None] = lambda _: None) -> None:
    """`take` gets each line that the parent sends until then. All that is stored is safe at any moment."""

    def follow(pipe: int) -> None:
        with open(pipe, "rb", buffering=0) as lines:
            for line in lines:
                take(line)
        os._exit(0)

    threading.Thread(target=follow, args=(_pipe(),), daemon=True).start()


def hand_on() -> None:
    """Makes the pipe the standard input again, for the program that is about to replace this one."""
    os.dup2(_pipe(), 0)
