"""CURVE keys. An agent's folder has `server` and `authorized/`; a client's has `client` and the server's public key."""

import re
import shutil
from pathlib import Path
from typing import Any

import zmq
import zmq.auth

from acorns.protocols.address import private_folder
from acorns.protocols.errors import AcornsError


def make_keys(folder: Path) -> None:
    """Makes the agent's keys, and those of clients on its own machine, unless they are there."""
    private_folder(private_folder(folder) / "authorized")
    if not (folder / "server.key_secret").exists():
        _make_pair(folder, "server")
    if not (folder / "client.key_secret").exists():
        shutil.copy(_make_pair(folder, "client"), folder / "authorized" / "local.key")


def make_client_keys(folder: Path, name: str) -> Path:
    """Authorises a new client, and returns the folder to copy to its machine."""
    if not re.fullmatch(r"\w[\w.-]{0,60}", name) or name == "local":
        raise AcornsError(f"{name!r} cannot name a client: use letters, digits, - and _, and not 'local'")
    make_keys(folder)
    if (authorized := folder / "authorized" / f"{name}.key").exists():
        raise AcornsError(f"the client {name} has keys already; delete {authorized} to revoke them")
    bundle = private_folder(folder / "clients" / name)
    shutil.copy(_make_pair(bundle, "client"), authorized)
    shutil.copy(folder / "server.key", bundle)
    return bundle


def secure_client(socket: zmq.Socket[Any], folder: Path) -> None:
    socket.curve_publickey, socket.curve_secretkey = load_key(folder / "client.key_secret")
    socket.curve_serverkey = load_key(folder / "server.key")[0]


def secure_server(socket: zmq.Socket[Any], folder: Path) -> None:
    socket.curve_publickey, socket.curve_secretkey = load_key(folder / "server.key_secret")
    socket.curve_server = True


class Authorized:
    """Tells ZeroMQ's authenticator whom to let in. It looks at each connection, so a new key needs no restart."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "authorized"

    def callback(self, domain: str, key: bytes) -> bool:
        try:
            return key in zmq.auth.load_certificates(self.folder)
        except OSError, ValueError:
            return False


def _make_pair(folder: Path, name: str) -> str:
    public, secret = zmq.auth.create_certificates(folder, name)
    Path(secret).chmod(0o600)
    return public


def load_key(path: Path) -> tuple[bytes, bytes]:
    try:
        public, secret = zmq.auth.load_certificate(path)
    except OSError, ValueError:
        raise AcornsError(f"a tcp bus needs keys, and there is none in {path}: make them with `acorns keys`") from None
    return public, secret or b""
