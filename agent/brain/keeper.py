"""The rules by which episodes are stored, changed and erased. Each request is carried out once, and whole."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any

from acorns.agent.brain import Brain, Entry, attention
from acorns.agent.brain.attention import Nameable
from acorns.agent.brain.backup import STAGED, clear_staged, restore_backup
from acorns.agent.brain.derived import sweep
from acorns.agent.brain.room import keep_reserve, with_room
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_EPISODES, MAX_VOCABULARY
from acorns.protocols.messages import Attention, Configure, Example, Examples, Forget, Reply, require
from acorns.protocols.speech import NOTHING, RATE, Floats
from acorns.protocols.steps import Restore, Upkeep

INCIDENTAL = ("overheard", "scene")
"""The kinds of episode that nobody taught on purpose, in the order in which they give way."""


class Keeper:
    """Changes a brain whose lock is held."""

    def __init__(self, brain: Brain) -> None:
        self.brain, self.ears = brain, brain.preset.ears_key
        self.settings = brain.settings
        if attention.names_words(self.settings):  # an older version may have left it waiting for a forgotten word
            with suppress(AcornsError), self.changing():
                pass
        keep_reserve(brain)

    def take(self, request: Upkeep) -> Reply:
        match request:
            case Examples():
                return self.once(request.id, lambda: self._store_examples(request))
            case Forget():
                reply = self.once(request.id, lambda: self._forget(request), erasing=True)
                # The stored reply, which a retry gets, no longer names the tag.
                return replace(reply, tags=[request.tag]) if request.tag and reply.state == "done" else reply
            case Restore():
                return self.once(request.id, lambda: self._restore(request), erasing=True)
            case Attention():
                changes: dict[str, Any] = {"active": request.active}
            case Configure():
                changes = {name: getattr(request.settings, name) for name in request.names}
                changes = ({"also_wake": []} if "wake" in changes else {}) | changes
        reply = self.once(request.id, lambda: self._configure(request.id, changes)) if changes else Reply(request.id)
        return replace(reply, settings=self.settings)

    def answered(self, request: str) -> Reply | None:
        stored = self.brain.answer(request)
        return None if stored is None else Reply(**json.loads(stored))

    def once(self, request: str, work: Callable[[], Reply], erasing: bool = False) -> Reply:
        """Commits the work together with its reply, so that a retry, even after a crash, gets that reply again.

        Work that is `erasing` must leave no trace of what it erases, and must succeed on a full disk.
        """
        try:
            if not erasing:
                return self._commit(request, work)
            reply = with_room(self.brain, lambda: self._commit(request, work, erasing))
            clear_staged(self.brain)
            sweep(self.brain)
        except AcornsError as error:
            return Reply(request, "failed", str(error))
        return reply

    def _commit(self, request: str, work: Callable[[], Reply], erasing: bool = False) -> Reply:
        if reply := self.answered(request):
            return reply
        with self.changing() as warnings:
            reply = work()
            self.brain.keep_answer(request, json.dumps(asdict(reply)))
            if erasing:
                known = {NOTHING, *vocabulary(self.brain.entries())}
                self.brain.reword_answers(lambda stored: _with_only(known, stored))
        reply.warnings += warnings
        return reply

    @contextmanager
    def changing(self) -> Iterator[list[str]]:
        """One transaction, in which the settings let go of any word that has gone. Gives the warnings about that."""
        warnings: list[str] = []
        with self.brain.writing():
            before = _nameable(self.brain.entries() if attention.names_words(self.settings) else [])
            yield warnings
            if attention.names_words(settings := self.brain.settings):
                followed, warnings[:] = attention.following(settings, before, _nameable(self.brain.entries()))
                if followed != settings:
                    self.brain.configure(followed)
        self.settings = self.brain.settings

    def store(self, example: Example, features: Floats, episode: int = 0) -> int:
        """Stores what was heard, in place of an episode of the same utterance if there is one. 0: there is no room."""
        entries = self.brain.entries()
        if any(entry.id == episode for entry in entries):
            self.brain.retag(Entry.of(episode, example), self.ears, features)
        elif self._make_room(entries, example):
            episode = self.brain.add(example, self.ears, features).id
        else:
            return 0
        check_limits(self.brain.entries(), [])
        return episode

    def _store_examples(self, request: Examples) -> Reply:
        reply, entries = Reply(request.id), self.brain.entries()
        for example in request.examples:
            if (entry := self.brain.find(example.samples)) is None:
                if self._make_room(entries, example):
                    entries.append(entry := self.brain.add(example))
                    reply.added += 1
            elif _replaces(example, entry):
                self.brain.retag(Entry.of(entry.id, example))
            reply.episodes.append(entry.id if entry else 0)
        check_limits(self.brain.entries(), [])
        return reply

    def _make_room(self, entries: list[Entry], example: Example) -> bool:
        """Drops incidental episodes, oldest first, to keep under the cap. False if the new one must give way itself."""
        incidental = example.kind in INCIDENTAL
        weaker = INCIDENTAL[: INCIDENTAL.index(example.kind) + 1] if incidental else INCIDENTAL
        cap = self.settings.cap_minutes * 60 * RATE - len(example.samples)
        if incidental and sum(entry.samples for entry in entries if entry.kind not in weaker) > cap:
            return False
        self._shrink(entries, weaker, cap)
        return True

    def _shrink(self, entries: list[Entry], kinds: tuple[str, ...], cap: float) -> None:
        stored = sum(entry.samples for entry in entries)
        for entry in [entry for kind in kinds for entry in entries if entry.kind == kind]:
            if stored <= cap and len(entries) < MAX_EPISODES:
                break
            self.brain.drop(entry.id)
            entries.remove(entry)
            stored -= entry.samples

    def _configure(self, request: str, changes: dict[str, Any]) -> Reply:
        settings = replace(self.settings, **changes)
        attention.check_known(self.settings, settings, _nameable(self.brain.entries()))
        self.brain.configure(settings)
        self._shrink(self.brain.entries(), INCIDENTAL, settings.cap_minutes * 60 * RATE)
        return Reply(request)

    def _restore(self, request: Restore) -> Reply:
        if not (self.brain.folder / (staged := f"{STAGED}.{request.staged}")).is_file():
            raise AcornsError(f"no backup waits in {self.brain.folder}: run `acorns restore` on the agent's machine")
        with Brain(self.brain.folder, staged) as backup:
            if backup.preset.name != self.brain.preset.name:
                raise AcornsError(f"stop the agent before restoring a backup with another preset, {backup.preset.name}")
            return Reply(request.id, episodes=restore_backup(self.brain, backup), change=self.brain.change)

    def _forget(self, request: Forget) -> Reply:
        before, reply = _nameable(self.brain.entries()), self._erase(request)
        attention.check_dispensable(self.settings, before, _nameable(self.brain.entries()))
        return reply

    def _erase(self, request: Forget) -> Reply:
        if request.tag is not None:
            erased = self._forget_tag(request.tag)
            return Reply(request.id, episodes=erased, tags=[request.tag], change=self.brain.change)
        if request.episode is not None:
            entry = self.brain.entry(request.episode)
        elif taught := [entry for entry in self.brain.entries() if entry.kind not in INCIDENTAL]:
            entry = taught[-1]
        else:
            raise AcornsError("nothing has been taught, so there is no last episode")
        self.brain.erase(entry.id)
        return Reply(request.id, episodes=[entry.id], tags=list(entry.tags), change=self.brain.change)

    def _forget_tag(self, tag: str) -> list[int]:
        entries = [entry for entry in self.brain.entries() if tag in entry.tags or tag in entry.wrong]
        require(entries, f"the tag {tag} is not known")
        erased = []
        for entry in entries:
            meant = entry.tags.pop(tag, None) is not None
            entry.wrong = [other for other in entry.wrong if other != tag]
            if entry.tags or (entry.wrong and not meant):
                self.brain.amend(entry)
            else:
                self.brain.erase(entry.id)
                erased.append(entry.id)
        self.brain.log_forgotten_tag(tag)
        return erased


def vocabulary(entries: list[Entry]) -> set[str]:
    return {tag for entry in entries for tag in entry.tags} - {NOTHING}


def _nameable(entries: list[Entry]) -> Nameable:
    return Nameable(vocabulary(entries), {entry.speaker for entry in entries if entry.speaker})


def check_limits(entries: list[Entry], tags: list[str]) -> None:
    """Refuses a brain of these episodes and these further tags, if it is too large."""
    require(len(entries) <= MAX_EPISODES, f"a brain holds at most {MAX_EPISODES} episodes")
    if len(vocabulary(entries) | set(tags) - {NOTHING}) > MAX_VOCABULARY:
        raise AcornsError(f"a brain holds at most {MAX_VOCABULARY} different tags")


def _with_only(tags: set[str], stored: str) -> str:
    """A stored reply, without its other tags."""
    reply = json.loads(stored)
    return json.dumps(reply | {"tags": [tag for tag in reply["tags"] if tag in tags]})


def _replaces(example: Example, entry: Entry) -> bool:
    """Whether a recording that is taught again has news. A lesson taught again does not undo a correction."""
    if example.kind == "overheard" or (entry.kind == "correct" and example.kind != "correct"):
        return False
    told = (example.tags, set(example.wrong), example.speaker or entry.speaker)
    promoted = entry.kind in INCIDENTAL and example.kind not in INCIDENTAL
    return promoted or told != (entry.tags, set(entry.wrong), entry.speaker)
