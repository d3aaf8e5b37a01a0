"""The page's view of a brain, and its changes to it. It only reads the files; the agent makes every change."""

import threading
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from acorns.agent.brain import DATABASE, Brain, Entry
from acorns.agent.brain.derived import Generations, current_lesson
from acorns.agent.brain.keeper import vocabulary
from acorns.agent.learning.advice import fault_of
from acorns.protocols import messages as m
from acorns.protocols.client import Client
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import NOTHING, RATE, slot_of
from acorns.protocols.tags import clean_tag
from acorns.protocols.taking import Taking
from acorns.protocols.wording import counted

type Survey = tuple[list[Entry], dict[int, dict[str, object]], list[dict[str, Any]]]
"""The entries, what the last sleep held against some of them, and the words."""

MOST_UNDOS = 20
MOST_UNDO_SAMPLES = 3600 * RATE
EXAMPLES_A_PAGE = 12


def overview(folder: Path) -> dict[str, Any]:
    with Brain(folder) as brain:
        settings, lesson = brain.settings, current_lesson(brain)
        entries, _, words = _survey(brain)
    seconds, speakers = sum(e.samples for e in entries) / RATE, sorted({e.speaker for e in entries if e.speaker})
    return {"words": words, "settings": asdict(settings), "seconds": seconds, "speakers": speakers, **asdict(lesson)}


def _survey(brain: Brain) -> Survey:
    """Reading every entry is slow in a large brain, so it is done once for each state of it."""
    written = (brain.folder / DATABASE).stat().st_mtime_ns
    return _surveyed(brain.folder, Generations(brain).latest, brain.change, written)


@lru_cache(1)
def _surveyed(folder: Path, generation: int, *_: int) -> Survey:
    with Brain(folder) as brain:
        entries, report = brain.entries(), Generations(brain).report(generation) or m.Slept(0, 0)
    counts = Counter(tag for entry in entries for tag in _filed_under(entry))
    doubts: dict[int, dict[str, object]] = {take.episode: {"fault": f"it {fault_of(take)}"} for take in report.takes}
    doubts |= {episode: {"believed": tags} for episode, tags in report.believed.items()}
    versions: Counter[str] = Counter()  # so that the page draws a word's examples again only if they have changed
    for entry in entries:
        checksum = zlib.crc32(repr((entry.id, entry.tags, entry.wrong, entry.kind, doubts.get(entry.id))).encode())
        for tag in _filed_under(entry):
            versions[tag] += checksum
    words = [
        {"tag": tag, "examples": counts[tag], "alike": report.sounds_like(tag, counts), "version": versions[tag]}
        for tag in sorted(counts)
    ]
    return entries, doubts, words


def examples(folder: Path, tag: str, skip: int) -> list[dict[str, Any]]:
    """A page of a tag's episodes, the newest first."""
    with Brain(folder) as brain:
        entries, doubts, _ = _survey(brain)
    entries = [entry for entry in reversed(entries) if tag in _filed_under(entry)]
    return [asdict(entry) | doubts.get(entry.id, {}) for entry in entries[skip:][:EXAMPLES_A_PAGE]]


def _filed_under(entry: Entry) -> Iterable[str]:
    """Counter-examples and overheard speech go with "none of my words", so that every recording can be found."""
    return entry.tags or [NOTHING]


@dataclass
class Undo:
    """How to take a change back. Erased audio lives on only here, in memory."""

    what: str
    erase: list[int] = field(default_factory=list)
    restore: dict[int, m.Example] = field(default_factory=dict)  # by the id that each had
    settings: m.Configure | None = None
    id: str = field(default_factory=m.new_id)

    @property
    def samples(self) -> int:
        return sum(len(example.samples) for example in self.restore.values())


