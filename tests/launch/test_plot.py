"""`acorns recognize --plot`."""

from argparse import Namespace

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from acorns.agent.library import Pupil
from acorns.agent.pipeline import recognize
from acorns.launch.commands.offline.plotting import MARK, Plotter

from harness import clip, json_lines, pause, refusal, talk, wav


def marked(path):
    """Where words are outlined, as shares of the picture's width."""
    pixels = imread(path)[..., :3]
    return np.flatnonzero((np.abs(pixels - to_rgb(MARK)).max(axis=2) < 0.02).any(axis=0)) / pixels.shape[1]


def test_a_picture_of_each_recording(brain, tmp_path):
    late = wav(tmp_path / "late.wav", np.concatenate([pause(8), talk("banana-0")]))
    empty, before = wav(tmp_path / "empty.wav", pause(0.01)), late.read_bytes()
    heard = json_lines("recognize", "--plot", late, empty, cwd=tmp_path)
    assert [[word["tag"] for word in line["words"]] for line in heard] == [["banana"], []]
    assert late.read_bytes() == before
    assert marked(tmp_path / "late-acorns-1.png").min() > 0.6
    assert len(marked(tmp_path / "empty-acorns-2.png")) == 0
    assert "a picture ends in" in refusal("recognize", late, "--plot", "out.gif")


def test_tags_are_text_and_drawing_changes_no_word(tmp_path):
    pupil, tag, audio = Pupil("newborn"), r"$\frac$<b>نافذة", talk("window-0")
    pupil.teach(clip("window-0"), tag)
    plotter, ears = Plotter(Namespace(plot=str(tmp_path / "out.svg"), files=["a.wav"])), pupil.model.preset.ears()
    heard = plotter.hear(pupil.model, ears, [audio])
    assert heard == recognize(pupil.model, ears, [audio]) and [word.tag for word in heard.words] == [tag]
    plotter.save(tmp_path / "a.wav", heard.words)
    assert r"$\frac$&lt;b&gt;نافذة" in (tmp_path / "out.svg").read_text("utf-8")
