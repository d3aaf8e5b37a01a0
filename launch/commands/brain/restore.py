"""Makes a brain what it was when a backup was taken."""

import os
from argparse import Namespace
from pathlib import Path

from acorns.agent.brain import Brain, locked
from acorns.agent.brain.backup import STAGED, open_backup, save_backup
from acorns.launch import link
from acorns.launch.terminal import counted, progress_bar, say
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Sleep
from acorns.protocols.steps import Restore


def restore(arguments: Namespace) -> None:
    folder, request = link.brain_folder(arguments), Restore(os.getpid())
    with open_backup(arguments.file) as source, progress_bar() as progress:
        preset, count = source.preset, len(source.entries())
        if arguments.preset not in (None, preset.name):
            raise AcornsError(f"the backup has the preset {preset.name}; `acorns sleep --preset` can change it later")
        _check_replaceable(folder, arguments.force)
        if not link.agent_runs(arguments):
            preset.ears()  # without them, the brain stays untouched
            with locked(folder, preset.name) as brain, brain.writing():
                if brain.preset is not preset:
                    brain.change_preset(preset.name)
        elif not Brain.exists(folder):
            raise AcornsError(f"there is no brain in {folder}: run this on the agent's machine, with its --brain")
        staged = folder / f"{STAGED}.{request.staged}"
        try:
            save_backup(source, staged)
            with link.link(Namespace(**vars(arguments) | {"preset": None}), progress) as ask:
                ask(request)
                ask(Sleep())
        finally:
            staged.unlink(missing_ok=True)
    say(f"Restored {counted(count, 'episode')} and the settings.")


def _check_replaceable(folder: Path, force: bool) -> None:
    if not Brain.exists(folder):
        return
    try:
        with Brain(folder) as brain:
            count = len(brain.entries())
    except AcornsError as error:
        raise AcornsError(f"{error}; move that folder away, and restore again") from None
    if count and not force:
        raise AcornsError(f"the brain in {folder} has {counted(count, 'episode')}; --force replaces what it knows")
