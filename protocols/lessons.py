"""Lesson files: a CSV of recordings and their tags, or a folder with a subfolder for each word."""

import csv
import io
import typing
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from acorns.protocols.address import private_folder
from acorns.protocols.audio import read_audio, write_audio
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_EPISODES
from acorns.protocols.messages import EpisodeKind, Example
from acorns.protocols.speech import MAX_UTTERANCE_SECONDS
from acorns.protocols.tags import clean_certainties, clean_meaning, split_tags

INDEX = "lesson.csv"
EXPORTED = ("kind", "source", "certainties", "wrong")
COLUMNS = ("audio", "tags", "speaker", *EXPORTED)
MAX_CSV_BYTES = 16 * 2**20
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
        return _meaning(split_tags(self.cells.get("tags", "")), self.cells.get("kind", "").lower())

    def path(self) -> Path:
        if self.problem or self.audio is None:
            raise AcornsError(self.problem or "it names no audio file")
        return self.audio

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
    _meaning(list(first | second), kind)
    return first | second


def _meaning(texts: list[str], kind: str) -> list[str]:
    # A scene may hold two values of a slot: two things in view.
    return list(clean_certainties(dict.fromkeys(texts, 1.0))) if kind == "scene" else clean_meaning(texts)


def read_lesson(path: Path) -> list[Row]:
    """The rows of a lesson. What is wrong with a single row is raised when that row is used."""
    try:
        if path.is_dir() and not (path / INDEX).is_file():
            rows = _read_folder(path)
        else:
            path = path / INDEX if path.is_dir() else path
            if path.stat().st_size > MAX_CSV_BYTES:
                raise AcornsError(f"{path} is over {MAX_CSV_BYTES // 2**20} MB, too large for a lesson's CSV")
            rows = parse_csv(path.read_text(encoding="utf-8-sig"), path)
    except OSError as error:
        raise AcornsError(f"cannot read {error.filename or path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise AcornsError(f"{path} is not UTF-8 text; a lesson is a folder, or a file saved as CSV UTF-8") from None
    if not rows:
        raise AcornsError(f"{path} holds no recordings; a lesson is a CSV, or a folder with a subfolder for each word")
    if len(rows) > MAX_EPISODES:
        raise AcornsError(f"{path} has {len(rows)} recordings, and a brain holds at most {MAX_EPISODES}")
    return rows


def parse_csv(text: str, path: Path) -> list[Row]:
    lines = io.StringIO(text, newline=None).readlines()
    rows = []
    try:
        first, separator, names = _find_header(lines, path)
        # Someone's own column may be called kind or source: only an export's full set has their meaning here.
        foreign = () if set(EXPORTED) <= set(names) else EXPORTED
        width = max(index for index, name in enumerate(names, 1) if name)
        reader = csv.reader(lines[first + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
        for number, record in enumerate(reader, first + 2):
            values = [value.strip() for value in record]
            if not any(values) or [value.lower() for value in values] == names:
                continue
            cells = {name: value for name, value in zip(names, values, strict=False) if name not in foreign}
            audio = cells.get("audio", "").replace("\\", "/")
            row = Row(f"row {number}", path.parent / audio if audio else None, cells)
            if any(values[width:]):
                row.problem = "it has more cells than the header; put quotes around tags that have commas between them"
            rows.append(row)
    except csv.Error as error:
        raise AcornsError(f"{path} is not a well-formed CSV after {len(rows)} rows: {error}") from None
    return rows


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
            tags, wrong = " ".join(example.tags), " ".join(example.wrong)
            cells = (name, tags, example.speaker, example.kind, example.source, certainties, wrong)
            writer.writerow(map(inert, cells))
            count += 1
    return count


def inert(cell: str) -> str:
    """A leading space keeps a spreadsheet from running a cell as a formula, and is dropped on reading."""
    return f" {cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:50]):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            if "audio" in names and "tags" in names:
                for name in COLUMNS:
                    if names.count(name) > 1:
                        raise AcornsError(f"{path} has two columns named {name}")
                return number, separator, names
    raise AcornsError(f"{path} has no header row with the columns audio and tags")


def _read_folder(folder: Path) -> list[Row]:
    rows = []
    for file in sorted(folder.rglob("*")):
        parts = file.relative_to(folder).parts
        hidden = any(part.startswith(".") or part.lower() in CLUTTER for part in parts)
        if len(parts) > 1 and not hidden and not file.is_dir() and file.suffix.lower() not in NOTES:
            tag = "_".join(parts[0].split())
            problem = f"the folder's name {parts[0]!r} holds a comma, which a tag cannot" if "," in tag else ""
            rows.append(Row("/".join(parts), file, {"tags": tag}, problem))
    return rows
