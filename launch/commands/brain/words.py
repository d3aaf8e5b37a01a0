"""Lists a brain's words or episodes."""

from argparse import Namespace
from collections import Counter
from typing import Any

from acorns.agent.brain.derived import last_report
from acorns.launch import link
from acorns.launch.terminal import note, say_json, say_table
from acorns.protocols.speech import NOTHING, RATE


def words(arguments: Namespace) -> None:
    with link.open_brain(arguments) as brain:
        entries, report = brain.entries(), last_report(brain)
    believed = report.believed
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
        rows = [
            {"tag": t, "episodes": counts[t], "doubted": doubted[t], "sounds_like": report.sounds_like(t, counts)}
            for t in sorted(counts)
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
