"""Teaches the next utterance, or a lesson of recordings."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from acorns.agent.brain import Brain, Entry, digest
from acorns.agent.brain.keeper import check_limits
from acorns.agent.dialogue.manager import CLIPPED
from acorns.agent.hearing.endpoints import find_speech, is_clipped
from acorns.agent.learning.advice import ENOUGH_TAKES
from acorns.agent.parts.episode import Progress
from acorns.agent.presets import PRESETS
from acorns.launch import link
from acorns.launch.commands import refuse_rows
from acorns.launch.commands.brain.guided import guide, teach_once
from acorns.launch.commands.brain.sleep import show_findings
from acorns.launch.terminal import counted, progress_bar, say, warn
from acorns.protocols import messages as m
from acorns.protocols.codec import from_plain, pack, unpack
from acorns.protocols.errors import AcornsError
from acorns.protocols.lessons import merged_tags, read_lesson
from acorns.protocols.speech import NOTHING
from acorns.protocols.tags import clean_name
from acorns.protocols.typed import read_list


def teach(arguments: Namespace) -> None:
    if bool(arguments.tags) + bool(arguments.lesson) + bool(arguments.list) != 1:
        raise AcornsError("give one of these: the tags of the next utterance, --list FILE, or --from LESSON")
    arguments.speaker = arguments.speaker and clean_name(arguments.speaker)
    if arguments.lesson:
        m.require(not arguments.takes, "--takes is for teaching by voice, and does not go with --from")
        return _teach_lesson(arguments)
    meanings = read_list(arguments.list) if arguments.list else [arguments.tags]
    requests = [m.Teach(tags, arguments.timeout, arguments.speaker) for tags in meanings]
    if not arguments.bus:
        link.chosen_preset(arguments)
    with link.running_agent(arguments, "teaching by voice") as client:
        if arguments.takes or arguments.list:
            guide(client, requests, arguments.takes or ENOUGH_TAKES)
        else:
            teach_once(client, requests[0])


@dataclass
class Checked:
    """A lesson whose every row is good. Its audio waits in a nameless file, so its length costs no memory."""

    spool: IO[bytes]
    places: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def examples(self) -> Iterator[m.Example]:
        self.spool.seek(0)
        for entry, size in zip(self.entries, self.sizes, strict=True):
            yield replace(from_plain(m.Example, unpack(self.spool.read(size))), tags=entry.tags)


def _check_lesson(path: Path, spool: IO[bytes], fill_in: bool, speaker: str, progress: Progress) -> Checked:
    rows, checked, problems = read_lesson(path), Checked(spool), []
    seen: dict[str, Entry] = {}
    for done, row in enumerate(rows):
        progress("reading the lesson", done, len(rows))
        try:
            example = row.example()
            example.speaker = example.speaker or speaker
            if example.kind == "overheard" and not fill_in and not row.cells.get("kind"):
                raise AcornsError("it has no tags (- means none of my words; `acorns settings --fill-in` allows none)")
        except AcornsError as error:
            problems.append(f"{row.place}: {error}")
            continue
        place = f"{row.place} ({row.cells['audio']})" if "audio" in row.cells else row.place
        if example.kind == "lesson" and NOTHING not in example.tags and find_speech(example.samples) is None:
            checked.warnings.append(f"{place}: there is no speech in it, so it was left out")
            continue
        if is_clipped(example.samples):
            checked.warnings.append(f"{place}: {CLIPPED}")
        if twin := seen.get(key := digest(example.samples)):
            if twin.tags != example.tags:
                try:
                    twin.tags = merged_tags(twin.tags, example.tags, twin.kind)
                except AcornsError as error:
                    problems.append(f"{row.place}: an earlier row has the same recording, and {error}")
                checked.warnings.append(f"{place}: an earlier row has the same recording; it gets the tags of both")
            continue
        seen[key] = Entry.of(0, example)
        checked.places.append(place)
        checked.entries.append(seen[key])
        source = example.source or ("" if row.cells.get("kind") else path.resolve().name[:100])
        checked.sizes.append(spool.write(pack(replace(example, source=source.encode(errors="replace").decode()))))
    refuse_rows(path, problems, "nothing was taught")
    m.require(checked.entries, f"{path}: there is no speech in any recording, so nothing was taught")
    return checked


def _teach_lesson(arguments: Namespace) -> None:
    folder, known, fill_in = link.brain_folder(arguments), [], False
    if arguments.bus:
        fill_in = link.client_of(arguments).configure().fill_in
    elif Brain.exists(folder):
        with link.open_brain(arguments) as brain:
            known, fill_in = brain.entries(), brain.settings.fill_in
    preset = None if arguments.bus else link.chosen_preset(arguments)
    with tempfile.TemporaryFile() as spool, progress_bar() as progress:
        lesson = _check_lesson(arguments.lesson, spool, fill_in, arguments.speaker, progress)
        tags = {tag for entry in lesson.entries for tag in entry.tags}
        check_limits(known, list(tags))
        if preset and not link.agent_runs(arguments):
            progress("loading the ears", 0, 0)
            PRESETS[preset].ears()  # without them, the brain stays untouched
        episodes: list[int] = []
        added = 0
        with link.link(arguments, progress, create=True) as ask:
            for batch in m.batched(lesson.examples()):
                progress("storing episodes", len(episodes), len(lesson.entries))
                reply = ask(batch)
                episodes += reply.episodes
                added += reply.added
            slept = ask(m.Sleep()).slept
    assert slept
    for warning in lesson.warnings:
        warn(f"warning: {warning}")
    places = {episode: f"{place}, episode {episode}" for episode, place in zip(episodes, lesson.places, strict=True)}
    show_findings(slept, places.get, tags)
    if full := episodes.count(0):
        warn(f"warning: {counted(full, 'recording')} found no room under the cap; see `acorns settings --cap-minutes`")
    again = f", {len(episodes) - added - full} of them stored already" if added + full < len(episodes) else ""
    say(f"Learned {counted(len(tags - {NOTHING}), 'word')} from {counted(len(episodes) - full, 'recording')}{again}.")
