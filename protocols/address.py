"""Where a bus is, and who may use it."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zmq

from acorns.protocols.errors import AcornsError

type PathLike = str | os.PathLike[str]
QUEUE_MESSAGES = 1000
MAX_IPC_PATH = 100  # a socket's path ends at 103 bytes on macOS, and 107 on Linux


def default_brain() -> Path:
    from platformdirs import user_data_path

    return Path(os.environ.get("ACORNS_BRAIN") or user_data_path("acorns", appauthor=False) / "brain")


def default_keys() -> Path:
    from platformdirs import user_config_path

    return Path(os.environ.get("ACORNS_KEYS") or user_config_path("acorns", appauthor=False) / "keys")


def runtime_folder() -> Path:
    """This user's folder of sockets. It ignores TMPDIR and XDG_RUNTIME_DIR, which differ for a service and a shell."""
    folder = Path(f"/tmp/acorns-{os.getuid()}") if os.name == "posix" else Path(tempfile.gettempdir(), "acorns")
    return private_folder(folder)


def private_folder(folder: Path) -> Path:
    """Makes the folder, or checks that no one else can get into it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = folder.lstat()
    if os.name == "posix" and (found.st_uid != os.getuid() or found.st_mode & 0o077 or not stat.S_ISDIR(found.st_mode)):
        raise AcornsError(f"{folder} must be a folder that only you can use (chmod 700)")
    return folder


@dataclass(frozen=True, slots=True)
class Address:
    """A bus: `ipc://FOLDER`, or `tcp://HOST:PORT`, which also uses the next port and needs keys."""

    url: str
    keys: str | None = None

    def __post_init__(self) -> None:
        tcp = re.fullmatch(r"tcp://([\w.*-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", self.url, re.ASCII)
        if not (tcp and 0 < int(tcp[2]) < 65535) and not re.fullmatch(r"ipc://[^@*\0].*", self.url):
            raise AcornsError(f"the bus {self.url!r} is neither ipc://FOLDER nor tcp://HOST:PORT")
        if not tcp and len(os.fsencode(self.folder / "out")) > MAX_IPC_PATH:
            raise AcornsError(f"the path of the bus {self.url} is too long for a socket")

    @classmethod
    def of(cls, brain: PathLike | None = None, bus: str | None = None, keys: PathLike | None = None) -> Address:
        """The bus that was named, or else the one that follows from the brain's path."""
        key_folder = None if keys is None else str(Path(keys).absolute())
        if bus is not None:
            return cls(bus, key_folder)
        digest = hashlib.sha256(os.fsencode(Path(brain or default_brain()).expanduser().resolve())).hexdigest()
        if zmq.has("ipc"):
            return cls(f"ipc://{runtime_folder() / digest[:16]}", key_folder)
        return cls(f"tcp://127.0.0.1:{20000 + 2 * (int(digest, 16) % 6000)}", key_folder)

    @property
    def is_tcp(self) -> bool:
        return self.url.startswith("tcp://")

    @property
    def key_folder(self) -> Path:
        return Path(self.keys) if self.keys else default_keys()

    @property
    def folder(self) -> Path:
        """Where the locks of this bus are, and its sockets if it is ipc."""
        if self.is_tcp:
            return runtime_folder() / f"tcp-{self.url.rpartition(':')[2]}"
        return Path(self.url.removeprefix("ipc://")).absolute()

    @property
    def endpoints(self) -> tuple[str, str]:
        """Where to publish, and where to subscribe."""
        if self.is_tcp:
            host, _, port = self.url.rpartition(":")
            return self.url, f"{host}:{int(port) + 1}"
        return f"ipc://{self.folder}/in", f"ipc://{self.folder}/out"

    def tune(self, socket: zmq.Socket[Any]) -> None:
        """Sets the options that every socket of this bus has."""
        socket.sndhwm = socket.rcvhwm = QUEUE_MESSAGES
        socket.linger = 200
        if self.is_tcp:
            # A cut cable closes nothing, so only missed heartbeats show it.
            socket.heartbeat_ivl, socket.heartbeat_timeout, socket.connect_timeout = 1000, 3000, 1000
            socket.ipv6 = "[" in self.url


@contextmanager
def claim(address: Address, role: str, timeout: float = 1.0) -> Iterator[None]:
    """Holds the one place of `proxy` or `supervisor` on a bus."""
    from filelock import FileLock, Timeout

    try:
        held = FileLock(private_folder(address.folder) / f"{role}.lock", mode=0o600).acquire(timeout)
    except Timeout:
        raise AcornsError(f"an agent is already running on this brain or bus ({address.url})") from None
    with held:
        yield


def is_served(address: Address) -> bool:
    """Whether an agent on this machine has the bus, even if it is starting or restarting."""
    if not address.folder.exists():
        return False
    private_folder(address.folder)
    try:
        with claim(address, "supervisor", 0.1), claim(address, "proxy", 0.1):
            return False
    except AcornsError:
        return True
