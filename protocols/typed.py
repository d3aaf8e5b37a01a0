"""Meanings as people type them: in the page's fields, and in the file of `teach --list`."""

import csv
import re
from itertools import groupby
from pathlib import Path

from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_VOCABULARY
from acorns.protocols.messages import require
from acorns.protocols.tags import clean_meaning, split_tags

MAX_LIST_BYTES = 2**20
_MARKUP = re.compile(r"^(?:```.*|sep=.$|(?:[-*•]|\d+[.)])\s+)")  # a code fence, Excel's first line, or a bullet


def typed_meaning(text: str) -> list[str]:
    """Commas part the tags. Words with only spaces between them are one phrase, but each `slot=value` stands alone.

    >>> typed_meaning("open the door, room=hall speed=slow")
    ['open_the_door', 'room=hall', 'speed=slow']
    """
    tags: list[str] = []
    for part in text.split(","):
        for slotted, words in groupby(split_tags(part), lambda word: "=" in word):
            tags += (" " if slotted else "_").join(words).split()
    return clean_meaning(tags)


def typed_list(text: str) -> list[list[str]]:
    """The distinct meanings, one a line. A spreadsheet's cells are tags, and a line that begins with `#` is a note."""
    meanings: dict[frozenset[str], list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        try:
            row = re.sub("[;\t]", ",", _MARKUP.sub("", line.strip()))
            cells = ",".join(next(csv.reader([row], skipinitialspace=True), []))
            tags = [] if cells.startswith("#") else typed_meaning(cells)
            require(not {"audio", "tags"} <= set(map(str.lower, tags)), "this is a lesson, for `teach --from`")
        except (AcornsError, csv.Error) as error:
            raise AcornsError(f"line {number}: {error}") from None
        if tags:
            meanings.setdefault(frozenset(tags), tags)
    require(meanings, "the list has no words; put a word or phrase on each line")
    require(len(meanings) <= MAX_VOCABULARY, f"the list has more than the {MAX_VOCABULARY} words that a brain holds")
    return list(meanings.values())


def read_list(path: Path) -> list[list[str]]:
    with path.open("rb") as file:
        data = file.read(MAX_LIST_BYTES + 1)
    require(len(data) <= MAX_LIST_BYTES, f"{path} is over 1 MiB, too large for a list of words")
    try:
        return typed_list(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise AcornsError(f"{path} is not UTF-8 text; save it as that, with a word or phrase on each line") from None
    except AcornsError as error:
        raise AcornsError(f"{path}: {error}") from None
