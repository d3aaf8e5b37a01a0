"""A whole brain in one file: a copy of its database, without the log and all else that can be rebuilt."""

import os
import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from acorns.agent.brain import Brain, Entry, digest
from acorns.protocols.errors import AcornsError

STAGED = "restoring"
"""With a number as its suffix: a backup that waits in the brain's folder for whoever holds the lock."""


def save_backup(brain: Brain, path: Path) -> int:
    """Writes the brain as it is at one moment, whole or not at all. Returns the number of episodes."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(0o600, exist_ok=False)
        with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
            brain.copy_to(copy, log=False)
            count: int = copy.execute("SELECT count(*) FROM episodes").fetchone()[0]
        draft.replace(path)
    except (OSError, sqlite3.Error) as error:
        raise AcornsError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None
    finally:
        if draft.exists():
            draft.unlink()
    return count


def clear_staged(brain: Brain) -> None:
    """Removes the copies of a backup that a killed restore has left."""
    for path in brain.folder.glob(f"*{STAGED}.*"):
        path.unlink(missing_ok=True)


def open_backup(path: Path) -> Brain:
    """A backup, once every episode's audio has been checked against its digest."""
    path.open("rb").close()  # for the system's own word on what is wrong
    if not path.is_file() or not path.stat().st_size:
        raise AcornsError(f"{path} is not a whole backup: it is empty, or not a file")
    backup = None
    try:
        backup = Brain(path.parent, path.name)
        digests, _, _ = backup.digests(), backup.preset, backup.settings
        for entry in backup.entries():
            if digest(backup.example(entry).samples) != digests[entry.id]:
                raise AcornsError(f"the audio of episode {entry.id} is damaged")
    except (AcornsError, ValueError, TypeError) as error:
        if backup:
            backup.close()
        raise AcornsError(f"{path} is not a whole backup: {str(error).rpartition(': ')[2]}") from None
    return backup


def restore_backup(brain: Brain, backup: Brain) -> list[int]:
    """Makes the brain's episodes and settings those of the backup, and returns the episodes that this erased.

    These are changes like any other, so a running agent follows them, and no episode's number gets another meaning.
    """
    present: dict[str, list[Entry]] = defaultdict(list)
    digests, wanted = brain.digests(), backup.digests()
    for entry in brain.entries():
        present[digests[entry.id]].append(entry)
    for entry in backup.entries():
        if not (twins := present[wanted[entry.id]]):
            brain.add(backup.example(entry), least_id=entry.id)
        elif (twin := twins.pop(0)) != replace(entry, id=twin.id):
            brain.retag(replace(entry, id=twin.id))
    erased = [entry.id for twins in present.values() for entry in twins]
    for episode in erased:
        brain.erase(episode)
    brain.configure(backup.settings)
    return erased
