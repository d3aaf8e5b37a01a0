"""The commands that show or change what a brain knows."""

import argparse

from acorns.launch.arguments import AddCommand, bounded, count, path, seconds


def declare(add: AddCommand) -> None:
    command = add("teach", "the next utterance means these tags; or learn a lesson of recordings")
    command.add("tags", nargs="*", metavar="TAG", help="a word, slot=value, or - for none of my words")
    command.add("--from", dest="lesson", type=path, help="a CSV, or a folder with a subfolder for each word")
    command.add("--takes", type=bounded(1, 100, int), metavar="N", help="a guided session: so many takes, and a trial")
    command.add("--list", type=path, metavar="FILE", help="a guided session for the words in this file, one a line")
    command.add("--speaker", default="", metavar="NAME", help="who is speaking, so that the voice is learned too")
    command.add("--timeout", type=seconds, default=15.0, metavar="SECONDS", help="how long to wait for speech")

    command = add("correct", "say whether the last response was right, or give its right tags")
    command.add("tags", nargs="*", metavar="TAG", help="the right tags; - if it was none of the words")
    verdict = command.add_mutually_exclusive_group()
    verdict.add_argument("--yes", dest="verdict", action="store_const", const="yes", help="it was right")
    verdict.add_argument("--no", dest="verdict", action="store_const", const="no", help="it was wrong")
    command.add("--utterance", type=bounded(0, 2**60, int), metavar="ID", help="an earlier utterance")
    command.add("--episode", type=count, metavar="ID", help="a stored episode; --yes insists on its tags")

    command = add("why", "explain what was made of the last utterance, or of a recording", json=True)
    about = command.add_mutually_exclusive_group()
    about.add_argument("file", nargs="?", type=path, metavar="FILE")
    about.add_argument("--utterance", type=bounded(0, 2**60, int), metavar="ID", help="an earlier utterance")

    add("check", "review a brain: doubtful takes, confused words, and too few examples or voices", json=True)

    command = add("words", "list the words that a brain knows", json=True)
    command.add("--episodes", action="store_true", help="list the episodes instead")

    command = add("forget", "erase a tag or an episode, with its audio")
    what = command.add_mutually_exclusive_group(required=True)
    what.add_argument("tag", nargs="?", metavar="TAG", help="episodes that have other tags keep those")
    what.add_argument("--episode", type=count, metavar="ID")
    what.add_argument("--last", action="store_true", help="the last episode that was taught")

    add("sleep", "refit on all episodes now; with --preset, give the brain other ears")

    command = add("settings", "show or change what a brain learns from and attends to", json=True)
    switch = argparse.BooleanOptionalAction
    command.add("--scene", action=switch, help="learn from the scene; this stores overheard speech")
    command.add("--fill-in", action=switch, help="guess the tags of untagged speech; this stores it")
    command.add("--overrule", action=switch, help="doubt the tags of lessons and scenes")
    command.add("--theta", metavar="NUMBER", help="a fixed confidence for overruling, or auto")
    command.add("--cap-minutes", type=seconds, metavar="N", help="the audio to keep before scenes give way")
    wake = command.add_mutually_exclusive_group()
    wake.add_argument("--wake", nargs="+", metavar="TAG", help="report words only after one of these")
    wake.add_argument("--no-wake", action="store_true")
    command.add("--wake-seconds", type=seconds, metavar="N", help="how long the wake word holds")
    always = command.add_mutually_exclusive_group()
    always.add_argument("--always", nargs="+", metavar="TAG", help="hear these at any time, as a stop must be")
    always.add_argument("--no-always", action="store_true")
    command.add("--patience", type=seconds, metavar="SECONDS", help="how long to wait for the rest of a command")
    voices = command.add_mutually_exclusive_group()
    voices.add_argument("--voices", nargs="+", metavar="NAME", help="obey only these speakers")
    voices.add_argument("--all-voices", action="store_true")
    command.add("--require", nargs=2, action="append", metavar=("TAG", "CONFIDENCE"), help="for a risky word")
    active = command.add_mutually_exclusive_group()
    active.add_argument("--active", nargs="+", metavar="TAG", help="report only these words")
    active.add_argument("--all-active", action="store_true")

    command = add("export", "write a brain's episodes as a lesson, which teach --from reads back")
    command.add("folder", type=path, metavar="FOLDER")
    command.add("--tags", nargs="+", metavar="TAG", help="only the episodes that have one of these")

    command = add("backup", "write a whole brain, with its preset and settings, to one file")
    command.add("file", type=path, metavar="FILE")
    command.add("--force", action="store_true", help="replace the file if it exists")

    command = add("restore", "make a brain what it was when this backup was taken")
    command.add("file", type=path, metavar="FILE")
    command.add("--force", action="store_true", help="replace what the brain knows now")
