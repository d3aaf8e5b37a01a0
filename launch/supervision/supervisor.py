"""Starts an agent's processes, restarts those that die or hang, and leaves none behind."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Self

import psutil

from acorns.launch.supervision.forking import Starter
from acorns.nodes.runtime.options import REFUSED, Options
from acorns.nodes.runtime.vigil import LOOK_SECONDS, Vigil
from acorns.protocols.address import Address, claim
from acorns.protocols.bus import Bus
from acorns.protocols.client import CHAIN
from acorns.protocols.codec import Malformed
from acorns.protocols.errors import AcornsError
from acorns.protocols.keys import make_keys
from acorns.protocols.messages import Gap, Health, Ping
from acorns.protocols.speech import RATE

MAX_RESTARTS, RESTART_SPAN_SECONDS = 5, 60
PING_SECONDS = 2.0
BUSY_SECONDS = 30.0  # for which a node that is at work may leave pings unanswered
START_SECONDS = 60.0  # for which one that is starting may do nothing, as when it waits for a download
REJOIN_SECONDS = 0.5  # for subscribers to find a new proxy before they are told of the gap


class Child:
    """A node, through all its restarts."""

    def __init__(self, name: str, options: Options, starter: Starter, log: Callable[[str], None]) -> None:
        self.name, self._starter, self._log = name, starter, log
        self.restarts = 0
        self.deaths: deque[float] = deque(maxlen=MAX_RESTARTS + 1)
        self._place = (0, time.time())  # the last sample that it reported, and when
        self.start(options)

    def start(self, options: Options) -> None:
        self.health: Health | None = None
        self.hung = False
        self._vigil: Vigil | None = None  # while an answer is due
        self.process = self._starter.start(self.name, options)
        self._relay = threading.Thread(target=self._relay_log, args=(self.process.stderr,), daemon=True)
        self._relay.start()

    def heard(self, health: Health) -> None:
        self.health, self._vigil = health, None
        if health.sample != self._place[0]:
            self._place = (health.sample, time.time())

    def asked(self) -> None:
        self._vigil = self._vigil or Vigil(self.process.pid)

    def hangs(self) -> bool:
        if (vigil := self._vigil) is None:
            return False
        idle = vigil.look()
        if self.health is None:
            return (idle and vigil.stopped) or vigil.idle > START_SECONDS
        return idle or vigil.waited > BUSY_SECONDS

    def kill(self) -> None:
        self.hung = True
        with suppress(psutil.Error):  # its children end with it by themselves, but not if they hang too
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        self.process.kill()

    def resuming(self, options: Options) -> Options:
        """The stream is taken to have run on for as long as that could have gone unreported."""
        sample, then = self._place
        unseen = min(max(0.0, time.time() - then), PING_SECONDS + 1)
        return replace(options, resume_sample=sample + int(unseen * RATE), resume_unix=then + unseen)

    def reap(self) -> str:
        """Waits for the process, and returns its last words."""
        with self.process as process:
            assert process.stdin and process.stdout
            process.stdin.close()
            try:
                process.wait(3)
            except subprocess.TimeoutExpired:
                self.kill()
            self._relay.join(3)
            return process.stdout.read().strip()

    def _relay_log(self, lines: IO[str]) -> None:
        with suppress(ValueError, OSError):
            for line in lines:
                self._log(line.rstrip())


class Supervisor:
    """Runs the nodes for as long as it is entered. It works in a thread; `check` raises what went wrong there."""

    def __init__(self, options: Options, nodes: Sequence[str], log: Callable[[str], None] | None = None) -> None:
        self.options, self.address = options, Address.of(options.brain, options.bus, options.keys)
        self.finished = threading.Event()  # the source file has been heard, or the agent has failed
        self._names = list(nodes)
        self._log = log or (lambda line: print(line, file=sys.stderr, flush=True))
        self._children: dict[str, Child] = {}
        self._news: list[Gap] = []
        self._error: Exception | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for address in self.options.addresses():
                stack.enter_context(claim(address, "supervisor"))
            if self.address.is_tcp:  # on Windows, where even the local bus needs keys
                make_keys(self.address.key_folder)
            bus = stack.enter_context(Bus(self.address, "supervisor", ["health", "ping"]))
            starter = stack.enter_context(Starter())
            stack.callback(self._stop_children)
            for name in ("proxy", *self._names):
                self._children[name] = Child(name, self.options, starter, self._log)
            thread = threading.Thread(target=self._run, args=(bus,), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self.finished.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def ready(self) -> bool:
        return all((health := self._children[name].health) and health.ready for name in self._names)

    @property
    def problem(self) -> str:
        """What keeps the agent from working, if anything does."""
        for name in self._names:
            health = self._children[name].health
            if health is None or health.problem:
                return health.problem if health else f"the {name} is starting"
        return ""

    def check(self) -> None:
        if self._error:
            raise self._error

    def wait_ready(self) -> None:
        while not self.ready and not self.finished.wait(0.02):
            pass
        self.check()

    def _run(self, bus: Bus) -> None:
        try:
            next_ping = next_look = settled = 0.0
            while not self.finished.is_set():
                answered = self._listen(bus)
                if time.monotonic() > next_ping:
                    next_ping = time.monotonic() + (PING_SECONDS if bus.connected else 0.1)
                    self._ping(bus)
                if answered and time.monotonic() < next_look:  # answers come in bursts
                    continue
                next_look = time.monotonic() + LOOK_SECONDS
                # Behind a hung proxy all are silent, and a hung node cannot be told from the rest: all start anew.
                for child in [child for child in self._children.values() if child.hangs()]:
                    child.kill()
                for child in self._children.values():
                    if child.process.poll() is not None:
                        self._restart(child)
                if not (bus.connected and all(map(bus.present, CHAIN))):
                    settled = time.monotonic() + REJOIN_SECONDS
                while self._news and time.monotonic() > settled:
                    bus.publish(self._news.pop(0))
        except Exception as error:
            self._error = error
            self.finished.set()

    def _listen(self, bus: Bus) -> bool:
        """Whether a message came."""
        with suppress(Malformed):
            envelope = bus.receive(0.5 if self.ready else 0.1)
            if envelope and isinstance(envelope.message, Health):
                child = self._children.get(envelope.message.name)
                if child and (envelope.message.pid == child.process.pid or os.name != "posix"):
                    child.heard(envelope.message)
            elif envelope and envelope.header.run == bus.run:  # the proxy's answer is to pass the ping on
                proxy = self._children["proxy"]
                proxy.heard(Health("proxy", proxy.process.pid, True))
            elif envelope:
                detail = {f"restarts.{name}": str(child.restarts) for name, child in self._children.items()}
                detail |= {"nodes": " ".join(self._names), "proxy": str(self._children["proxy"].process.pid)}
                bus.publish(Health("supervisor", os.getpid(), True, detail=detail))
            return envelope is not None
        return True

    def _ping(self, bus: Bus) -> None:
        bus.publish(Ping())
        if not self.options.replay:  # there the dialogue waits for each sleep
            for child in self._children.values():
                child.asked()

    def _restart(self, child: Child) -> None:
        last_words, code = child.reap(), child.process.returncode or 0
        if code == REFUSED and (child.health is None or child.name in ("capture", "proxy")):
            raise AcornsError(last_words)  # it could not even start, or its input is no good
        if code == 0 and child.name == "capture" and self.options.source:
            return self.finished.set()
        how = f"the {child.name} {f'was killed by signal {-code}' if code < 0 else f'ended with code {code}'}"
        how = f"the {child.name} stopped answering" if child.hung else how
        how += f" ({last_words[:300]})" if last_words else ""
        child.deaths.append(time.monotonic())
        if self.options.replay:
            raise AcornsError(f"{how}, so the replay would not be true")
        if len(child.deaths) > MAX_RESTARTS and child.deaths[-1] - child.deaths[0] < RESTART_SPAN_SECONDS:
            raise AcornsError(f"{how}, after {MAX_RESTARTS} restarts within {RESTART_SPAN_SECONDS} s; giving up")
        child.restarts += 1
        self._news.append(Gap(child.name, f"{how}, and was restarted"))
        child.start(child.resuming(self.options))

    def _stop_children(self) -> None:
        living = [child for child in self._children.values() if child.process.stdin and not child.process.stdin.closed]
        for stdin in filter(None, (child.process.stdin for child in living)):
            stdin.close()
        for child in living:
            child.reap()


@contextmanager
def scratch_brain() -> Iterator[Path]:
    """A folder for a brain that is thrown away afterwards, with the private bus that follows from it."""
    with tempfile.TemporaryDirectory(prefix="acorns-") as folder:
        brain = Path(folder, "brain")
        try:
            yield brain
        finally:
            shutil.rmtree(Address.of(brain).folder, ignore_errors=True)
