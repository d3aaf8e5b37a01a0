"""Machines for a test: network namespaces that reach nothing but each other."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

from harness import need

ADDRESSES = ("10.77.0.1", "10.77.0.2")


def _ip(*arguments, check=True):
    return subprocess.run(["ip", *arguments], check=check, capture_output=True).returncode == 0


@contextmanager
def cabled():
    """Two machines on one cable, each as the words that run a command on it. Loopback has no multicast."""
    names = [f"acorns-{side}{os.urandom(4).hex()}" for side in "ab"]
    with ExitStack() as stack:
        for name in names:
            need(shutil.which("ip") and _ip("netns", "add", name, check=False), "the right to make network namespaces")
            stack.callback(_ip, "netns", "delete", name)
        _ip("-n", names[0], "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", names[1])
        for name, address in zip(names, ADDRESSES, strict=True):
            _ip("-n", name, "address", "add", f"{address}/24", "dev", "cable")
            for link in ("lo", "cable"):
                _ip("-n", name, "link", "set", link, "up")
        yield [["ip", "netns", "exec", name] for name in names]
