"""The sleep worker: one process for one sleep, at low priority, and the dialogue's handle on it."""

import json
import os
import queue
import subprocess
import threading
import time
from pathlib import Path

from acorns.agent.brain import Brain
from acorns.agent.brain_model import sleep_brain
from acorns.nodes.runtime.options import Options
from acorns.nodes.runtime.vigil import Vigil
from acorns.protocols.messages import Progress


class Worker:
    """A running sleep. What it did is read from the brain afterwards, so it can be killed at any moment."""

    def __init__(self, options: Options) -> None:
        self.error = ""
        self._process = options.spawn("sleep")
        self._vigil = Vigil(self._process.pid)
        self._progress: queue.SimpleQueue[Progress] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def running(self) -> bool:
        """Ask often: this is also what ends one that hangs."""
        if self._reader.is_alive() and self._vigil.look():
            self.error = "the sleep worker hung"
            self._process.kill()
        return self._reader.is_alive()

    def progress(self) -> list[Progress]:
        return [self._progress.get() for _ in range(self._progress.qsize())]

    def finish(self, kill: bool = False) -> None:
        """Waits for it to end. `error` then says why it failed, if it did."""
        if kill:
            self._process.kill()
        self._reader.join()
        with self._process as process:
            if code := process.wait():
                self.error = self.error or f"the sleep worker ended with code {code}"

    def _read(self) -> None:
        process: subprocess.Popen[str] = self._process
        for line in process.stdout or ():
            if line.startswith("[") and line.endswith("]\n"):
                self._progress.put(Progress(*json.loads(line)))
            else:
                self.error = line.strip()[:500]


def main(options: Options) -> None:
    if hasattr(os, "nice"):
        os.nice(10)

    last = 0.0

    def progress(stage: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > 0.25:
            last = time.monotonic()
            print(json.dumps([stage, int(done), int(total)]), flush=True)

    with Brain(Path(options.brain)) as brain:
        sleep_brain(brain, progress)
