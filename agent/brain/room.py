"""Room on a full disk. Erasing takes space too, for the database's journal, so a brain keeps some in reserve."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress

from acorns.agent.brain import CACHE, Brain
from acorns.agent.brain.database import DiskFull

RESERVE = "reserve"
RESERVE_BYTES = 3 * 2**20  # the journal of the longest episode takes 2 MB


def keep_reserve(brain: Brain) -> None:
    """Fills the reserve, as far as the disk allows."""
    with suppress(OSError):
        descriptor = os.open(brain.folder / RESERVE, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with open(descriptor, "ab") as file:
            file.write(os.urandom(max(0, RESERVE_BYTES - file.tell())))  # a file system may compress zeros away


def with_room[Result](brain: Brain, work: Callable[[], Result]) -> Result:
    """Does the work; on a full disk, again in the space of the reserve and the cache."""
    with suppress(DiskFull):
        return work()
    (brain.folder / RESERVE).unlink(missing_ok=True)
    shutil.rmtree(brain.folder / CACHE, ignore_errors=True)
    return work()
