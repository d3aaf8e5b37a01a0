"""The fields of frames, and the columns in which protocol 1 and the brains hold them."""

import numpy as np
import pytest

from acorns.agent.parts.frames import Layout
from acorns.agent.presets import PRESETS

from harness import clip

ROWS = np.arange(54, dtype=np.float32).reshape(2, 27)


def test_the_columns_are_the_level_the_pitch_the_speech_the_timbre_the_sounds_and_the_attention():
    frames = Layout(3, attention=True, voice=True).read(ROWS)[1:]
    fields = frames.levels_db, frames.pitch, frames.speech, frames.timbre, frames.sounds, frames.attention
    assert [field.tolist() for field in fields] == [[27], [28], [29], [[*range(30, 50)]], [[50, 51, 52]], [53]]
    assert frames.layout.frames(*fields).rows.tolist() == ROWS[1:].tolist()


def test_fields_that_a_front_end_lacks_are_neutral():
    frames = Layout(26).read(ROWS)
    assert [field.tolist() for field in (frames.pitch, frames.speech, frames.attention)] == [[0, 0], [1, 1], [1, 1]]
    assert Layout(26).join([]).sounds.shape == (0, 26)


@pytest.mark.parametrize("name", ["newborn", "reports", "nmf,attention=true", "hhmm,frames=both"])
def test_a_front_end_gives_the_layout_that_it_describes(name):
    frontend = PRESETS[name].frontend
    frames = frontend.ears().encode(clip("window-0"))
    assert (frames.layout, frames.values.shape[1]) == (frontend.layout, frontend.layout.values)
