"""Which commands a rule or a sentence is for."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from acorns.nodes.bridges.document import Entries, suggestion
from acorns.protocols.messages import require
from acorns.protocols.speech import NOTHING, slot_of
from acorns.protocols.tags import clean_meaning, clean_tag


def slots_in(tags: Sequence[str]) -> dict[str, str]:
    return {slot: tag.partition("=")[2] for tag in tags if (slot := slot_of(tag))}


def _with_slots(tags: Collection[str]) -> set[str]:
    return {*tags, *(f"{slot}=" for tag in tags if (slot := slot_of(tag)))}


@dataclass(frozen=True)
class Pattern:
    """Tags that a command must all have. `slot=` stands for any value."""

    tags: tuple[str, ...]
    written: Entries

    @classmethod
    def of(cls, text: str, written: Entries) -> Pattern:
        with written.blamed():
            tags = text.replace(",", " ").split()
            require(tags and NOTHING not in tags, "name at least one tag that the brain was taught")
            require("=" not in tags, "write a slot without spaces, as room=kitchen, or room= for any value")
            clean_meaning(f"{tag}any" if tag.endswith("=") else tag for tag in tags)
            clean = (clean_tag(tag.removesuffix("=")) + "=" * tag.endswith("=") for tag in tags)
            return cls(tuple(dict.fromkeys(clean)), written)

    def __str__(self) -> str:
        return " ".join(self.tags)

    @property
    def slots(self) -> set[str]:
        return {slot for tag in self.tags if (slot := slot_of(tag))}

    def asks_for(self, tag: str) -> bool:
        return not _with_slots([tag]).isdisjoint(self.tags)

    def fits(self, tags: Collection[str]) -> bool:
        return _with_slots(tags).issuperset(self.tags)

    def narrows(self, other: Pattern) -> bool:
        """Whether it asks for all that the other does, and more."""
        return other.fits(self.tags) and not self.fits(other.tags)

    def lacking(self, known: Collection[str]) -> Iterator[str]:
        """A complaint for each of its tags that a brain was not taught."""
        taught = _with_slots(known)
        for tag in self.tags:
            if tag not in taught:
                yield f"{self.written.place}: the brain does not know {tag}{suggestion(tag, taught)}"


class Conditional(Protocol):
    @property
    def when(self) -> Pattern: ...


def chosen[C: Conditional](options: Sequence[C], tags: Sequence[str]) -> list[C]:
    """Those that fit a command and give way to no narrower one, in the order in which their words were said."""
    fitting = [option for option in options if option.when.fits(tags)]
    narrowest = [option for option in fitting if not any(other.when.narrows(option.when) for other in fitting)]
    return sorted(narrowest, key=lambda option: [option.when.asks_for(tag) for tag in tags].index(True))
