"""Which source a sound server gives this process.

PulseAudio and PipeWire silently move a stream whose source is unplugged, and may leave it there when that is back.
"""

import json
import os
import shutil
import subprocess
import time
from contextlib import suppress
from typing import Any

LOOK_SECONDS = 60.0  # while the server tells of each change: a look costs as much as a second of listening
FIRST_LOOKS = 5  # that find no stream, after which the device is taken to be no sound server's
SUBSCRIBE = "LC_ALL=C pactl subscribe & exec >&-; read _; kill $!"  # it ends with its standard input


class Route:
    def __init__(self) -> None:
        self.name = ""  # of the source in use
        self._index = -1
        self._home = ("", -1)  # the name and index of the source that is wanted
        self._due, self._looks = 0.0, FIRST_LOOKS if shutil.which("pactl") else 0
        self._news: subprocess.Popen[bytes] | None = None

    def follow(self) -> None:
        """Looks, if it is time to, and takes back a microphone that has been plugged in again."""
        if not (self._changed() or time.monotonic() >= self._due) or not (self.name or self._looks):
            return
        self._looks, told = max(0, self._looks - 1), self._news is not None
        with suppress(subprocess.SubprocessError, OSError, ValueError, KeyError, StopIteration):
            self._due = time.monotonic() + 1
            self._look()
            self._news = self._news or _subscribed()
            if told and self.name == self._home[0]:
                self._due += LOOK_SECONDS

    def close(self) -> None:
        if self._news:
            with self._news:
                self._news = None

    def _changed(self) -> bool:
        """Whether the server has told of a source or a stream from one, or has gone."""
        if not self._news or not self._news.stdout or (news := self._news.stdout.read()) is None:
            return False
        if not news:
            self.close()
        return not news or b" source" in news

    def _look(self) -> None:
        pid = str(os.getpid())
        stream = next(s for s in _listed("source-outputs") if s["properties"].get("application.process.id") == pid)
        if stream["source"] == self._index == self._home[1]:
            return
        sources = {source["name"]: source["index"] for source in _listed("sources")}
        self.name, self._index = next(pair for pair in sources.items() if pair[1] == stream["source"])
        home, index = self._home
        if home in ("", self.name) or sources.get(home) == index:  # if it never left, the move was someone's wish
            self._home = (self.name, self._index)
        elif home in sources:
            _pactl("move-source-output", str(stream["index"]), home)


def _subscribed() -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    process = subprocess.Popen(["sh", "-c", SUBSCRIBE], bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    assert process.stdout
    os.set_blocking(process.stdout.fileno(), False)
    return process


def _listed(kind: str) -> Any:
    return json.loads(_pactl("-f", "json", "list", kind))


def _pactl(*arguments: str) -> bytes:
    return subprocess.run(["pactl", *arguments], capture_output=True, timeout=1).stdout
