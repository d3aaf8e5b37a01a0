"""A TOML file that a user wrote, read so that every complaint names its line."""

import bisect
import difflib
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require

MAX_FILE_BYTES = 2**18
KINDS = {str: "text in quotes", bool: "true or false", float: "a number", list: "a list", dict: "a table"}


class Misplaced(AcornsError):
    """A complaint that has its line."""


def suggestion(name: str, known: Collection[str]) -> str:
    folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), folded, 1)
    return f"; did you mean {folded[close[0]]}?" if close else ""


@dataclass(frozen=True)
class Entries:
    """A value of the file, and the keys that lead to it."""

    file: Path
    lines: list[str]
    keys: tuple[str | int, ...]
    value: Any

    @classmethod
    def read(cls, file: Path) -> Entries:
        with file.open("rb") as opened:
            data = opened.read(MAX_FILE_BYTES + 1)
        require(len(data) <= MAX_FILE_BYTES, f"{file} is over the limit of {MAX_FILE_BYTES // 1024} KiB")
        try:
            text = data.decode("utf-8-sig")
            return cls(file, [f"{line}\n" for line in text.split("\n")], (), tomllib.loads(text))
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise AcornsError(f"{file}, line {line}: this is not UTF-8; save the file as that") from None
        except (ValueError, RecursionError) as error:
            last = f"at line {len(text.rstrip().splitlines())}, the last"
            cause = str(error).replace("at end of document", last)
            hint = "; it takes only straight quotes and plain spaces" * any(c in text for c in "\u201c\u2018\xa0")
            raise AcornsError(f"{file} is not TOML: {cause}{hint}") from None

    def __contains__(self, key: str) -> bool:
        return key in self.value

    def __getitem__(self, key: str | int) -> Entries:
        return Entries(self.file, self.lines, (*self.keys, key), self.value[key])

    def __iter__(self) -> Iterator[Entries]:
        return (self[key] for key in (self.value if isinstance(self.value, dict) else range(len(self.value))))

    @property
    def name(self) -> str:
        return next((key for key in reversed(self.keys) if isinstance(key, str)), "the file")

    @property
    def place(self) -> str:
        """tomllib keeps no positions, so the line is found as the shortest start of the file that holds the value."""
        return f"{self.file}, line {max(1, bisect.bisect(range(len(self.lines)), False, key=self._lies_within))}"

    def _lies_within(self, count: int) -> bool:
        for end in range(count, len(self.lines) + 1):  # to the end of a value that takes several lines
            with suppress(tomllib.TOMLDecodeError):
                found: Any = tomllib.loads("".join(self.lines[:end]))
                break
        try:
            for key in self.keys:
                found = found[key]
        except LookupError:
            return False
        return True

    def require(self, condition: object, complaint: str) -> None:
        if not condition:
            raise Misplaced(f"{self.place}: {complaint}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives this value's line to the complaints made inside."""
        try:
            yield
        except Misplaced:
            raise
        except AcornsError as error:
            raise Misplaced(f"{self.place}: {error}") from None

    def of[T](self, kind: type[T]) -> T:
        value: Any = float(self.value) if kind is float and type(self.value) is int else self.value
        self.require(type(value) is kind, f"{self.name} must be {KINDS[kind]}")
        return cast(T, value)

    def get[T](self, key: str, default: T) -> T:
        return self[key].of(type(default)) if key in self else default

    def allow(self, keys: Collection[str]) -> None:
        """It must be a table with no other keys."""
        for key in self.of(dict):
            hint = suggestion(key, keys) or f"; there are {', '.join(keys)}"
            self[key].require(key in keys, f"there is no key {key!r} here{hint}")
