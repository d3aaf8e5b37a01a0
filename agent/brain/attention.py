"""Keeps the settings that name words and voices in step with those that a brain knows, so that none makes it deaf."""

from dataclasses import dataclass, replace

from acorns.protocols.messages import Settings, require, waking
from acorns.protocols.speech import slot_of


@dataclass(frozen=True)
class Nameable:
    """What the settings may name."""

    words: set[str]
    speakers: set[str]

    @property
    def with_slots(self) -> set[str]:
        return self.words | {f"{slot}=" for word in self.words if (slot := slot_of(word))}


def names_words(settings: Settings) -> bool:
    return bool(settings.wake or settings.active or settings.min_confidence or settings.always or settings.voices)


def check_known(old: Settings, new: Settings, known: Nameable) -> None:
    """Refuses settings that bring in a word or a voice which has not been taught."""
    require(new.wake or not new.also_wake, "further wake words need a first one: set `wake` too")
    for tag in new.wake_words:
        require(tag in {*old.wake_words, *known.words}, f"teach the word {tag} before making it the wake word")
    for tag in new.always:
        require(tag in known.words, f"the tag {tag} is not known: teach it before having it always heard")
    allowed = known.with_slots.union(old.active or [])
    for tag in new.active or []:
        require(tag in allowed, f"the tag {tag} is not known: teach it before making it active")
    for tag in new.min_confidence.keys() - old.min_confidence.keys():
        require(tag in known.words, f"the tag {tag} is not known: teach it before requiring a confidence of it")
    for name in new.voices or []:
        require(name in known.speakers, f"the voice of {name} is not known: teach some words with --speaker first")


def check_dispensable(settings: Settings, before: Nameable, after: Nameable) -> None:
    """Refuses to forget that without which the agent would report nothing, or everything, or would not stop."""
    lost = before.words - after.words
    for tag in settings.wake_words:
        require(tag not in lost, f"{tag} is the wake word: choose another, or none, before forgetting it")
    for tag in settings.always:
        require(tag not in lost, f"{tag} is always heard: take it out of --always before forgetting it")
    active = before.with_slots.intersection(settings.active or [])
    require(
        not active or active & after.with_slots,
        f"{' '.join(sorted(active))} is the last active word: make others active, or all, before forgetting it",
    )
    for name in settings.voices or []:
        require(name in after.speakers, f"that is the last of the voice of {name}: take it out of --voices first")


def following(settings: Settings, before: Nameable, after: Nameable) -> tuple[Settings, list[str]]:
    """The settings once the episodes have changed, and what the user should be told of that."""
    lost, active, warnings = before.with_slots - after.with_slots, settings.active, []
    wakes = [tag for tag in settings.wake_words if tag in after.words]
    if settings.wake and not wakes:
        warnings.append("the wake word has no examples left, so now none is needed")
    if active and after.with_slots.isdisjoint(active):
        active = None
        warnings.append("no active word has examples left, so now all words are active")
    always = [tag for tag in settings.always if tag in after.words]
    warnings += [f"{tag} has no examples left, so it is not heard" for tag in settings.always if tag not in always]
    voices = [name for name in settings.voices or [] if name in after.speakers]
    if settings.voices and not voices:
        warnings.append("no voice that was obeyed has examples left, so now anyone is")
    active = active and [tag for tag in active if tag not in lost]
    required = {tag: least for tag, least in settings.min_confidence.items() if tag not in lost}
    settings = replace(settings, active=active, min_confidence=required, always=always, voices=voices or None)
    return replace(settings, **waking(wakes)), warnings
