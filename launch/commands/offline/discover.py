"""Finds what keeps being said in recordings that have no tags."""

import statistics
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from acorns.agent.brain import Brain
from acorns.agent.discovery import methods
from acorns.agent.discovery.clips import MAX_CLIPS, cut, examples
from acorns.agent.discovery.stretches import Group, Occurrence, Stretch, listen
from acorns.agent.parts.episode import Progress
from acorns.launch import link
from acorns.launch.commands import need_extra
from acorns.launch.commands.bridges.ui import shown
from acorns.launch.commands.recordings.convert import continuous
from acorns.launch.terminal import counted, note, progress_bar, say, say_json, say_table, warn
from acorns.protocols import messages as m
from acorns.protocols.address import Address, private_folder
from acorns.protocols.audio import read_blocks
from acorns.protocols.errors import AcornsError
from acorns.protocols.lessons import CLUTTER, NOTES
from acorns.protocols.recording import Recording, is_recording
from acorns.protocols.speech import RATE, Floats
from acorns.protocols.tags import clean_meaning, split_tags

SHOWN_PLACES = 3
PAGE_GROUPS = 100
SOURCE = "discover"


def _files(names: Iterable[str]) -> list[str]:
    """Folders opened, and each file once: one given twice would recur from end to end."""
    files: dict[Path, str] = {}
    for name in names:
        inside = [name]
        if (folder := Path(name)).is_dir():
            inside = [
                str(path)
                for path in sorted(folder.rglob("*"))
                if path.is_file()
                and path.suffix.lower() not in NOTES
                and not any(part.startswith(".") or part.lower() in CLUTTER for part in path.relative_to(folder).parts)
            ]
            m.require(inside, f"there are no recordings in {name}")
        for file in inside:
            is_recording(Path(file))  # a misspelt name is refused now, and not after an hour of audio
            files.setdefault(Path(file).resolve(), file)
    return list(files.values())


def _blocks(name: str) -> Iterator[Floats]:
    if not is_recording(path := Path(name)):
        return read_blocks(path)
    if next((recording := Recording(path)).read(["audio"]), None) is None:
        raise AcornsError(f"{name} holds no audio")
    return (samples for audio, silence in continuous(recording) for samples in (silence, audio.samples))


def _clips(files: Sequence[str], groups: Sequence[Group], progress: Progress) -> list[list[Floats]]:
    """The most typical sayings of each group, read from the files again."""
    wanted: dict[int, list[Occurrence]] = defaultdict(list)
    for group in groups:
        for occurrence in group.occurrences[:MAX_CLIPS]:
            wanted[occurrence.source].append(occurrence)
    clips: dict[Occurrence, Floats] = {}
    for done, (source, occurrences) in enumerate(wanted.items()):
        progress("cutting clips", done, len(wanted))
        clips |= cut(_blocks(files[source]), occurrences)
    return [[clips[occurrence] for occurrence in group.occurrences[:MAX_CLIPS]] for group in groups]


def _taught_before(arguments: Namespace, clips: Sequence[Floats]) -> list[int]:
    if not clips or not Brain.exists(folder := link.brain_folder(arguments)):
        return []
    with Brain(folder) as brain:
        return sorted({entry.id for clip in clips if (entry := brain.find(clip)) and entry.source == SOURCE})


def _teach(
    arguments: Namespace,
    named: Sequence[tuple[list[Floats], list[str]]],
    progress: Progress,
    strangers: Sequence[Floats] = (),
) -> int:
    """Teaches each list of clips as its tags, takes back any strangers, and returns the number of episodes."""
    episodes = 0
    with link.link(arguments, progress, create=True) as ask:
        for clips, tags in named:
            episodes += len(ask(m.Examples(examples(clips, tags, SOURCE))).episodes)
        for episode in _taught_before(arguments, strangers):
            ask(m.Forget(episode=episode))
        ask(m.Sleep())
    return episodes


def _names(arguments: Namespace) -> dict[int, list[str]]:
    names: dict[int, list[str]] = {}
    for number, text in arguments.name or []:
        if not number.isdecimal() or not 0 < len(number) < 10 or not int(number):
            raise AcornsError(f"--name takes a group's number and then its tag, and {number!r} is not a group's number")
        names[int(number)] = clean_meaning([*names.get(int(number), []), *(split_tags(text) or [""])])
    return names


