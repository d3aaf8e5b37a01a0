"""Lesson files: a CSV of recordings and their tags, or a folder with a subfolder for each word."""

import csv
import io
import os
import typing
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from acorns.protocols.address import private_folder
from acorns.protocols.audio import is_audio, read_audio, write_audio
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_EPISODES
from acorns.protocols.messages import EpisodeKind, Example, require
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS
from acorns.protocols.tags import clean_meaning, clean_tags, split_tags

INDEX = "lesson.csv"
EXPORTED = ("kind", "source", "certainties", "wrong")
COLUMNS = ("audio", "tags", "speaker", *EXPORTED)
MAX_CSV_BYTES = 16 * 2**20
MAX_CSV_LINES, MAX_CSV_CELLS = 100_000, 1_000_000
MAX_CELL_CHARACTERS = 8000
BRAIN_MARK = "episodes.sqlite"
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
NOTES = {".txt", ".md", ".csv", ".json"}


@dataclass(slots=True)
class Row:
    """A line of a lesson, as it was written."""

    place: str  # for messages: "row 3", or a file's name
    audio: Path | None
    cells: dict[str, str] = field(default_factory=dict)
    problem: str = ""

    def tags(self) -> list[str]:
        texts = split_tags(self.cells.get("tags", ""))
        # An export gives its kinds, and tags that a brain has taken: a scene may hold two values of a slot.
        return clean_tags(texts) if self.cells.get("kind") else clean_meaning(texts)

    def path(self) -> Path:
        if self.problem or self.audio is None:
            raise AcornsError(self.problem or "it names no audio file")
        path = _as_saved(self.audio)
        if os.path.exists(path) and not path.is_file():
            raise AcornsError(f"{path} is not a file")
        return path

    def example(self) -> Example:
        """The recording and its tags. Without tags, it is speech that was overheard."""
        path, tags, wrong = self.path(), self.tags(), split_tags(self.cells.get("wrong", ""))
        kind = self.cells.get("kind", "").lower() or ("lesson" if tags or wrong else "overheard")
        if kind not in typing.get_args(EpisodeKind):
            raise AcornsError(f"the kind {kind!r} is not one of {', '.join(typing.get_args(EpisodeKind))}")
        try:
            numbers = [float(text) for text in self.cells.get("certainties", "").split()] or [1.0] * len(tags)
            certainties = dict(zip(tags, numbers, strict=True))
        except ValueError:
            raise AcornsError("its certainties must be one number for each tag") from None
        source, speaker = (
            unicodedata.normalize("NFC", self.cells.get(name, ""))[:100] for name in ("source", "speaker")
        )
        samples = read_audio(path, MAX_UTTERANCE_SECONDS)
        return Example(samples, certainties, typing.cast(EpisodeKind, kind), source, speaker, wrong)


def merged_tags(first: dict[str, float], second: dict[str, float], kind: str) -> dict[str, float]:
    """The tags of two rows for one recording, if one row could have had them all."""
    if kind != "scene":
        clean_meaning(first | second)
    return first | second


