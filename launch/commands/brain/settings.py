"""Shows or changes what a brain learns from and attends to."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict

from acorns.agent.brain import Brain
from acorns.launch import link
from acorns.launch.terminal import progress_bar, say_json, say_table
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Configure, Settings, waking
from acorns.protocols.tags import clean_tag


def settings(arguments: Namespace) -> None:
    names = ("scene", "fill_in", "overrule", "cap_minutes", "wake_seconds", "active", "always", "patience", "voices")
    changes = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    changes |= waking(arguments.wake or []) if arguments.wake or arguments.no_wake else {}
    changes |= {"always": []} if arguments.no_always else {}
    changes |= {"voices": None} if arguments.all_voices else {}
    changes |= {"active": None} if arguments.all_active else {}
    if arguments.theta is not None:
        changes["theta"] = None if arguments.theta == "auto" else _share(arguments.theta)
    required = {clean_tag(tag): _share(confidence) for tag, confidence in arguments.require or []}
    Settings(**changes)  # refuses bad values before any brain is made
    if changes or required or link.agent_runs(arguments):
        names_words = required or any(
            map(changes.get, ("wake", "active", "always", "voices"))
        )  # a new brain knows none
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
        "wake": " ".join(current.wake_words) or "none",
        "always": " ".join(current.always) or "none",
        "voices": "all" if current.voices is None else ", ".join(current.voices),
        "active": "all" if current.active is None else " ".join(current.active),
    }
    del shown["min_confidence"], shown["also_wake"]
    shown["require"] = ", ".join(f"{tag} {least:g}" for tag, least in current.min_confidence.items()) or "nothing"
    shown |= {name: "on" if value else "off" for name, value in shown.items() if isinstance(value, bool)}
    say_table([(name.replace("_", "-"), value) for name, value in shown.items()])


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise AcornsError(f"{text!r} is not a number from 0 to 1")
