"""Runs a bridge's event loop until a signal ends it."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


def run_until_signalled(main: Coroutine[Any, Any, None]) -> None:
    """The signals that raise KeyboardInterrupt cancel it instead.

    That exception may strike anywhere: a finaliser would swallow it, and elsewhere it could leave a program running.
    """
    numbers = [number for number in signal.valid_signals() if signal.getsignal(number) is signal.default_int_handler]
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(main)
        try:
            for number in numbers:
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
            with suppress(asyncio.CancelledError):
                loop.run_until_complete(task)
        finally:
            for number in numbers:
                signal.signal(number, signal.default_int_handler)
