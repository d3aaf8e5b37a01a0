"""Writes a brain's episodes as a lesson."""

from argparse import Namespace

from acorns.launch import link
from acorns.launch.terminal import counted, say
from acorns.protocols.errors import AcornsError
from acorns.protocols.lessons import write_lesson
from acorns.protocols.tags import clean_tags


def export(arguments: Namespace) -> None:
    with link.open_brain(arguments) as brain:
        entries, tags = brain.entries(), set(clean_tags(arguments.tags or []))
        if unknown := tags - {tag for entry in entries for tag in (*entry.tags, *entry.wrong)}:
            raise AcornsError(f"the tag {min(unknown)} is not known")
        wanted = (entry for entry in entries if not tags or tags & {*entry.tags, *entry.wrong})
        count = write_lesson(arguments.folder, ((entry.id, brain.example(entry)) for entry in wanted))
    say(f"Wrote {counted(count, 'episode')} to {arguments.folder}.")
