"""The SQLite file of a brain: its tables, its version and its copies; and writing that a full disk may refuse."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from acorns.protocols.closing import Closing
from acorns.protocols.errors import AcornsError

FORMAT_VERSION = 1
# A rollback journal, not a write-ahead log: readers then write nothing, and erased audio lingers in no second file.
SCHEMA = f"""
BEGIN;
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE episodes (id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL, facts TEXT NOT NULL);
CREATE INDEX by_digest ON episodes (digest);
CREATE TABLE audio (episode INTEGER PRIMARY KEY, samples BLOB NOT NULL);
CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, action TEXT NOT NULL, episode INTEGER, detail TEXT,
                      ears TEXT, features BLOB);
CREATE TABLE answers (request TEXT PRIMARY KEY, reply TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Database(Closing):
    def __init__(self, path: Path) -> None:
        self.folder = folder = path.parent
        with self._explained():
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None)
        version = self._one("PRAGMA user_version")
        if version != FORMAT_VERSION:
            self.close()
            cause = "was made by a newer version of acorns" if version > FORMAT_VERSION else "is not an acorns brain"
            raise AcornsError(f"the brain in {folder} {cause} (format {version}; this version reads {FORMAT_VERSION})")
        self._rows("PRAGMA secure_delete = ON")
        self._rows("PRAGMA synchronous = EXTRA")

    def close(self) -> None:
        self._db.close()

    def copy_to(self, empty: sqlite3.Connection, audio: bool = True, log: bool = True) -> None:
        """Copies the brain as it is at one moment, with no trace of dropped audio."""
        tables = {"meta": "1" if log else "name NOT LIKE 'fingerprint %'", "episodes": "1"}
        tables |= {"audio": "episode IN (SELECT id FROM episodes)"} if audio else {}
        tables |= {"changes": "1", "answers": "1"} if log else {}
        empty.executescript(f"{SCHEMA} BEGIN;")
        with self.reading():
            for table, wanted in (tables | {"sqlite_sequence": "1"}).items():
                empty.execute(f"DELETE FROM {table}")
                for row in self._each(f"SELECT * FROM {table} WHERE {wanted}"):
                    empty.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        empty.execute("COMMIT")

    def serialize(self, audio: bool = True) -> bytes:
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
            self.copy_to(copy, audio)
            return copy.serialize()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """What is read inside belongs together. Keep it short: the writer waits."""
        self._rows("SAVEPOINT reading")
        try:
            yield
        finally:
            if self._db.in_transaction:
                self._rows("RELEASE reading")

    def _each(self, query: str, *values: object) -> Iterator[Any]:
        with self._explained():
            yield from self._db.execute(query, values)

    def _rows(self, query: str, *values: object) -> list[Any]:
        return list(self._each(query, *values))

    def _one(self, query: str, *values: object) -> Any:
        rows = self._rows(query, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OverflowError) as error:
            full = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
            raise (DiskFull if full else AcornsError)(f"cannot use the brain in {self.folder}: {error}") from None


class DiskFull(AcornsError):
    """There was no space for a change, and so it was not made."""


def write_atomically(path: Path, data: bytes, durable: bool = True, suffix: str = ".new") -> None:
    """Writes a file that only its owner can read. It appears whole or not at all."""
    draft = path.with_name(path.name + suffix)
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise (DiskFull if full else AcornsError)(f"cannot write {path}: {error.strerror}") from None
