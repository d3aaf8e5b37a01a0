"""Scores a brain on tagged recordings."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from acorns.launch.commands import refuse_rows
from acorns.launch.commands.offline.recognize import listener
from acorns.launch.terminal import counted, progress_bar, say, say_json, say_table
from acorns.protocols.errors import AcornsError
from acorns.protocols.lessons import read_lesson
from acorns.protocols.speech import NOTHING, slot_of


def evaluate(arguments: Namespace) -> None:
    rows, problems, results = read_lesson(arguments.lesson), [], []
    with progress_bar() as progress:
        listen = listener(arguments, progress)
        for done, row in enumerate(rows):
            progress("listening", done, len(rows))
            try:
                truth, heard = set(row.tags()) - {NOTHING}, listen(row.path())
                results.append((row, truth, [word.tag for word in heard.words], set(heard.scores)))
            except AcornsError as error:
                problems.append(f"{row.place}: {error}")
    refuse_rows(arguments.lesson, problems, "nothing was scored")
    confusions = Counter(pair for _, truth, heard, _ in results for pair in _confusions(truth, set(heard)))
    mistakes = [
        {"audio": str(row.audio), "tags": sorted(truth), "heard": heard}
        for row, truth, heard, _ in results
        if set(heard) != truth
    ]
    said = sum(len(truth) for _, truth, _, _ in results)
    found = sum(len(truth & set(heard)) for _, truth, heard, _ in results)
    extra = sum(len(set(heard) - truth) for _, truth, heard, _ in results)
    untaught = sorted({tag for _, truth, _, known in results for tag in truth - known})
    exact = 100 * (1 - len(mistakes) / len(results))
    if arguments.json:
        pairs = [{"said": a, "heard": b, "count": count} for (a, b), count in confusions.most_common()]
        figures = {"recordings": len(results), "exact": exact, "recall": 100 * found / said if said else None}
        return say_json(figures | {"extra": extra, "untaught": untaught, "confusions": pairs, "mistakes": mistakes})
    say(f"{len(results) - len(mistakes)} of {counted(len(results), 'recording')} exactly right ({exact:.1f}%).")
    say(f"{found} of {counted(said, 'tag')} found, and {extra} heard that were not said.")
    if untaught:
        say(f"Never taught: {' '.join(untaught)}")
    if confusions:
        say()
        pairs_seen = [(a or "(nothing)", b or "(nothing)", count) for (a, b), count in confusions.most_common()]
        say_table([("said", "heard", "times"), *pairs_seen])


def _confusions(truth: set[str], heard: set[str]) -> Iterator[tuple[str | None, str | None]]:
    """Pairs each missed tag with an extra one of its slot, if there is one."""
    extra = sorted(heard - truth)
    for missed in sorted(truth - heard):
        rival = next((tag for tag in extra if slot_of(tag) == slot_of(missed)), None)
        extra = [tag for tag in extra if tag != rival]
        yield missed, rival
    yield from ((None, tag) for tag in extra)
