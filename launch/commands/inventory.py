"""The commands that show a brain: words, settings and export."""

from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from typing import Any

from acorns.agent.brain import Brain
from acorns.agent.brain.derived import Generations
from acorns.launch import link
from acorns.launch.terminal import counted, note, progress_bar, say, say_json, say_table
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Configure, Settings
from acorns.protocols.speech import NOTHING, RATE
from acorns.protocols.tags import clean_tag, clean_tags


def words(arguments: Namespace) -> None:
    with link.open_brain(arguments) as brain:
        entries, generations = brain.entries(), Generations(brain)
        report = generations.report(generations.latest)
    believed = {doubt.episode: doubt.believed for doubt in report.doubts} if report else {}
    rows: list[dict[str, Any]]
    if arguments.episodes:
        rows = [
            {"episode": e.id, "seconds": round(e.samples / RATE, 2), "kind": e.kind, "source": e.source}
            | {"tags": list(e.tags), "wrong": e.wrong, "believed": believed.get(e.id)}
            for e in entries
        ]
    else:
        counts = Counter(tag for entry in entries for tag in entry.tags if tag != NOTHING)
        doubted = Counter(tag for e in entries if e.id in believed for tag in e.tags if tag not in believed[e.id])
        alike: dict[str, list[str]] = {tag: [] for tag in counts}
        for first, second in report.alike if report else []:
            if first in alike and second in alike:
                alike[first].append(second)
                alike[second].append(first)
        rows = [
            {"tag": t, "episodes": counts[t], "doubted": doubted[t], "sounds_like": alike[t]} for t in sorted(counts)
        ]
    if arguments.json:
        for row in rows:
            say_json(row)
    elif rows:
        names = [name for name in rows[0] if any(_cell(name, row[name]) for row in rows)]
        say_table([[name.replace("_", " ") for name in names], *([_cell(n, row[n]) for n in names] for row in rows)])
    else:
        note("This brain knows no words yet.")


def _cell(name: str, value: object) -> str:
    if isinstance(value, list):
        return " ".join(value) or (NOTHING if name == "believed" else "")
    return str(value or "")


def settings(arguments: Namespace) -> None:
    names = ("scene", "fill_in", "overrule", "cap_minutes", "wake", "wake_seconds", "active")
    changes = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    changes |= {"wake": None} if arguments.no_wake else {}
    changes |= {"active": None} if arguments.all_active else {}
    if arguments.theta is not None:
        changes["theta"] = None if arguments.theta == "auto" else _share(arguments.theta)
    required = {clean_tag(tag): _share(confidence) for tag, confidence in arguments.require or []}
    Settings(**changes)  # refuses bad values before any brain is made
    if changes or required or link.agent_runs(arguments):
        names_words = required or changes.get("wake") or changes.get("active")  # which a new brain would not know
        with progress_bar() as progress, link.link(arguments, progress, create=not names_words) as ask:
            if required:
                merged = (ask(Configure()).settings or Settings()).min_confidence | required
                changes["min_confidence"] = {tag: least for tag, least in merged.items() if least > 0}
            current = ask(Configure(list(changes), Settings(**changes))).settings or Settings()
    elif Brain.exists(link.brain_folder(arguments)):
        with link.open_brain(arguments) as brain:
            current = brain.settings
    else:
        current = Settings()
    if arguments.json:
        return say_json(current)
    shown = asdict(current) | {
        "theta": "auto" if current.theta is None else current.theta,
        "wake": current.wake or "none",
        "active": "all" if current.active is None else " ".join(current.active),
    }
    del shown["min_confidence"]
    shown["require"] = ", ".join(f"{tag} {least:g}" for tag, least in current.min_confidence.items()) or "nothing"
    say_table([(name.replace("_", "-"), _switch(value)) for name, value in shown.items()])


def _switch(value: object) -> object:
    return ("on" if value else "off") if isinstance(value, bool) else value


def _share(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise AcornsError(f"{text!r} is not a number from 0 to 1")


def export(arguments: Namespace) -> None:
    from acorns.protocols.lessons import write_lesson

    with link.open_brain(arguments) as brain:
        entries, tags = brain.entries(), set(clean_tags(arguments.tags or []))
        if unknown := tags - {tag for entry in entries for tag in (*entry.tags, *entry.wrong)}:
            raise AcornsError(f"the tag {min(unknown)} is not known")
        wanted = (entry for entry in entries if not tags or tags & {*entry.tags, *entry.wrong})
        count = write_lesson(arguments.folder, ((entry.id, brain.example(entry)) for entry in wanted))
    say(f"Wrote {counted(count, 'episode')} to {arguments.folder}.")
