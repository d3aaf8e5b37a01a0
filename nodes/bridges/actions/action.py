"""What every kind of action has."""

import json
import math
import os
import ssl
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar

from acorns.nodes.bridges.document import Entries
from acorns.nodes.bridges.templates import Slots, Template, secret


class Action(ABC):
    """It is made from a rule's table, which it checks. What it shows or raises holds no secret."""

    options: ClassVar[tuple[str, ...]] = ()  # the keys that it takes beside its own
    package: ClassVar[str] = ""  # that it needs, from the extra `act`

    def __init__(self, slots: Collection[str]) -> None:
        self._slots, self._templates = slots, list[Template]()

    def template(self, entry: Entries) -> Template:
        return self.needs(Template.read(entry, self._slots))

    def needs(self, template: Template) -> Template:
        self._templates.append(template)
        return template

    def structure(self, entry: Entries) -> Any:
        """A value that is to be sent as JSON, with a template for each text."""
        if isinstance(entry.value, dict):
            for part in entry:
                part.require(not Template(part.name).slots, "a slot can fill a value, not a key")
            return {part.name: self.structure(part) for part in entry}
        if isinstance(entry.value, list):
            return [self.structure(part) for part in entry]
        if isinstance(entry.value, str):
            return self.template(entry)
        sendable = isinstance(entry.value, int | float) and math.isfinite(entry.value)
        entry.require(sendable, f"JSON has no such value as {entry.value}; put it in quotes")
        return entry.value

    def check(self) -> None:
        """Raises AcornsError if this machine or environment lacks something for it."""
        for template in self._templates:
            for name in template.secrets:
                secret(name)

    @abstractmethod
    def describe(self, slots: Slots) -> str:
        """What it would do. Raises AcornsError if these values cannot be used."""

    @abstractmethod
    async def perform(self, slots: Slots) -> None:
        """Raises AcornsError if it fails. Cancelling it gives it up."""


def as_json(structure: Any, slots: Slots, *, secrets: bool) -> str:
    """A text that is just one slot takes the type of its value."""

    def fill(template: Template) -> object:
        if template.is_hole and template.slots:
            return slots[template.slots[0]]
        return template.filled(slots) if secrets else template.shown(slots)

    return json.dumps(structure, default=fill, ensure_ascii=False)


def read_secret(entry: Entries) -> Template:
    template = Template(entry.of(str))
    complaint = f'keep the {entry.name} in the environment, and name it here, as "${{NAME}}"'
    entry.require(template.is_hole and template.secrets, complaint)
    return template


def cause_of(error: BaseException) -> str:
    """Why a connection failed. A library's own message may quote an address, and a secret in it."""
    link: BaseException | None = error
    while link:
        if isinstance(link, ssl.SSLError):
            return "TLS failed, or the server's certificate is not trusted"
        if isinstance(link, OSError) and link.errno:
            return os.strerror(link.errno) if link.errno > 0 else "the host's name is unknown"
        link = link.__cause__ or link.__context__
    return f"the connection broke ({type(error).__name__})"
