"""What is derived from a brain's episodes: generations of the model, and cached features. All of it can be rebuilt."""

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

from acorns.agent.brain import Brain, write_atomically
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Doubt, Slept
from acorns.protocols.speech import Floats
from acorns.protocols.steps import Lesson

GENERATIONS = "generations"
CACHE = "cache"
DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)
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
    """The models that sleeps have left. A file is never changed, and its name gives the last change in it."""

    def __init__(self, brain: Brain) -> None:
        self.folder = brain.folder / GENERATIONS

    def files(self) -> dict[int, Path]:
        named = (path for path in self.folder.glob("*.npz") if re.fullmatch(r"[0-9]+-[0-9]+", path.stem))
        return {int(path.stem.partition("-")[0]): path for path in named}

    def covers(self, generation: int) -> int:
        """The last change in a generation; 0 if there is no such generation."""
        path = self.files().get(generation)
        return int(path.stem.partition("-")[2]) if path else 0

    @property
    def latest(self) -> int:
        return max(self.files(), default=0)

    def save(self, slept: Slept, ears: str, arrays: Mapping[str, Any]) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        path = self.folder / f"{slept.generation:06}-{slept.change}.npz"
        notes = {"brain.ears": np.array(ears), "brain.report": np.array(json.dumps(asdict(slept)))}
        write_atomically(path, path.with_suffix(".new"), pack_arrays({**arrays, **notes}))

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
        return Slept(**fields | {"doubts": [Doubt(**doubt) for doubt in fields["doubts"]]})


class FeatureFiles:
    """A feature cache on the disk, with a folder for each episode."""

    def __init__(self, brain: Brain, writable: bool = True) -> None:
        self.folder, self._writable = brain.folder / CACHE, writable

    def get(self, episode: int, key: str) -> Floats | None:
        try:
            features: Floats = load_arrays(self._path(episode, key))["features"]
        except DAMAGE:
            return None
        return features

    def put(self, episode: int, key: str, features: Floats) -> None:
        if not self._writable:
            return
        path = self._path(episode, key)
        with suppress(OSError, AcornsError):  # without room for the cache, the next sleep is merely slower
            self.folder.mkdir(mode=0o700, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(path, path.with_suffix(".new"), pack_arrays({"features": features}), durable=False)

    def keep_only(self, episodes: set[int]) -> None:
        names = set(map(str, episodes))
        for folder in self.folder.glob("*"):
            if folder.name not in names:
                shutil.rmtree(folder, ignore_errors=True)

    def _path(self, episode: int, key: str) -> Path:
        return self.folder / str(episode) / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.npz"


def current_lesson(brain: Brain) -> Lesson:
    return Lesson(Generations(brain).latest, brain.change)


def needs_sleep(brain: Brain) -> bool:
    generations = Generations(brain)
    return generations.covers(generations.latest) != brain.change


def retire(brain: Brain, in_use: int) -> None:
    """Removes the generations before the one in use, and the changes that it covers."""
    generations = Generations(brain)
    for number, path in generations.files().items():
        if number < in_use:
            path.unlink(missing_ok=True)
    brain.trim_log(generations.covers(in_use))


def sweep(brain: Brain) -> None:
    """Removes what dropped episodes and killed sleeps have left. No sleep may be running."""
    for path in Generations(brain).folder.glob("*.new"):
        path.unlink(missing_ok=True)
    FeatureFiles(brain).keep_only({entry.id for entry in brain.entries()})
    brain.sweep()
