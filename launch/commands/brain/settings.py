"""Shows or changes what a brain learns from and attends to."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict

from acorns.agent.brain import Brain
from acorns.launch import link
from acorns.launch.terminal import progress_bar, say_json, say_table
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Configure, Settings
from acorns.protocols.tags import clean_tag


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
    shown |= {name: "on" if value else "off" for name, value in shown.items() if isinstance(value, bool)}
    say_table([(name.replace("_", "-"), value) for name, value in shown.items()])


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise AcornsError(f"{text!r} is not a number from 0 to 1")
