"""What a process needs to know when it starts."""

import gc
import importlib
import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from acorns.protocols.address import Address

NODES = ("proxy", "capture", "frontend", "quantizer", "recognizer", "dialogue", "voice", "curious")
_IN_FOLDERS = {"proxy": "runtime.proxy", "voice": "sound.voice", "sleep": "sleep.worker"}
REFUSED = 78
"""The exit code of a process that has told, on its standard output, why it cannot work. A restart would not help."""


@dataclass
class Options:
    brain: str
    bus: str | None = None  # the brain's own, by default
    keys: str | None = None
    preset: str | None = None
    verbose: bool = False
    supervised: bool = False  # then it ends when its standard input closes

    also_bus: str | None = None  # where the proxy listens besides
    device: str | None = None
    channel: int | None = None
    source: str | None = None
    speaker: str | None = None
    resume_sample: int | None = None  # after a restart: about where the stream has got to
    resume_unix: float | None = None  # and when it was there

    # In an exact replay, lessons and sleeps take effect just where they did. In a loose one they are decided anew.
    replay: Literal["exact", "loose"] | None = None
    checkpoint: str | None = None  # the folder with the nodes' states
    quiet_until: int = 0  # the sample before which nothing is reported

    def addresses(self) -> set[Address]:
        """Where the proxy listens."""
        from acorns.protocols.address import Address  # not above: `acorns --help` needs no ZeroMQ

        return {Address.of(self.brain, bus, self.keys) for bus in (self.bus, self.also_bus or self.bus)}

    def command(self, name: str) -> list[str]:
        return [sys.executable, "-P", "-m", "acorns.nodes", name, json.dumps(asdict(self))]

    def spawn(
        self, name: str, stdin: int = subprocess.PIPE, stdout: int = subprocess.PIPE, stderr: int | None = None
    ) -> subprocess.Popen[str]:
        """Starts a process that the terminal's Ctrl-C does not reach, and that cannot outlive this one."""
        command = replace(self, supervised=True).command(name)
        environment = os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"}
        return subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env=environment,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )


def module_of(name: str) -> str:
    """The module whose `main` is this process."""
    return f"acorns.nodes.{_IN_FOLDERS.get(name, name)}"


def import_for_good(module: str) -> ModuleType:
    """What is imported stays, so collecting garbage among it only costs time, and copies a forked node's pages."""
    gc.disable()
    try:
        return importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def limit_threads() -> None:
    """Call it before numpy is imported. On work this small, a pool of BLAS threads only spins."""
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"
