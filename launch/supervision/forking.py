"""Starts nodes: through the forker on Linux, and elsewhere each as a program of its own."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from acorns.nodes.runtime.options import Options
from acorns.nodes.runtime.vigil import Vigil
from acorns.protocols.closing import Closing
from acorns.protocols.errors import AcornsError

FORK_SECONDS = 60  # the first start on a slow machine compiles
REPORT_SECONDS = 1.0  # for the forker to report the end of a node that was killed
UNKNOWN_END = 1  # the exit code of a node that has outlived its forker


class Forked(Closing):
    """A forked node, with as much of `subprocess.Popen` as the supervisor uses."""

    def __init__(
        self, requests: socket.socket, forker: int, dismiss: Callable[[], None], name: str, options: Options
    ) -> None:
        """`dismiss` ends the forker."""
        self._dismiss = dismiss
        (stdin, to_stdin), *outputs = (os.pipe() for _ in range(4))
        theirs = [stdin, *(writing for _, writing in outputs)]
        self.stdin, self._status = os.fdopen(to_stdin, "w"), os.fdopen(outputs[2][0], "rb", buffering=0)
        self.stdout, self.stderr = (os.fdopen(o[0], encoding="utf-8", errors="replace") for o in outputs[:2])
        self.returncode: int | None = None
        self._news = select.poll()
        self._news.register(self._status, select.POLLIN)
        with suppress(ConnectionError):
            socket.send_fds(requests, [json.dumps([name, asdict(replace(options, supervised=True))]).encode()], theirs)
        for end in theirs:
            os.close(end)
        vigil = Vigil(forker)
        while not (news := self._news.poll(500)) and not vigil.look() and vigil.waited < FORK_SECONDS:
            pass
        self.pid = int(self._status.readline() or 0) if news else 0
        """0 if the forker did not answer."""

    def _ended(self, timeout: float) -> int | None:
        if self.returncode is None and self._news.poll(1000 * timeout):
            self.returncode = int(self._status.readline() or UNKNOWN_END)
        return self.returncode

    def poll(self) -> int | None:
        return self._ended(0)

    def wait(self, timeout: float) -> None:
        if self._ended(timeout) is None:
            raise subprocess.TimeoutExpired(str(self.pid), timeout)

    def kill(self) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            if self._ended(REPORT_SECONDS) is None:
                self._dismiss()

    def close(self) -> None:
        self._ended(FORK_SECONDS if self.pid else 0)
        for file in (self.stdin, self.stdout, self.stderr, self._status):
            file.close()


type Process = Forked | subprocess.Popen[str]


class Starter(Closing):
    """The nodes do not depend on the forker once they run. If it has gone when one is needed, another is started."""

    def __init__(self) -> None:
        self._forker: tuple[subprocess.Popen[str], socket.socket] | None = None

    def start(self, name: str, options: Options) -> Process:
        if sys.platform != "linux":  # on macOS, the system's libraries do not survive a fork
            return options.spawn(name, stderr=subprocess.PIPE)
        for _ in range(2):
            if self._forker is None:
                ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    self._forker = options.spawn("forker", stdin=theirs.fileno(), stdout=subprocess.DEVNULL), ours
            if (process := Forked(self._forker[1], self._forker[0].pid, self.close, name, options)).pid:
                return process
            process.close()
            self.close()
        raise AcornsError(f"the {name} could not be started, because the forker has failed twice")

    def close(self) -> None:
        if self._forker:
            (process, requests), self._forker = self._forker, None
            with process, requests:
                process.kill()
