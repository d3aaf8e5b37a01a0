"""The commands that listen to files, with no bus: recognize, evaluate and fit-prior."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from acorns.agent import pipeline
from acorns.agent.brain_model import load_model
from acorns.agent.dialogue.gate import attended
from acorns.agent.parts.episode import Progress
from acorns.agent.presets import PRESETS
from acorns.launch import link
from acorns.launch.terminal import counted, progress_bar, say, say_json, say_table, warn
from acorns.protocols.audio import read_audio, read_blocks
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import NOTHING, RATE, Floats, slot_of

if TYPE_CHECKING:
    from acorns.launch.commands.plotting import Plotter


def _listener(
    arguments: Namespace, progress: Progress, plotter: "Plotter | None" = None
) -> Callable[[Path], pipeline.Recognition]:
    """Hears each file as the live agent would if it had just started."""
    with link.open_brain(arguments) as brain:
        from acorns.agent.numeric.jit import start_compiler

        start_compiler()
        ears, settings, model = brain.preset.ears(), brain.settings, load_model(brain, progress)

    def blocks(path: Path) -> Iterator[Floats]:
        samples = 0
        for block in read_blocks(path):
            samples += len(block)
            if samples > 60 * RATE:
                progress(f"{path.name}: minute {samples // (60 * RATE)}", 0, 0)
            yield block

    def listen(path: Path) -> pipeline.Recognition:
        heard = (plotter.hear if plotter else pipeline.recognize)(model, ears, blocks(path))
        heard.words[:] = attended(heard.words, settings)
        return heard

    return listen


def recognize(arguments: Namespace) -> int:
    failed, plotter = False, None
    if arguments.plot is not None:
        from acorns.launch.commands.plotting import Plotter

        plotter = Plotter(arguments)  # it may add to the files: `recognize --plot some.wav` names a recording
    if not arguments.files:
        raise AcornsError("give at least one recording")
    with progress_bar() as progress:
        listen = _listener(arguments, progress, plotter)
        for done, name in enumerate(arguments.files):
            progress("listening", done, len(arguments.files))
            try:
                heard = listen(Path(name))
                if plotter:
                    plotter.save(Path(name), heard.words)
            except AcornsError as error:
                failed = True
                warn(str(error))
                continue
            if arguments.json:
                words = [
                    {"tag": w.tag, "start": w.start, "end": w.end, "confidence": w.confidence} for w in heard.words
                ]
                say_json({"audio": name, "words": words, "scores": heard.scores})
            else:
                found = ", ".join(f"{w.tag} ({w.start:.2f}-{w.end:.2f} s, {w.confidence:.2f})" for w in heard.words)
                say(f"{name}: {found or 'no known words'}")
    return int(failed)


def evaluate(arguments: Namespace) -> None:
    from acorns.launch.commands.teaching import refuse_rows
    from acorns.protocols.lessons import read_lesson

    rows, problems, results = read_lesson(arguments.lesson), [], []
    with progress_bar() as progress:
        listen = _listener(arguments, progress)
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


def fit_prior(arguments: Namespace) -> None:
    from acorns.agent.learning import prior

    def recordings(folder: Path) -> Iterator[Floats]:
        files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
        if not files:
            raise AcornsError(f"there are no recordings in {folder}")
        return (read_audio(path, 3600) for path in files)

    preset = PRESETS[link.known_preset(arguments.preset)]
    if not arguments.out and not os.environ.get("ACORNS_PRIORS"):
        raise AcornsError("give --out FILE, or set ACORNS_PRIORS to a folder: the shipped statistics are not replaced")
    out = arguments.out or prior.prior_path(preset)
    with progress_bar() as progress:
        arrays = prior.fit_prior(preset, recordings(arguments.talk), recordings(arguments.sounds), progress)
    with out.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
    say(f"Wrote {out}.")
