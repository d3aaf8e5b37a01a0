"""`recognize --plot`: the page's picture, for a recording."""

import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from acorns.agent.hearing.endpoints import HOP
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.model import Model
from acorns.agent.pipeline import UNHEARD, Message, Pipeline, Recognition
from acorns.launch.commands import need_extra
from acorns.launch.terminal import note, plain, warn
from acorns.nodes.page.picture import SHOWN_STREAMS, SHOWN_TAGS, Shades, Shading, Spectrogram, shown_labels
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Activations, Floats, Labels, Word

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf")
MOST_COLUMNS = 2000  # a longer recording shows the peak of each stretch
MOST_CAPTIONS = 40
INK, HEAT, MARK = "#2b3a46", "#c2570c", "#11694a"


class Plotter:
    """Hears one recording at a time, and draws it."""

    def __init__(self, arguments: Namespace) -> None:
        need_extra("plot", "matplotlib")
        self._out = Path(arguments.plot) if Path(arguments.plot).suffix.lower() in FORMATS else None
        if arguments.plot and not self._out:
            if not Path(arguments.plot).exists():
                raise AcornsError(f"{arguments.plot} is no recording, and a picture ends in {', '.join(FORMATS)}")
            arguments.files.insert(0, arguments.plot)
        if self._out and not self._out.parent.is_dir():
            raise AcornsError(f"there is no folder {self._out.parent}")
        self._several, self._saved = len(arguments.files) > 1, 0

    def hear(self, model: Model, ears: Ears, blocks: Iterable[Floats]) -> Recognition:
        """As `recognize`, keeping what is to be drawn."""
        self._model, self._shading, self._samples = model, Shading(model.preset), 0
        self._spectra: list[tuple[float, Shades]] = []
        self._labels: list[tuple[float, Shades]] = []
        self._table: defaultdict[str, list[tuple[float, Shades]]] = defaultdict(list)
        pipeline, spectrogram = Pipeline(model, ears), Spectrogram()
        heard = Recognition([], dict.fromkeys(model.tags, UNHEARD))
        for block in blocks:
            first, rows = spectrogram.push(self._samples, block)
            self._spectra.append((first * HOP, rows))
            self._samples += len(block)
            heard.add(self._keep(pipeline.push(block)))
        heard.add(self._keep(pipeline.finish()))
        return heard

    def _keep(self, messages: list[Message]) -> list[Message]:
        for message in messages:
            if isinstance(message, Labels):
                start = message.utterance + message.frame * self._model.preset.frame_samples
                self._labels.append((start, shown_labels(message) % 20 + 1))
            elif isinstance(message, Activations):
                for tag, shades in self._shading.push(message).items():
                    self._table[tag].append((message.start * RATE, shades[:, None]))
        return messages

    def _image(self, pieces: list[tuple[float, Shades]], hop: int, height: int) -> Shades:
        """Lays pieces, each with its first sample, along the recording."""
        count = self._samples // hop + 1
        step = -(-count // MOST_COLUMNS)
        image = np.zeros((-(-count // step) * step, height), np.uint8)
        for sample, rows in pieces:
            place = image[round(sample) // hop :][: len(rows), : rows.shape[1]]
            place[:] = rows[: len(place)]
        return np.asarray(image.reshape(-1, step, height).max(axis=1).T)

    def _shown_tags(self, words: list[Word]) -> list[str]:
        """Those that were heard, and then the most active."""
        peaks = {tag: max(int(rows.max()) for _, rows in pieces) for tag, pieces in self._table.items()}
        heard = {word.tag for word in words}
        return sorted(sorted(self._model.tags, key=lambda t: (t not in heard, -peaks.get(t, 0)))[:SHOWN_TAGS])

    def save(self, recording: Path, words: list[Word]) -> None:
        from matplotlib import rc_context

        self._saved += 1
        out = self._out or Path(f"{recording.stem}-acorns.png")
        out = out.with_stem(f"{out.stem}-{self._saved}") if self._several else out
        tags = self._shown_tags(words)
        title = plain(recording.name.encode(errors="replace").decode())
        families = _families("".join([*tags, title]))
        try:
            with rc_context({"font.family": families, "text.parse_math": False}), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
                self._draw(out, title, tags, words)
        except OSError as error:
            raise AcornsError(f"cannot write {out}: {error.strerror}") from None
        note(f"Drew {out}")

    def _draw(self, out: Path, title: str, tags: list[str], words: list[Word]) -> None:
        from matplotlib import colormaps
        from matplotlib.colors import LinearSegmentedColormap, ListedColormap
        from matplotlib.figure import Figure

        seconds, hop = max(self._samples, HOP) / RATE, self._model.preset.frame_samples
        heights = [1.5, 0.7, 0.27 * max(3, len(tags))]
        figure = Figure((float(np.clip(6 + seconds / 2, 9, 20)), sum(heights) + 1.3), dpi=130, layout="constrained")
        sound, labels, table = figure.subplots(3, sharex=True, height_ratios=heights)
        streams = min(SHOWN_STREAMS, len(self._model.codebook.centroids))
        rows = [self._image(self._table[tag], hop, 1) for tag in tags or [""]]
        ink, heat = (LinearSegmentedColormap.from_list("", ["white", colour]) for colour in (INK, HEAT))
        hues = ListedColormap([(1, 1, 1, 1), *colormaps["tab20"](range(20))])
        for axes, name, image, colours, most in (
            (sound, "sound", self._image(self._spectra, HOP, 32)[::-1], ink, 255),
            (labels, "labels", self._image(self._labels, hop, streams), hues, 20),
            (table, "", np.concatenate(rows), heat, 255),
        ):
            extent = (0, seconds, len(image) - 0.5, -0.5)
            axes.imshow(image, colours, aspect="auto", interpolation="nearest", vmin=0, vmax=most, extent=extent)
            axes.set_yticks([(len(image) - 1) / 2], [name], color="#5c6670")
            axes.tick_params(left=False, bottom=axes is table)
            axes.spines[:].set_color("#c9cdd2")
        hidden = len(self._model.tags) - len(tags)
        sound.set_title(title, loc="left")
        table.set_yticks(range(len(tags)), [tag if len(tag) <= 30 else f"{tag[:29]}…" for tag in tags])
        table.set_xlabel("seconds" + f" ({hidden} less active words are not shown)" * (hidden > 0))
        _mark(table, tags, words, seconds)
        figure.savefig(out)


def _mark(table: Axes, tags: list[str], words: list[Word], seconds: float) -> None:
    shown = [word for word in words if word.tag in tags]
    for row, tag in enumerate(tags):
        spans = [(word.start, word.end - word.start) for word in shown if word.tag == tag]
        table.broken_barh(spans, (row - 0.42, 0.84), facecolor="none", edgecolor=MARK, linewidth=1.6)
    for word in shown if len(shown) <= MOST_CAPTIONS else []:
        late = word.start > 0.06 * seconds  # the activation peaks at the end of a word, so its start has more room
        place, side = (word.start if late else word.end, tags.index(word.tag)), "right" if late else "left"
        table.text(*place, f"  {word.confidence:.0%}  ", color=MARK, size=8, va="center", ha=side)


def _families(text: str) -> list[str]:
    """Matplotlib's own font, and the installed ones that it takes to write this text."""
    from matplotlib import font_manager

    families = ["DejaVu Sans"]
    missing = set(map(ord, text)) - font_manager.get_font(font_manager.findfont(families[0])).get_charmap().keys()
    # Matplotlib's own list is cached, and lacks the fonts that were installed since.
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("Sans" not in path, "Regular" not in path, path)):
        with suppress(OSError, RuntimeError):  # a font that cannot be read, or that holds only bitmaps
            if missing and (has := missing & (font := font_manager.get_font(path)).get_charmap().keys()):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= has
    if missing:
        warn(f"warning: no installed font has {' '.join(map(chr, sorted(missing)[:5]))}; the picture shows boxes")
    return families
