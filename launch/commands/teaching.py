"""The commands that change what a brain knows: teach, correct, forget and sleep."""

import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from acorns.agent.brain import Brain, Entry, digest, locked
from acorns.agent.brain.keeper import check_limits
from acorns.agent.dialogue.manager import CLIPPED
from acorns.agent.hearing.endpoints import find_speech, is_clipped
from acorns.agent.parts.episode import Progress
from acorns.agent.presets import PRESETS
from acorns.launch import link
from acorns.launch.terminal import counted, note, progress_bar, say, warn
from acorns.protocols import messages as m
from acorns.protocols.codec import from_plain, pack, unpack
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.speech import NOTHING


def teach(arguments: Namespace) -> None:
    if bool(arguments.tags) == bool(arguments.lesson):
        raise AcornsError("give the tags of the next utterance, or --from LESSON, but not both")
    if arguments.lesson:
        return _teach_lesson(arguments)
    request, prompted = m.Teach(arguments.tags, arguments.timeout), False
    if not arguments.bus:
        link.chosen_preset(arguments)
    client = link.running_agent(arguments, "teaching by voice")

    def prompt(news: m.Reply | m.Progress) -> None:
        nonlocal prompted
        if isinstance(news, m.Reply) and news.state == "listening" and not prompted:
            prompted = True
            note(
                f"Listening: say {' '.join(request.tags)}" if request.tags != [NOTHING] else "Listening: make the sound"
            )

    try:
        reply = client.request(request, prompt)
    except AcornsError as error:
        deaf = [health.problem for health in client.status().values() if health.problem] if prompted else []
        raise AcornsError("; ".join([str(error), *deaf[:1]])) from None
    _show(reply, "Learned")


def correct(arguments: Namespace) -> None:
    request = m.Feedback(arguments.verdict, arguments.tags, arguments.utterance, arguments.episode)
    if arguments.episode is None:
        reply = link.running_agent(arguments, "correcting a response").request(request)
    else:
        with progress_bar() as progress, link.link(arguments, progress) as ask:
            reply = ask(request)
            ask(m.Sleep())
    _show(reply, "Learned" if reply.tags else "Learned a counter-example")


def forget(arguments: Namespace) -> None:
    request = m.Forget(arguments.tag, arguments.episode, arguments.last)
    with progress_bar() as progress, link.link(arguments, progress) as ask:
        reply = ask(request)
        ask(m.Sleep())  # the generation in use still holds features of what was erased
    if request.tag is None:
        say(f"Forgot episode {reply.episodes[0]} ({' '.join(reply.tags) or 'no tags'}).")
    else:
        say(f"Forgot {request.tag}, and erased {counted(len(reply.episodes), 'episode')}.")


def sleep(arguments: Namespace) -> None:
    if arguments.preset and not arguments.bus:
        _change_ears(arguments)
    with progress_bar() as progress, link.link(arguments, progress) as ask:
        slept = ask(m.Sleep()).slept
    assert slept
    _show_findings(slept, lambda episode: f"episode {episode}", None)
    kept = "" if slept.adopted else " The refit was no better, so the model before it was kept."
    say(f"Slept: generation {slept.generation}.{kept}")


def _change_ears(arguments: Namespace) -> None:
    preset, folder = PRESETS[link.known_preset(arguments.preset)], link.brain_folder(arguments)
    with Brain(folder) as brain:
        if brain.preset is preset:
            return
    if link.agent_runs(arguments):
        raise AcornsError("stop the agent before changing its brain's preset")
    preset.ears()
    with locked(folder, None) as brain, brain.writing():
        brain.change_preset(preset.name)


def _show(reply: m.Reply, verb: str) -> None:
    say(f"{' '.join([verb, *reply.tags])}: episode {reply.episodes[0]}")
    for warning in reply.warnings:
        warn(f"warning: {warning}")


