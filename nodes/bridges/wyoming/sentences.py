"""The user's sentences for commands, so that Assist understands them with no trigger of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from acorns.nodes.bridges.document import Entries
from acorns.nodes.bridges.patterns import Pattern, chosen, slots_in
from acorns.nodes.bridges.templates import Template
from acorns.protocols.messages import require


@dataclass(frozen=True)
class Wording:
    when: Pattern
    text: Template


def read_sentences(file: Path) -> list[Wording]:
    wordings = []
    for entry in Entries.read(file):
        entry.require(isinstance(entry.value, str), 'each line must be like "lights_on room=" = "turn on the {room}"')
        when = Pattern.of(entry.name, entry)
        text = Template.read(entry, when.slots)
        entry.require(text.text.strip(), "the sentence is empty")
        entry.require(not text.secrets, "a sentence cannot hold a secret, as Assist shows and logs it")
        wordings.append(Wording(when, text))
    require(wordings, f"{file} has no sentence")
    return wordings


def worded(wordings: Sequence[Wording], tags: Sequence[str]) -> list[str]:
    """The sentences that fit a command."""
    slots = {slot: value.replace("_", " ") for slot, value in slots_in(tags).items()}
    return [" ".join(wording.text.shown(slots).split()) for wording in chosen(wordings, tags)]
