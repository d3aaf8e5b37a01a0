"""Keeps the settings that name words in step with the words that a brain knows, so that none can make it deaf."""

from dataclasses import replace

from acorns.protocols.messages import Settings, require
from acorns.protocols.speech import slot_of


def names_words(settings: Settings) -> bool:
    return bool(settings.wake or settings.active or settings.min_confidence)


def check_known(old: Settings, new: Settings, words: set[str]) -> None:
    """Refuses settings that bring in a word which has not been taught."""
    require(new.wake in {None, old.wake, *words}, f"teach the word {new.wake} before making it the wake word")
    allowed = _with_slots(words).union(old.active or [])
    for tag in new.active or []:
        require(tag in allowed, f"the tag {tag} is not known: teach it before making it active")
    for tag in new.min_confidence.keys() - old.min_confidence.keys():
        require(tag in words, f"the tag {tag} is not known: teach it before requiring a confidence of it")


def check_dispensable(settings: Settings, before: set[str], after: set[str]) -> None:
    """Refuses to forget the words without which the agent would report nothing, or else everything."""
    require(
        settings.wake not in before - after,
        f"{settings.wake} is the wake word: choose another, or none, before forgetting it",
    )
    active = _with_slots(before).intersection(settings.active or [])
    require(
        not active or active & _with_slots(after),
        f"{' '.join(sorted(active))} is the last active word: make others active, or all, before forgetting it",
    )


def following(settings: Settings, before: set[str], after: set[str]) -> tuple[Settings, list[str]]:
    """The settings once the words have changed, and what the user should be told of that."""
    known, warnings = _with_slots(after), []
    lost, wake, active = _with_slots(before) - known, settings.wake, settings.active
    if wake is not None and wake not in after:
        wake, warnings = None, ["the wake word has no examples left, so now none is needed"]
    if active and known.isdisjoint(active):
        active, warnings = None, [*warnings, "no active word has examples left, so now all words are active"]
    active = active and [tag for tag in active if tag not in lost]
    required = {tag: least for tag, least in settings.min_confidence.items() if tag not in lost}
    return replace(settings, wake=wake, active=active, min_confidence=required), warnings


def _with_slots(words: set[str]) -> set[str]:
    return words | {f"{slot}=" for word in words if (slot := slot_of(word))}
