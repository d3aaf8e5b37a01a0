"""Finds the known words in files."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from acorns.agent import pipeline
from acorns.agent.brain_model import load_model
from acorns.agent.dialogue.gate import attended
from acorns.agent.parts.episode import Progress
from acorns.launch import link
from acorns.launch.terminal import progress_bar, say, say_json, warn
from acorns.protocols.audio import read_blocks
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require
from acorns.protocols.speech import RATE, Floats

if TYPE_CHECKING:
    from acorns.launch.commands.offline.plotting import Plotter


def listener(
    arguments: Namespace, progress: Progress, plotter: Plotter | None = None
) -> Callable[[Path], pipeline.Recognition]:
    """Hears each file as the live agent would if it had just started."""
    with link.open_brain(arguments) as brain:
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
        from acorns.launch.commands.offline.plotting import Plotter

        plotter = Plotter(arguments)  # it may add to the files: `recognize --plot some.wav` names a recording
    require(arguments.files, "give at least one recording")
    with progress_bar() as progress:
        listen = listener(arguments, progress, plotter)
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
                words = [{key: getattr(w, key) for key in ("tag", "start", "end", "confidence")} for w in heard.words]
                say_json({"audio": name, "words": words, "scores": heard.scores})
            else:
                found = ", ".join(f"{w.tag} ({w.start:.2f}-{w.end:.2f} s, {w.confidence:.2f})" for w in heard.words)
                say(f"{name}: {found or 'no known words'}")
    return int(failed)
