"""What a tag may be."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_TAG_CHARACTERS, MAX_TAGS
from acorns.protocols.speech import NOTHING, slot_of

_SPACED_SLOT = re.compile(r"(?<![^\s,])([^\s,=]+)\s*=\s*([^\s,=]+)(?![^\s,])")


def clean_tag(text: str) -> str:
    """The tag in Unicode normal form C, if it is one."""
    tag = unicodedata.normalize("NFC", text)
    if not tag:
        raise AcornsError("a tag cannot be empty")
    if len(tag) > MAX_TAG_CHARACTERS:
        raise AcornsError(f"the tag {tag[:20]!r}... is longer than {MAX_TAG_CHARACTERS} characters")
    if any(c.isspace() or c == "," for c in tag):
        raise AcornsError(f"the tag {tag!r} holds white space or a comma; join its words with _")
    if any(unicodedata.category(c) in ("Cc", "Cs") for c in tag):
        raise AcornsError(f"the tag {tag!r} holds a character that is not text")
    if tag.count("=") > 1:
        raise AcornsError(f"the tag {tag!r} has more than one =")
    if slot_of(tag) and tag.endswith("="):
        raise AcornsError(f"the tag {tag!r} names a slot but no value")
    return tag


def clean_tags(texts: Iterable[str]) -> list[str]:
    """The distinct tags, in the order given."""
    return list(dict.fromkeys(map(clean_tag, texts)))


def clean_meaning(texts: Iterable[str]) -> list[str]:
    """The tags that someone gives as the meaning of one utterance."""
    if "=" in (texts := list(texts)):  # drink = mocha, as a shell splits it
        texts = split_tags(" ".join(texts))
    tags = list(clean_certainties(dict.fromkeys(texts, 1.0)))
    if NOTHING in tags and len(tags) > 1:
        raise AcornsError(f"the tag {NOTHING} means none of my words, so it stands alone")
    slots = [slot for tag in tags if (slot := slot_of(tag))]
    for slot in slots:
        if slots.count(slot) > 1:
            raise AcornsError(f"the slot {slot!r} takes one value an utterance")
    return tags


def clean_certainties(tags: Mapping[str, float]) -> dict[str, float]:
    """Tags with a certainty each."""
    if len(tags) > MAX_TAGS:
        raise AcornsError(f"{len(tags)} tags are more than the {MAX_TAGS} that an utterance may have")
    for tag, certainty in tags.items():
        if not 0 <= certainty <= 1:
            raise AcornsError(f"the certainty of {tag!r} must be from 0 to 1, not {certainty}")
    return {clean_tag(tag): certainty for tag, certainty in tags.items()}


def clean_name(text: str) -> str:
    """A speaker's name in Unicode normal form C, without the spaces around it."""
    name = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(name) <= MAX_TAG_CHARACTERS or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise AcornsError(f"a speaker's name must be text of 1 to {MAX_TAG_CHARACTERS} characters, not {text[:20]!r}")
    return name


def split_tags(text: str) -> list[str]:
    """The tags in a cell or a line, which spaces or commas separate. Spaces around a slot's = do not."""
    return _SPACED_SLOT.sub(r"\1=\2", text).replace(",", " ").split()
