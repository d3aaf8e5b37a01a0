"""Writes a whole brain to one file."""

from argparse import Namespace
from pathlib import Path

from acorns.agent.brain.backup import save_backup
from acorns.launch import link
from acorns.launch.terminal import counted, say
from acorns.protocols.errors import AcornsError


def backup(arguments: Namespace) -> None:
    path: Path = arguments.file
    with link.open_brain(arguments) as brain:
        if path.resolve().is_relative_to(brain.folder.resolve()):
            raise AcornsError(f"{path} is in the brain's own folder: keep a backup elsewhere")
        if path.exists() and not path.is_file():
            raise AcornsError(f"{path} is not a file: name the file to write")
        if path.exists() and not arguments.force:
            raise AcornsError(f"{path} exists already; --force replaces it")
        count = save_backup(brain, path.resolve())
    say(f"Wrote {counted(count, 'episode')} and the settings to {path}.")
