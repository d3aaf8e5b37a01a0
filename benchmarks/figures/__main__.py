"""Builds tasks from public recordings, runs acorns and its rivals, and writes the tables. See docs/accuracy.md."""

import argparse
import re
import sys
from pathlib import Path

import sources
from engines import ENGINES, write_lesson
from scoring import Trial, figures_of, tables
from sounds import Studio
from tasks import TASKS, Builder, Missing

from acorns.protocols.errors import AcornsError

MARKED = re.compile(r"(?<=<!-- figures -->\n).*?(?=<!-- end of figures -->)", re.S)


def positive(kind):
    def number(text):
        if not kind(text) > 0:
            raise ValueError(text)
        return kind(text)

    return number


def parse():
    parser = argparse.ArgumentParser(prog="python benchmarks/figures", description=__doc__)
    add = parser.add_argument
    add("out", type=Path, help="the folder for the tasks, their audio and tables.md")
    for name, reader in sources.READERS.items():
        add(f"--{name}", type=Path, metavar="DIR", help=reader.__doc__)
    add("--music", type=Path, metavar="FILE", help="any music")
    add("--room", type=Path, metavar="FILE", help="a room's impulse response")
    add("--tasks", nargs="+", choices=TASKS, metavar="TASK", help=f"of {', '.join(TASKS)} (default: all that can be)")
    add("--engines", nargs="*", choices=ENGINES, metavar="ENGINE", help=f"of {', '.join(ENGINES)}; none only builds")
    add(
        "--rivals", metavar="PYTHON", help="an interpreter that has the rivals; all then run, unless --engines is given"
    )
    add("--hours", type=positive(float), default=1.0, help="of talk (default: 1)")
    add("--folds", type=positive(int), default=4, help="Arabic speakers who each teach a brain (default: 4)")
    add("--most", type=positive(int), default=1000, help="recordings tested on each brain (default: 1000)")
    add("--page", type=Path, help="a Markdown file, whose marked tables are replaced")
    arguments = parser.parse_args()
    if arguments.engines is None:
        arguments.engines = [name for name, engine in ENGINES.items() if arguments.rivals or not engine.tuned]
    if not arguments.rivals and any(ENGINES[name].tuned for name in arguments.engines):
        parser.error("a rival needs --rivals")
    if arguments.page and not MARKED.search(arguments.page.read_text("utf-8")):
        parser.error(f"{arguments.page} lacks the lines <!-- figures --> and <!-- end of figures -->")
    return arguments


def built(arguments, out):
    """Each task whose sources were given, with its folds."""
    studio = Studio(out / "audio")
    builder = Builder(vars(arguments), studio, arguments.hours, arguments.folds, arguments.most)
    for name in arguments.tasks or TASKS:
        try:
            folds = TASKS[name](builder)
        except Missing as source:
            if arguments.tasks:
                raise AcornsError(f"{name} needs --{source}") from None
            print(f"{name}: left out, as it needs --{source}", file=sys.stderr)
            continue
        for fold in folds:
            if not (fold.lesson and fold.test):
                raise AcornsError(f"{name}: its source has too few recordings")
            fold.lesson, fold.test = ([*map(studio.copy, clips)] for clips in (fold.lesson, fold.test))
            write_lesson(out / "tasks" / name / f"{fold.name}.teach.csv", fold.lesson)
            write_lesson(out / "tasks" / name / f"{fold.name}.test.csv", fold.test)
        yield name, folds


def trials_of(engine, fold, python, cache):
    known = [(clip.path, clip.tags, 0.0) for clip in fold.test] + [(path, (), seconds) for path, seconds in fold.talk]
    heard = engine.hear(fold, [path for path, _, _ in known], python, cache)
    return [Trial(tags, words, seconds) for (_, tags, seconds), words in zip(known, heard, strict=True)]


def main():
    arguments = parse()
    out, engines, results = arguments.out.resolve(), {name: ENGINES[name] for name in arguments.engines}, {}
    (cache := out / "cache").mkdir(parents=True, exist_ok=True)
    if not (tasks := dict(built(arguments, out))):
        raise AcornsError("give the folder of at least one source")
    for task, folds in tasks.items():
        for name, engine in engines.items():
            if engine.suits(folds[0]):
                trials = [trial for fold in folds for trial in trials_of(engine, fold, arguments.rivals, cache)]
                results.setdefault(task, {})[name] = figures = figures_of(trials, engine.tuned)
                print(f"{task}, {name}: {figures}", file=sys.stderr)
                (out / "tables.md").write_text(tables(results, engines), "utf-8")
    print(text := tables(results, engines), end="")
    if arguments.page and text:
        arguments.page.write_text(MARKED.sub(lambda _: text, arguments.page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    try:
        main()
    except (AcornsError, OSError) as error:
        sys.exit(f"figures: {error}")