class Editor:
    """Makes one change at a time, and remembers how to undo it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._undos: deque[Undo] = deque(maxlen=MOST_UNDOS)
        self._left: tuple[Path, int] | None = None
        self._lock = threading.Lock()
        self._renumbered: dict[int, int] = {}  # the episodes that Undo has brought back, by the ids that they had

    @contextmanager
    def turn(self, folder: Path) -> Iterator[None]:
        """Every use goes inside one. If anyone else has forgotten or retagged since the last, the history ends.

        Undoing could otherwise bring back what they erased.
        """
        with self._lock:
            if self._undos and self._left != _revisions(folder):
                self._undos.clear()
            try:
                yield
            finally:
                self._left = _revisions(folder) if self._undos else None

    def undoable(self) -> dict[str, str | None]:
        last = self._undos[-1] if self._undos else None
        return {"undo": last.what if last else None, "undo_id": last.id if last else None}

    def taught(self, _: Path, reply: m.Reply, what: str) -> None:
        if reply.added:
            self._remember(Undo(what, erase=reply.episodes, id=reply.id))

    def withdraw(self, _: Path, taking: Taking) -> None:
        taking.withdraw()
        self._undos = deque((undo for undo in self._undos if undo.id != taking.teach.id), MOST_UNDOS)

    def held(self, folder: Path, episodes: Iterable[int]) -> dict[int, dict[str, Any]]:
        """What the brain now holds of these episodes."""
        with Brain(folder) as brain:
            stored = {entry.id: entry for entry in _survey(brain)[0]}
        return {n: asdict(entry) for n in episodes if (entry := stored.get(self._renumbered.get(n, n)))}

    def add(self, folder: Path, examples: list[m.Example]) -> m.Reply:
        """As one change. The recordings must be new to the brain."""
        reply = replace(self._store(examples), added=len(examples))
        self.taught(folder, reply, f"adding {counted(len(examples), 'recording')}")
        return reply

    def correct(self, folder: Path, feedback: m.Feedback) -> m.Reply:
        before = _stored(folder, lambda entry: entry.id == feedback.episode)
        settings, reply = _settings(folder), self._client.request(feedback)
        if before:  # a lesson never replaces a correction, so the corrected episode has to go first
            self._remember(Undo("the correction", reply.episodes, before, _restoring(settings, _settings(folder))))
        else:
            self.taught(folder, reply, "the correction")
        return reply

    def forget(self, folder: Path, forget: m.Forget) -> m.Reply:
        m.require(not forget.last, "name a tag or an episode")
        tag = forget.tag
        before = _stored(folder, lambda entry: entry.id == forget.episode or tag in entry.tags or tag in entry.wrong)
        settings, reply = _settings(folder), self._client.request(forget)
        what = "deleting the word" if tag else "deleting the example"
        self._remember(Undo(what, restore=before, settings=_restoring(settings, _settings(folder))))
        self._sleep()  # the generation in use still holds features of what was erased
        return reply

    def rename(self, folder: Path, old: str, new: str) -> m.Reply:
        """Renaming a word to one that is known merges the two."""
        old, new = clean_tag(old), clean_tag(new)
        m.require(NOTHING not in (old, new), f"{NOTHING} means none of my words, so it is not a word's name")
        m.require(old != new, "that is its name already")
        with Brain(folder) as brain:
            m.require(old in vocabulary(brain.entries()), f"the tag {old} is not known")
            settings = brain.settings
        before = _stored(folder, lambda entry: old in entry.tags or old in entry.wrong)
        reply = self._store([_renamed(example, old, new) for example in before.values()])
        moved = replace(
            settings,
            **m.waking(_renamed_in(settings.wake_words, old, new)),
            always=_renamed_in(settings.always, old, new),
            active=settings.active and _renamed_in(settings.active, old, new),
            min_confidence=_renamed_key(settings.min_confidence, old, new),
        )
        self._remember(Undo("the renaming", restore=before, settings=_restoring(settings, moved)))
        self._client.request(_restoring(moved, _settings(folder)))
        self._sleep()
        return replace(reply, tags=[new])

    def undo(self, folder: Path, which: str | None) -> m.Reply:
        m.require(self._undos, "there is nothing to undo")
        undo = self._undos[-1]
        if which not in (None, undo.id):
            m.require(any(which == other.id for other in self._undos), "that can no longer be undone")
            raise AcornsError(f"a later change comes first: under Words, undo {undo.what}")
        with Brain(folder) as brain:
            stored = {entry.id for entry in brain.entries()}
        for episode in stored.intersection(undo.erase):
            self._client.forget(episode=episode)
        reply = self._store(list(undo.restore.values()))
        renumbered = dict(zip(undo.restore, reply.episodes, strict=True))
        self._renumbered = {old: renumbered.get(new, new) for old, new in self._renumbered.items()} | renumbered
        for earlier in self._undos:
            earlier.erase = [renumbered.get(episode, episode) for episode in earlier.erase]
            earlier.restore = {renumbered.get(episode, episode): kept for episode, kept in earlier.restore.items()}
        if undo.settings:
            self._client.request(undo.settings)
        self._undos.pop()
        self._sleep()
        return reply

    def _remember(self, undo: Undo) -> None:
        self._undos.append(undo)
        while len(self._undos) > 1 and sum(undo.samples for undo in self._undos) > MOST_UNDO_SAMPLES:
            self._undos.popleft()

    def _store(self, examples: list[m.Example]) -> m.Reply:
        """Audio that is stored already gets these tags instead."""
        episodes = [n for batch in m.batched(examples) for n in self._client.request(batch).episodes]
        return m.Reply(m.new_id(), episodes=episodes)

    def _sleep(self) -> None:
        self._client.publish(m.Sleep())  # should it be lost, the agent sleeps by itself a little later


def _revisions(folder: Path) -> tuple[Path, int]:
    """How many of a brain's changes did something other than add an episode that is still there."""
    with Brain(folder) as brain, brain.reading():
        return folder, brain.change - len(brain.entries())


def _settings(folder: Path) -> m.Settings:
    with Brain(folder) as brain:
        return brain.settings


def _restoring(wanted: m.Settings, current: m.Settings) -> m.Configure:
    names = [name for name, value in asdict(wanted).items() if value != getattr(current, name)]
    return m.Configure([*names, "also_wake"] if "wake" in names else names, wanted)  # alone, it leaves one wake word


def _stored(folder: Path, wanted: Callable[[Entry], bool]) -> dict[int, m.Example]:
    with Brain(folder) as brain:
        return {entry.id: brain.example(entry) for entry in brain.entries() if wanted(entry)}


def _renamed_in(tags: Iterable[str], old: str, new: str) -> list[str]:
    return list(dict.fromkeys(new if tag == old else tag for tag in tags))


def _renamed_key(numbers: dict[str, float], old: str, new: str) -> dict[str, float]:
    rest = {tag: number for tag, number in numbers.items() if tag != old}
    return rest | {new: max(numbers[old], rest.get(new, 0.0))} if old in numbers else rest


def _renamed(example: m.Example, old: str, new: str) -> m.Example:
    tags, slot = _renamed_key(dict(example.tags), old, new), slot_of(new)
    clash = slot and old in example.tags and example.kind != "scene" and sum(slot_of(t) == slot for t in tags) > 1
    m.require(not clash, f"an example of {old} has another value of the slot {slot} already")
    return replace(example, tags=tags, wrong=[tag for tag in _renamed_in(example.wrong, old, new) if tag not in tags])
