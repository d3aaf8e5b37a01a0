"""A brain's episodes: the truth, from which all else is derived, in SQLite, with a numbered log of changes."""

import hashlib
import io
import json
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, Self

import numpy as np

from acorns.agent.brain.database import SCHEMA, Database, write_atomically
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.preset import Preset
from acorns.agent.presets import PRESETS
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import EpisodeKind, Example, Settings, require
from acorns.protocols.speech import Floats

DATABASE = "episodes.sqlite"
GENERATIONS = "generations"
CACHE = "cache"
KEPT_ANSWERS = 1000


@dataclass(slots=True)
class Entry:
    """All that is known of an episode but its audio."""

    id: int
    samples: int
    tags: dict[str, float]
    kind: EpisodeKind
    source: str = ""
    speaker: str = ""
    wrong: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, id: int, example: Example) -> Self:
        return cls(id, len(example.samples), example.tags, example.kind, example.source, example.speaker, example.wrong)


@dataclass(slots=True)
class Change:
    number: int
    action: Literal["learn", "forget_episode", "forget_tag", "rethink"]
    episode: int
    detail: str  # the entry that was learned, or the tag that was forgotten
    ears: str  # the front-end that made the features
    features: Floats | None  # as they were heard, so that the lesson can be used before any sleep

    @property
    def entry(self) -> Entry:
        return Entry(**json.loads(self.detail))


