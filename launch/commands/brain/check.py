"""Reviews a brain, and says what would make it better."""

from argparse import Namespace

from acorns.agent.dialogue.checkup import check_up
from acorns.launch import link
from acorns.launch.terminal import counted, note, progress_bar, say, say_finding, say_json

HEADINGS = {
    "take": "Doubtful takes",
    "confused": "Words that are confused",
    "missed": "Words that are missed",
    "examples": "Too few examples",
    "voices": "Too few voices",
}


def check(arguments: Namespace) -> None:
    with link.open_brain(arguments) as brain, progress_bar() as progress:
        checkup = check_up(brain, brain.preset.ears(), progress)
    if arguments.json:
        for finding in checkup.findings:
            say_json(finding)
        return
    if not checkup.tags:
        return note("This brain knows no words yet.")
    for cause, heading in HEADINGS.items():
        if findings := [finding for finding in checkup.findings if finding.cause == cause]:
            say(heading)
            for finding in findings:
                say_finding(finding)
    found, tested = (sum(getattr(mark, name) for mark in checkup.marks.values()) for name in ("found", "tested"))
    test = f" In examples that were held out, it found {found} of {counted(tested, 'word')}." if tested else ""
    say(f"Checked {counted(len(checkup.tags), 'word')}: {counted(len(checkup.findings), 'finding')}.{test}")
