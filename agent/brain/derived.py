"""What is derived from a brain's episodes: generations of the model, and cached features. All of it can be rebuilt.

Each file is named after what it was made from, so one that belongs to another history of the folder is never used.
"""

import hashlib
import io
import json
import re
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from acorns.agent.brain import CACHE, GENERATIONS, Brain
from acorns.agent.brain.database import DiskFull, write_atomically
from acorns.agent.brain.room import keep_reserve, with_room
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Doubt, Slept, Take
from acorns.protocols.speech import Floats
from acorns.protocols.steps import Lesson

GENERATION_NAME = re.compile(r"([0-9]{1,15})-([0-9]{1,15})-([0-9a-f]+)\.npz")
DAMAGE = (OSError, ValueError, KeyError, IndexError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile)
"""What reading a missing, damaged or outdated file may raise."""


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def load_arrays(path: Path) -> dict[str, Any]:
    """Every array in the file, each checked against its checksum."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return dict(archive)


class Generations:
    """The models that sleeps have left. A file never changes, and is named by a change and its fingerprint."""

    def __init__(self, brain: Brain) -> None:
        self._brain, self.folder = brain, brain.folder / GENERATIONS

    def files(self) -> dict[int, Path]:
        """Those that were made from this brain, as it is or as its log says that it was."""
        names = filter(None, (GENERATION_NAME.fullmatch(path.name) for path in self.folder.glob("*.npz")))
        return {int(n[1]): self.folder / n[0] for n in names if self._brain.fingerprint(int(n[2])) == n[3]}

    def covers(self, generation: int) -> int:
        """The last change in a generation; 0 if there is no such generation."""
        path = self.files().get(generation)
        return int(path.stem.split("-")[1]) if path else 0

    @property
    def latest(self) -> int:
        return max(self.files(), default=0)

    def save(self, slept: Slept, ears: str, arrays: Mapping[str, Any]) -> None:
        fingerprint = self._brain.fingerprint(slept.change)
        path = self.folder / f"{slept.generation:06}-{slept.change}-{fingerprint}.npz"
        notes = {"brain.ears": np.array(ears), "brain.report": np.array(json.dumps(asdict(slept)))}
        data = pack_arrays({**arrays, **notes})

        def write() -> None:
            self.folder.mkdir(mode=0o700, exist_ok=True)
            write_atomically(path, data)

        if not self._brain.has_forgotten(self.covers(self.latest)):
            return write()
        try:
            with_room(self._brain, write)
        except DiskFull:
            shutil.rmtree(self.folder)  # what was forgotten must not outlast a full disk in the generation before
            write()

    def load(self, generation: int, ears: str) -> dict[str, Any]:
        arrays = load_arrays(self.files()[generation])
        if str(arrays["brain.ears"]) != ears:
            raise ValueError("the generation was made with other ears")
        return {name: array for name, array in arrays.items() if not name.startswith("brain.")}

    def report(self, generation: int) -> Slept | None:
        """What the sleep that made a generation found, unless its file is gone or damaged."""
        try:
            fields = json.loads(str(load_arrays(self.files()[generation])["brain.report"]))
        except DAMAGE:
            return None
        takes = [Take(**take) for take in fields.get("takes", [])]
        return Slept(**fields | {"doubts": [Doubt(**doubt) for doubt in fields["doubts"]], "takes": takes})


class FeatureFiles:
    """A feature cache on the disk, with a folder for each episode's audio. It serves the present episodes."""

    def __init__(self, brain: Brain, writable: bool = True) -> None:
        self.folder, self._writable = brain.folder / CACHE, writable
        self._digests = brain.digests()

    def get(self, episode: int, key: str) -> Floats | None:
        try:
            features: Floats = load_arrays(self._path(episode, key))["features"]
        except DAMAGE:
            return None
        return features

    def put(self, episode: int, key: str, features: Floats) -> None:
        if not self._writable or episode not in self._digests:
            return
        path = self._path(episode, key)
        with suppress(OSError, AcornsError):  # without room for the cache, the next sleep is merely slower
            self.folder.mkdir(mode=0o700, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(path, pack_arrays({"features": features}), durable=False)

    def prune(self) -> None:
        """Removes the features of audio that the brain does not hold."""
        names = set(self._digests.values())
        for folder in self.folder.glob("*"):
            if folder.name not in names:
                shutil.rmtree(folder, ignore_errors=True)

    def _path(self, episode: int, key: str) -> Path:
        return self.folder / self._digests[episode] / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.npz"


def current_lesson(brain: Brain) -> Lesson:
    return Lesson(Generations(brain).latest, brain.change)


def last_report(brain: Brain) -> Slept:
    """What the last sleep found; nothing, if there was none."""
    return Generations(brain).report(Generations(brain).latest) or Slept(0, 0)


def needs_sleep(brain: Brain) -> bool:
    generations = Generations(brain)
    return generations.covers(generations.latest) != brain.change


def retire(brain: Brain, in_use: int) -> None:
    """Removes the generations before the one in use, and the changes that it covers."""
    generations = Generations(brain)
    for number, path in generations.files().items():
        if number < in_use:
            path.unlink(missing_ok=True)
    with_room(brain, lambda: brain.trim_log(generations.covers(in_use)))
    keep_reserve(brain)


def sweep(brain: Brain) -> None:
    """Removes what dropped episodes, killed sleeps and other histories have left. No sleep may be running."""
    generations = Generations(brain)
    found = {*generations.folder.glob("*.new"), *generations.folder.glob("*.npz")}
    for path in found.difference(generations.files().values()):
        path.unlink(missing_ok=True)
    FeatureFiles(brain).prune()
    with_room(brain, brain.sweep)
