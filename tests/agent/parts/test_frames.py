"""The fields of frames, and the columns in which protocol 1 and the brains hold them."""

import numpy as np
import pytest

from acorns.agent.parts.frames import Layout
from acorns.agent.presets import PRESETS

from harness import clip

ROWS = np.arange(14, dtype=np.float32).reshape(2, 7)


def test_the_columns_are_the_level_the_sounds_the_timbre_and_the_attention():
    frames = Layout(3, timbre=2, attention=1).read(ROWS)[1:]
    fields = frames.levels_db, frames.sounds, frames.timbre, frames.attention
    assert [field.tolist() for field in fields] == [[7], [[8, 9, 10]], [[11, 12]], [13]]
    assert frames.layout.frames(*fields).rows.tolist() == ROWS[1:].tolist()


def test_fields_that_a_front_end_lacks_are_neutral():
    frames = Layout(6).read(ROWS)
    assert (frames.timbre.shape, frames.attention.tolist()) == ((2, 0), [1, 1])
    assert Layout(6).join([]).sounds.shape == (0, 6)


@pytest.mark.parametrize("name", ["newborn", "reports", "nmf,attention=true", "hhmm,frames=both"])
def test_a_front_end_gives_the_layout_that_it_describes(name):
    frontend = PRESETS[name].frontend
    frames = frontend.ears().encode(clip("window-0"))
    assert (frames.layout, frames.values.shape[1]) == (frontend.layout, frontend.layout.values)