def read_lesson(path: Path) -> list[Row]:
    """The rows of a lesson. What is wrong with a single row is raised when that row is used."""
    try:
        if (path / BRAIN_MARK).is_file():
            raise AcornsError(f"{path} is a brain, not a lesson; `acorns export FOLDER --brain {path}` makes one of it")
        if path.is_dir() and not (path / INDEX).is_file():
            found = _read_folder(path, (), (path.resolve(),))
        else:
            path = path / INDEX if path.is_dir() else path
            with path.open("rb") as file:
                data = file.read(MAX_CSV_BYTES + 1)
            if len(data) > MAX_CSV_BYTES:
                raise AcornsError(f"{path} is over {MAX_CSV_BYTES // 2**20} MiB, too large for a lesson's CSV")
            found = parse_csv(data.decode("utf-8-sig"), path)
        rows = list(islice(found, MAX_EPISODES + 1))
    except OSError as error:
        raise AcornsError(f"cannot read {error.filename or path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise AcornsError(f"{path} is not UTF-8 text; a lesson is a folder, or a file saved as CSV UTF-8") from None
    require(rows, f"{path} holds no recordings; a lesson is a CSV, or a folder with a subfolder for each word")
    require(len(rows) <= MAX_EPISODES, f"{path} has more than the {MAX_EPISODES} recordings that a brain can hold")
    return rows


def parse_csv(text: str, path: Path) -> Iterator[Row]:
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip(",;|\t \n")  # a sheet may end in many empty rows
    number = 0
    try:
        first, separator, names = _find_header(text[: 2**17].split("\n")[:50], path)
        if text.count("\n") > MAX_CSV_LINES or text.count(separator) > MAX_CSV_CELLS:
            raise AcornsError(f"{path} has over {MAX_CSV_LINES} lines or {MAX_CSV_CELLS} cells, too many for a lesson")
        # Someone's own column may be called kind or source: only an export's full set has their meaning here.
        foreign = () if set(EXPORTED) <= set(names) else EXPORTED
        width = max(index for index, name in enumerate(names, 1) if name)
        lines = islice(io.StringIO(text), first + 1, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        for number, record in enumerate(reader, first + 2):
            values = [value.strip() for value in record]
            if not any(values) or [value.lower() for value in values[:width]] == names[:width]:
                continue
            cells = {name: value for name, value in zip(names, values, strict=False) if name not in foreign}
            if any(len(cells.get(name, "")) > MAX_CELL_CHARACTERS for name in COLUMNS):
                raise AcornsError(f"{path}: row {number} has a cell of over {MAX_CELL_CHARACTERS} characters")
            audio = cells.get("audio", "").replace("\\", "/")
            row = Row(f"row {number}", path.parent / audio if audio else None, cells)
            if any(values[width:]):
                row.problem = "it has more cells than the header; put quotes around tags that have commas between them"
            yield row
    except csv.Error as error:
        raise AcornsError(f"{path} is not a well-formed CSV after row {number or 1}: {error}") from None


def write_lesson(folder: Path, examples: Iterable[tuple[int, Example]]) -> int:
    """Writes numbered examples as a lesson that teaches the same again, and returns their count."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AcornsError(f"{folder} is in the way: name a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    private_folder(folder / "audio")
    count = 0
    with (folder / INDEX).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for number, example in examples:
            name = f"audio/{number}.wav"
            write_audio(folder / name, [example.samples])
            certain = all(certainty == 1 for certainty in example.tags.values())
            certainties = "" if certain else " ".join(map(repr, example.tags.values()))
            tags, wrong = _cell(example.tags), _cell(example.wrong)
            cells = (name, tags, example.speaker, example.kind, example.source, certainties, wrong)
            writer.writerow(map(inert, cells))
            count += 1
    return count


def inert(cell: str) -> str:
    """A leading space keeps a spreadsheet from running a cell as a formula, and is dropped on reading."""
    return f" {cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _cell(tags: Iterable[str]) -> str:
    """A comma keeps a tag that begins with = from being read as the value of the one before."""
    return " ".join(tags).replace(" =", ", =")


def _as_saved(path: Path) -> Path:
    """The path with each name in the Unicode form that it has on the disk: macOS saves an accent as two characters."""
    if str(path).isascii() or os.path.exists(path):
        return path
    found = Path()
    for name in path.parts:
        forms = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
        if (form := next((form for form in forms if os.path.exists(found / form)), None)) is None:
            return path
        found /= form
    return found


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            if "audio" in names and "tags" in names:
                for name in COLUMNS:
                    require(names.count(name) <= 1, f"{path} has two columns named {name}")
                return number, separator, names
    raise AcornsError(f"{path} has no header row with the columns audio and tags")


def _read_folder(folder: Path, parts: tuple[str, ...], within: tuple[Path, ...]) -> Iterator[Row]:
    """Follows links. `parts` lead from the lesson to this folder, and `within` are the real folders on that way."""
    for file in sorted(folder.iterdir()):
        if file.name.startswith(".") or file.name.lower() in CLUTTER:
            continue
        place = "/".join([*parts, file.name])
        if file.is_dir():
            if any(outer.is_relative_to(file.resolve()) for outer in within):
                yield Row(place, None, problem="it is a link to a folder that it is in")
            else:
                yield from _read_folder(file, (*parts, file.name), (*within, file.resolve()))
        elif file.suffix.lower() in NOTES:
            continue
        elif parts:
            tag = "_".join(split_tags(parts[0]))
            problem = f"the folder's name {parts[0]!r} holds a comma, which a tag cannot" if "," in parts[0] else ""
            yield Row(place, file, {"tags": tag}, problem)
        elif not file.exists():
            yield Row(place, None, problem="it is a link to nothing")
        elif file.is_file() and is_audio(file):
            yield Row(place, None, problem="it is in no word's folder; move it into one, or list it in a CSV")