def _show_findings(slept: m.Slept, name: Callable[[int], str | None], tags: set[str] | None) -> None:
    for doubt in slept.doubts:
        if place := name(doubt.episode):
            believed = " ".join(doubt.believed) or "none of my words"
            given = f"doubted {' '.join(doubt.given)}; sounds like" if doubt.given else "filled in"
            say(f"{place}: {given} {believed} ({doubt.confidence:.2f})")
    for first, second in slept.alike:
        if tags is None or tags & {first, second}:
            warn(f"warning: {first} sounds like {second}")


@dataclass
class Checked:
    """A lesson whose every row is good. Its audio waits in a nameless file, so its length costs no memory."""

    spool: IO[bytes]
    places: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def batches(self) -> Iterator[list[m.Example]]:
        self.spool.seek(0)
        batch: list[m.Example] = []
        room = 0
        for entry, size in zip(self.entries, self.sizes, strict=True):
            if size > room and batch:
                yield batch
                batch = []
            room = (room if batch else MAX_MESSAGE_BYTES // 2) - size
            batch.append(replace(from_plain(m.Example, unpack(self.spool.read(size))), tags=entry.tags))
        yield batch


def _check_lesson(path: Path, spool: IO[bytes], fill_in: bool, progress: Progress) -> Checked:
    from acorns.protocols.lessons import merged_tags, read_lesson

    rows, checked, problems = read_lesson(path), Checked(spool), []
    seen: dict[str, Entry] = {}
    for done, row in enumerate(rows):
        progress("reading the lesson", done, len(rows))
        try:
            example = row.example()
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
        seen[key] = Entry(0, len(example.samples), dict(example.tags), example.kind)
        checked.places.append(place)
        checked.entries.append(seen[key])
        source = example.source or ("" if row.cells.get("kind") else path.resolve().name[:100])
        checked.sizes.append(spool.write(pack(replace(example, source=source.encode(errors="replace").decode()))))
    refuse_rows(path, problems, "nothing was taught")
    if not checked.entries:
        raise AcornsError(f"{path}: there is no speech in any recording, so nothing was taught")
    return checked


def refuse_rows(path: Path, problems: list[str], consequence: str) -> None:
    """Names every bad row, each on its line."""
    if len(problems) == 1:
        raise AcornsError(f"{path}: {problems[0]}; {consequence}")
    for problem in problems:
        note(problem)
    if problems:
        raise AcornsError(f"{path} has {len(problems)} bad rows; {consequence}")


def _teach_lesson(arguments: Namespace) -> None:
    folder, known, fill_in = link.brain_folder(arguments), [], False
    if arguments.bus:
        fill_in = link.client_of(arguments).configure().fill_in
    elif Brain.exists(folder):
        with link.open_brain(arguments) as brain:
            known, fill_in = brain.entries(), brain.settings.fill_in
    preset = None if arguments.bus else link.chosen_preset(arguments)
    with tempfile.TemporaryFile() as spool, progress_bar() as progress:
        lesson = _check_lesson(arguments.lesson, spool, fill_in, progress)
        tags = {tag for entry in lesson.entries for tag in entry.tags}
        check_limits(known, list(tags))
        if preset and not link.agent_runs(arguments):
            progress("loading the ears", 0, 0)
            PRESETS[preset].ears()  # without them, the brain stays untouched
        episodes: list[int] = []
        added = 0
        with link.link(arguments, progress, create=True) as ask:
            for batch in lesson.batches():
                progress("storing episodes", len(episodes), len(lesson.entries))
                reply = ask(m.Examples(batch))
                episodes += reply.episodes
                added += reply.added
            slept = ask(m.Sleep()).slept
    assert slept
    for warning in lesson.warnings:
        warn(f"warning: {warning}")
    places = {episode: f"{place}, episode {episode}" for episode, place in zip(episodes, lesson.places, strict=True)}
    _show_findings(slept, places.get, tags)
    if full := episodes.count(0):
        warn(f"warning: {counted(full, 'recording')} found no room under the cap; see `acorns settings --cap-minutes`")
    again = f", {len(episodes) - added - full} of them stored already" if added + full < len(episodes) else ""
    say(f"Learned {counted(len(tags - {NOTHING}), 'word')} from {counted(len(episodes) - full, 'recording')}{again}.")
