"""Text with holes: `{slot}` for what was said, and `${NAME}` for a secret from the environment."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from acorns.nodes.bridges.document import Entries
from acorns.protocols.messages import require

type Slots = Mapping[str, str | float | bool]
_NAME = r"""[^\s{}"',=$]+"""
_HOLE = re.compile(rf"\$\{{(?P<secret>[A-Za-z_]\w*)\}}|\{{(?P<kept>\{{{_NAME}\}})\}}|(?<!\$)\{{(?P<slot>{_NAME})\}}")


def _slot(hole: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", hole["slot"])


@dataclass(frozen=True)
class Template:
    text: str

    @classmethod
    def read(cls, entry: Entries, slots: Collection[str] = ()) -> Template:
        template = cls(entry.of(str))
        entry.require("\0" not in template.text, f"{entry.name} holds a character that is not text")
        for slot in template.slots:
            entry.require(slot in slots, f"{{{slot}}} has no value here: the tags to match must include {slot}=")
        with suppress(ValueError, RecursionError):
            sample = json.loads(template.shown(dict.fromkeys(template.slots, "0")))
            complaint = "a slot inside JSON text could break out of it; give a table as `json`, or a whole argument"
            entry.require(not (template.slots and isinstance(sample, dict | list)), complaint)
        return template

    @property
    def slots(self) -> list[str]:
        return [_slot(hole) for hole in _HOLE.finditer(self.text) if hole["slot"]]

    @property
    def secrets(self) -> list[str]:
        return [hole["secret"] for hole in _HOLE.finditer(self.text) if hole["secret"]]

    @property
    def is_hole(self) -> bool:
        """Whether it is one slot or secret, and nothing else."""
        return bool((hole := _HOLE.fullmatch(self.text)) and not hole["kept"])

    def shown(self, slots: Slots, quote: Callable[[str], str] = str) -> str:
        """Fit for a log: secrets keep their names."""
        return self._fill(slots, quote, lambda name: f"${{{name}}}")

    def filled(self, slots: Slots, quote: Callable[[str], str] = str) -> str:
        return self._fill(slots, quote, secret)

    def _fill(self, slots: Slots, quote: Callable[[str], str], reveal: Callable[[str], str]) -> str:
        def fill(hole: re.Match[str]) -> str:
            if hole["slot"]:
                value = slots[_slot(hole)]
                return quote(value if isinstance(value, str) else json.dumps(value))
            return hole["kept"] or reveal(hole["secret"])

        return _HOLE.sub(fill, self.text)  # in one pass, so that a value is never read as a hole


def secret(name: str) -> str:
    require(value := os.environ.get(name, "").strip(), f"the environment variable {name} is not set")
    return value