def discover(arguments: Namespace) -> int:
    names, files, failed = _names(arguments), _files(arguments.files), []
    if arguments.graph:
        if not arguments.method.startswith("cssr"):
            raise AcornsError("--graph needs an automaton: give --method cssr or --method cssr-resolution")
        if arguments.graph.suffix.lower() not in (".dot", ".gv") or not arguments.graph.parent.is_dir():
            raise AcornsError(f"{arguments.graph} must end in .dot or .gv, in a folder that exists")
    if arguments.page:
        need_extra("ui", "aiohttp")
    ears = methods.suited(link.chosen_preset(arguments)).ears()

    def speech(progress: Progress) -> Iterator[Stretch]:
        for source, name in enumerate(files):
            try:
                for stretch in listen(ears, _blocks(name), source):
                    progress(f"{Path(name).name}: minute {stretch.sample // (60 * RATE)}", source, len(files))
                    yield stretch
            except AcornsError as error:
                failed.append(name)
                warn(str(error))

    with progress_bar() as progress:
        found = methods.discover(speech(progress), arguments.method, arguments.min_count)
    groups = found.groups
    if arguments.graph and found.automaton:
        arguments.graph.write_text(found.automaton.graphviz(), encoding="utf-8")
        note(f"Wrote an automaton of {counted(found.automaton.states, 'state')} to {arguments.graph}.")
    if not groups and len(failed) < len(files):
        (note if arguments.json else say)("nothing recurs")
    if arguments.json or not names:
        _show(groups, files, arguments.json)
    if names:
        if max(names) > len(groups):
            raise AcornsError(f"there is no group {max(names)} among the {len(groups)} found; nothing was taught")
        with progress_bar() as progress:
            clips = _clips(files, [groups[number - 1] for number in names], progress)
            episodes = _teach(arguments, list(zip(clips, names.values(), strict=True)), progress)
        tags = dict.fromkeys(tag for some in names.values() for tag in some)
        (note if arguments.json else say)(f"Learned {' '.join(tags)} from {counted(episodes, 'saying')}.")
    if arguments.page and groups:
        _serve(arguments, groups, files)
    elif groups and not names and not arguments.json:
        note("Add --page to listen to the groups and name them, or --name GROUP TAG to teach one.")
    return int(bool(failed))


def _place(occurrence: Occurrence, files: Sequence[str]) -> dict[str, str | float]:
    return {"audio": files[occurrence.source], "start": occurrence.start / RATE, "end": occurrence.end / RATE}


def _show(groups: Sequence[Group], files: Sequence[str], json: bool) -> None:
    rows: list[tuple[object, ...]] = [("group", "times", "seconds", "typically")]
    for number, group in enumerate(groups, 1):
        said = group.occurrences
        if json:
            say_json({"group": number, "occurrences": [_place(each, files) for each in sorted(said)]})
        seconds = statistics.median(each.end - each.start for each in said) / RATE
        places = (f"{Path(files[each.source]).name} at {each.start / RATE:.2f} s" for each in said[:SHOWN_PLACES])
        rows.append((number, len(said), f"{seconds:.2f}", ", ".join(places)))
    if groups and not json:
        say_table(rows)


def _serve(arguments: Namespace, groups: Sequence[Group], files: Sequence[str]) -> None:
    from acorns.nodes.page.discovery import DiscoveryPage, Shown
    from acorns.nodes.page.web import serving

    with progress_bar() as progress:
        clips = _clips(files, groups[:PAGE_GROUPS], progress)
    listed = [
        Shown(len(group.occurrences), [_place(each, files) for each in group.occurrences[:MAX_CLIPS]], some)
        for group, some in zip(groups, clips, strict=False)
    ]
    page = DiscoveryPage(
        listed, len(groups), lambda some, tags, rest: _teach(arguments, [(some, tags)], lambda *_: None, rest)
    )
    folder = private_folder(Address.of(arguments.brain).folder) / "discover"
    with suppress(KeyboardInterrupt), serving(page.app) as url, shown(url, folder, browse=True):
        note("Ctrl-C stops.")
        while True:
            time.sleep(3600)