class Brain(Database):
    """A brain's folder. Only the holder of its lock may change it; anyone may read."""

    def __init__(self, folder: Path, database: str = DATABASE) -> None:
        self.on_commit: Callable[[], None] = lambda: None
        require((folder / database).is_file(), f"there is no brain in {folder}: teach it something first")
        super().__init__(folder / database)

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / DATABASE).is_file()

    @staticmethod
    def create(folder: Path, preset: str) -> None:
        """Makes an empty brain, whole or not at all."""
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as memory:
            memory.executescript(SCHEMA)
            memory.executemany("INSERT INTO meta VALUES (?, ?)", [("preset", preset), ("settings", "{}")])
            write_atomically(folder / DATABASE, memory.serialize())

    @property
    def preset(self) -> Preset:
        name = self._one("SELECT value FROM meta WHERE name = 'preset'")
        require(name in PRESETS, f"the brain in {self.folder} has the preset {name!r}, which this version lacks")
        return PRESETS[name]

    @property
    def settings(self) -> Settings:
        return Settings(**json.loads(self._one("SELECT value FROM meta WHERE name = 'settings'")))

    @property
    def change(self) -> int:
        """The number of the last change."""
        return self._last("changes")

    def fingerprint(self, change: int) -> str | None:
        """Stands for all that a model is made from, as it was after this change. None if the log has no such change.

        The number alone does not: a folder that was copied back uses its numbers again, for other changes.
        """
        with self.reading():
            stored: str | None = self._one("SELECT value FROM meta WHERE name = 'fingerprint ' || ?", change)
            if stored or change != self.change:
                return stored
            made_from = [self._one("SELECT value FROM meta WHERE name = 'preset'"), _belief(self.settings)]
            made_from += self._rows("SELECT id, digest, facts FROM episodes ORDER BY id")
        return hashlib.sha256(json.dumps(made_from).encode()).hexdigest()[:20]

    def digests(self) -> dict[int, str]:
        """Of each episode's audio."""
        return dict(self._rows("SELECT id, digest FROM episodes"))

    def entries(self) -> list[Entry]:
        return [_entry(*row) for row in self._rows("SELECT id, facts FROM episodes ORDER BY id")]

    def entry(self, episode: int) -> Entry:
        for row in self._rows("SELECT id, facts FROM episodes WHERE id = ?", episode):
            return _entry(*row)
        raise AcornsError(f"there is no episode {episode}")

    def find(self, samples: Floats) -> Entry | None:
        """The episode that has exactly this audio."""
        rows = self._rows("SELECT id, facts FROM episodes WHERE digest = ?", digest(samples))
        return _entry(*rows[0]) if rows else None

    def audio(self, episode: int) -> Floats:
        data = self._one("SELECT samples FROM audio WHERE episode = ?", episode)
        if data is None:
            raise AcornsError(f"episode {episode} has been forgotten")
        return np.frombuffer(data, "<f4").astype(np.float32)

    def episode(self, entry: Entry) -> Episode:
        audio = partial(self.audio, entry.id)
        return Episode(entry.id, audio, entry.tags, entry.kind, entry.source, frozenset(entry.wrong))

    def example(self, entry: Entry) -> Example:
        return Example(self.audio(entry.id), entry.tags, entry.kind, entry.source, entry.speaker, entry.wrong)

    def changes(self, after: int, until: int) -> list[Change]:
        rows = self._rows("SELECT * FROM changes WHERE number > ? AND number <= ? ORDER BY number", after, until)
        return [Change(n, what, of, detail, ears, _features(blob)) for n, what, of, detail, ears, blob in rows]

    def has_forgotten(self, after: int) -> bool:
        return bool(self._one("SELECT 1 FROM changes WHERE number > ? AND action LIKE 'forget%' LIMIT 1", after))

    def answer(self, request: str) -> str | None:
        """The reply that a request got, if it was carried out."""
        reply: str | None = self._one("SELECT reply FROM answers WHERE request = ?", request)
        return reply

    @contextmanager
    def writing(self) -> Iterator[None]:
        """What is changed inside is on the disk afterwards, or none of it is."""
        self._rows("BEGIN IMMEDIATE")
        try:
            self._keep_fingerprint()  # a new brain, or one of version 0.1, has none yet
            yield
            self._keep_fingerprint()
            self._rows("COMMIT")
        except BaseException:
            self._db.rollback()
            raise
        self.on_commit()

    def add(self, example: Example, ears: str = "", features: Floats | None = None, least_id: int = 0) -> Entry:
        entry = Entry.of(max(least_id, self._last("episodes") + 1), example)
        self._rows("INSERT INTO episodes VALUES (?, ?, '')", entry.id, digest(example.samples))
        self._rows("INSERT INTO audio VALUES (?, ?)", entry.id, example.samples.astype("<f4").tobytes())
        self.retag(entry, ears, features)
        return entry

    def retag(self, entry: Entry, ears: str = "", features: Floats | None = None) -> None:
        self.amend(entry)
        self._log("learn", entry.id, json.dumps(asdict(entry)), ears, features)

    def amend(self, entry: Entry) -> None:
        """Changes an entry without logging it, for a change that another in the log implies."""
        self._rows("UPDATE episodes SET facts = ? WHERE id = ?", json.dumps(asdict(entry)), entry.id)

    def drop(self, episode: int) -> None:
        """Removes an episode. Its audio stays until `sweep`, as a sleep may be reading it."""
        self._rows("DELETE FROM episodes WHERE id = ?", episode)
        self._log("forget_episode", episode)

    def erase(self, episode: int) -> None:
        """Removes an episode, and overwrites its features and tags in the log. `sweep` overwrites its audio."""
        self.drop(episode)
        self._rows(
            "UPDATE changes SET action = 'forget_episode', detail = '', features = NULL WHERE episode = ?", episode
        )

    def log_forgotten_tag(self, tag: str) -> None:
        self._log("forget_tag", detail=tag)

    def configure(self, settings: Settings) -> None:
        old = self.settings
        self._rows("UPDATE meta SET value = ? WHERE name = 'settings'", json.dumps(asdict(settings)))
        if _belief(old) != _belief(settings):
            self._log("rethink")

    def change_preset(self, preset: str) -> None:
        self._rows("UPDATE meta SET value = ? WHERE name = 'preset'", preset)
        shutil.rmtree(self.folder / CACHE, ignore_errors=True)  # of no use to other ears
        self._log("rethink")

    def keep_answer(self, request: str, reply: str) -> None:
        self._rows("INSERT INTO answers VALUES (?, ?)", request, reply)
        self._rows("DELETE FROM answers WHERE rowid <= last_insert_rowid() - ?", KEPT_ANSWERS)

    def reword_answers(self, reword: Callable[[str], str]) -> None:
        for request, reply in self._rows("SELECT request, reply FROM answers"):
            if (reworded := reword(reply)) != reply:
                self._rows("UPDATE answers SET reply = ? WHERE request = ?", reworded, request)

    def trim_log(self, change: int) -> None:
        self._rows("DELETE FROM changes WHERE number <= ?", change)
        self._rows("DELETE FROM meta WHERE name LIKE 'fingerprint %' AND 0 + substr(name, 13) < ?", change)

    def sweep(self) -> None:
        """Overwrites the audio of the episodes that were dropped: one by one, so that the journal stays small."""
        for (episode,) in self._rows("SELECT episode FROM audio WHERE episode NOT IN (SELECT id FROM episodes)"):
            self._rows("DELETE FROM audio WHERE episode = ?", episode)

    def _keep_fingerprint(self) -> None:
        change = self.change
        self._rows("INSERT OR IGNORE INTO meta VALUES ('fingerprint ' || ?, ?)", change, self.fingerprint(change))

    def _last(self, table: str) -> int:
        return int(self._one("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0)

    def _log(
        self, action: str, episode: int = 0, detail: str = "", ears: str = "", features: Floats | None = None
    ) -> None:
        buffer = io.BytesIO()
        if features is not None:
            np.save(buffer, features, allow_pickle=False)
        blob = buffer.getvalue() or None
        self._rows("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?)", action, episode, detail, ears, blob)


@contextmanager
def locked(folder: Path, preset: str | None, timeout: float = 2.0) -> Iterator[Brain]:
    """Opens a brain for writing. Given a preset, it makes the brain if there is none."""
    from filelock import FileLock, Timeout

    if Brain.exists(folder) or preset is None:
        Brain(folder).close()  # so that a brain which is refused does not even get a lock file
    else:
        check_vacant(folder)
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
    try:
        held = FileLock(folder / "lock", mode=0o600).acquire(timeout)
    except Timeout:
        raise AcornsError(f"the brain in {folder} is in use by another acorns process") from None
    with held:
        if preset is not None and not Brain.exists(folder):
            Brain.create(folder, preset)
        with Brain(folder) as brain:
            yield brain


def check_vacant(folder: Path) -> None:
    """Refuses to make a brain among someone's other files."""
    ours = {"lock", DATABASE, f"{DATABASE}.new", "lost+found"}
    if folder.exists() and (not folder.is_dir() or any(path.name not in ours for path in folder.iterdir())):
        raise AcornsError(f"{folder} is not a brain and not an empty folder")


def digest(samples: Floats) -> str:
    return hashlib.sha256(samples.astype("<f4").tobytes()).hexdigest()


def _belief(settings: Settings) -> tuple[object, ...]:
    """The settings on which a model depends."""
    return settings.overrule, settings.fill_in, settings.theta


def _features(blob: bytes | None) -> Floats | None:
    return None if blob is None else np.load(io.BytesIO(blob))


def _entry(episode: int, facts: str) -> Entry:
    return Entry(**json.loads(facts) | {"id": episode})
