"""Drives the real command and the real processes."""

import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import pytest

from acorns.nodes.player import Player
from acorns.protocols.audio import read_audio, rechunk, write_audio
from acorns.protocols.client import Client, NoAgent
from acorns.protocols.messages import Response, Teach
from acorns.protocols.speech import RATE

ROOT = Path(__file__).parents[2]
SPEECH = Path(__file__).with_name("speech")
KNOWN = ["banana", "telephone", "window"]
ACORNS = [sys.executable, "-P", "-m", "acorns.launch"]
PATIENCE = 120  # generous, for a loaded machine: no test measures time


def need(condition, what):
    """Skips a test that the machine cannot run, except in CI."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@cache
def clip(name):
    """A synthetic word, such as `banana-0`."""
    return read_audio(SPEECH / f"{name}.opus", 30)


def pause(seconds=1.5):
    return np.random.default_rng(0).normal(0, 5e-4, int(seconds * RATE)).astype(np.float32)


def talk(*names):
    return np.concatenate([pause(), *(part for name in names for part in (clip(name), pause()))])


def wav(path, samples):
    write_audio(path, [samples])
    return path


def lesson_csv(path, words, takes=(0, 1, 2)):
    rows = [f"{SPEECH / f'{word}-{take}.opus'},{word}\n" for word in words for take in takes]
    path.write_text("audio,tags\n" + "".join(rows), encoding="utf-8")
    return path


def acorns(*arguments, ok=True, prefix=(), **options):
    command = [*prefix, *ACORNS, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=3 * PATIENCE, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, (done.returncode, done.stdout, done.stderr)
    return done


def importing_from(folder):
    """An environment in which Python looks in this folder first."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def json_lines(*arguments, **options):
    return [json.loads(line) for line in acorns(*arguments, "--json", **options).stdout.splitlines()]


def refusal(*arguments, **options):
    """The one line with which a command refuses."""
    (line,) = acorns(*arguments, ok=False, **options).stderr.splitlines()
    return line


def recognized(brain, name):
    (answer,) = json_lines("recognize", SPEECH / f"{name}.opus", "--brain", brain)
    return [word["tag"] for word in answer["words"]]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def first(subscription, wanted=lambda _: True):
    deadline = time.monotonic() + PATIENCE
    while (message := subscription.get(0.5)) is None or not wanted(message):
        assert time.monotonic() < deadline, "the message did not come"
    return message


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def memory_mb(processes):
    """Their proportional set size, as it would be if no other program shared their libraries."""
    own, files = 0, {}
    for process in processes:
        own += 1024 * int(re.search(r"Pss_Anon: *(\d+)", Path(f"/proc/{process.pid}/smaps_rollup").read_text())[1])
        for region in process.memory_maps():
            files[region.path] = max(files.get(region.path, 0), region.rss - region.anonymous)
    return round((own + sum(files.values())) / 1e6)


class Background:
    """A program whose lines can be read as they come. Its standard error is in `log`."""

    def __init__(self, command, **options):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(list(map(str, command)), stdout=pipe, stderr=pipe, encoding="utf-8", **options)
        self._lines, self.log = queue.SimpleQueue(), []
        pairs = (self.process.stdout, self._lines.put), (self.process.stderr, self.log.append)
        self._readers = [threading.Thread(target=self._read, args=pair, daemon=True) for pair in pairs]
        for reader in self._readers:
            reader.start()

    @staticmethod
    def _read(stream, keep):
        with stream:
            for line in stream:
                keep(line.rstrip("\n"))

    def line(self):
        return self._lines.get(timeout=PATIENCE)

    def await_log(self, text):
        until(lambda: any(text in line for line in self.log), f"{text!r} in the log")

    def wait(self):
        code = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join(PATIENCE)
        return code

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.stop(signal.SIGTERM)
        print(*self.log, sep="\n", file=sys.stderr)


class Agent(Background):
    """`acorns run`, ready. Unless it is given an input, `say` feeds it audio as fast as it can take it."""

    def __init__(self, brain, *arguments, prefix=(), **options):
        super().__init__([*prefix, *ACORNS, "run", "--brain", brain, *(arguments or ["--no-capture"])], **options)
        self.brain, self.client, self._player = brain, Client(brain, patience=PATIENCE), None
        self.responses, self._deadline = [], float("inf")
        try:
            self.wait_ready()
        except BaseException:
            self.__exit__()
            raise

    def status(self):
        assert self.process.poll() is None, self.log
        with suppress(NoAgent):
            return self.client.status()
        return {}

    def wait_ready(self):
        until(lambda: (found := self.status()) and all(health.ready for health in found.values()), "the agent")

    def pid(self, name):
        found = until(lambda: (found := self.status()) and "supervisor" in found and found)
        return int(found["supervisor"].detail["proxy"]) if name == "proxy" else found[name].pid

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @property
    def player(self):
        self._player = self._player or Player(self.client.address, "live", ["response"], self._hear, self._check)
        return self._player

    def _check(self):
        if self.process.poll() is not None or time.monotonic() > self._deadline:
            raise NoAgent("the agent has ended, or does not answer")

    def _hear(self, envelope):
        if isinstance(envelope.message, Response):
            self.responses.append(envelope.message)

    def play(self, samples):
        """The responses to this audio."""
        before, self._deadline = len(self.responses), time.monotonic() + PATIENCE
        while not self.player.bus.wait_connected(0.1):
            self._check()
        self.player.play(rechunk([samples], RATE // 10))
        self.player.settle()
        return self.responses[before:]

    def say(self, *names):
        """The tags heard in these clips."""
        return [word.tag for response in self.play(talk(*names)) for word in response.words]

    def teach(self, tag, name, speaker=""):
        request = Teach([tag], PATIENCE, speaker)
        said = []
        return self.client.request(request, lambda news: said or said.append(self.say(name)))

    def __exit__(self, *_):
        if self._player:
            self._player.bus.close()
        self.client.close()
        super().__exit__()
