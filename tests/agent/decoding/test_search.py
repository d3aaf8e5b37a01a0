"""The search, on made-up frames."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acorns.agent.decoding.lexicon import Lexicon
from acorns.agent.decoding.search import ENTERING, Search
from acorns.agent.matrices.concept import tune_of

from letters import COSTS, WIDTH, concept, sound


def found(concepts, frames, cuts=()):
    search = Search(Lexicon(concepts, WIDTH), COSTS)
    for block in np.split(frames, cuts):
        search.push(block, np.ones(len(block), np.float32), np.full(len(block), 0.6, np.float32))
    return [(concepts[word.concept].tags[0], word.start, word.end) for word in search.path(closed=True)]


def tags(concepts, text, pace=3):
    return [tag for tag, _, _ in found(concepts, sound(text, pace))]


def test_words_are_found_in_their_places_with_no_pause_between_them():
    words = [concept("stop"), concept("left")]
    assert found(words, sound("xystopleftzstop")) == [("stop", 6, 18), ("left", 18, 30), ("stop", 33, 45)]


@pytest.mark.parametrize("pace", [2, 3, 6])
def test_a_word_is_found_once_at_any_pace(pace):
    assert tags([concept("go"), concept("left")], "leftgo", pace) == ["left", "go"]


def test_a_whole_beats_its_part_only_if_the_rest_of_it_is_there():
    words = [concept("milk"), concept("soymilk")]
    assert [tags(words, text) for text in ("soymilk", "rawmilk")] == [["soymilk"], ["milk"]]


def test_the_order_of_the_lessons_tells_apart_slots_that_sound_alike_and_never_silences_a_clear_word():
    first, second = [0] * 20, [5] * 20
    words = [
        concept("what=cup", "cup", first),
        concept("where=cup", "cup", second),
        concept("where=box", "box", second),
    ]
    assert tags(words, "cupxxcup") == ["what=cup", "where=cup"]
    assert tags([concept("what=table", "table", first), words[2]], "boxtable") == ["where=box", "what=table"]


def test_a_word_is_found_among_more_than_may_begin_at_once():
    random = np.random.default_rng(0)
    texts = sorted({"".join(random.choice(list("abcdefghijklmnopqrstuvw"), 5)) for _ in range(4 * ENTERING)})
    assert tags([concept(text) for text in texts], texts[7] + texts[300]) == [texts[7], texts[300]]


@settings(max_examples=30)
@given(st.text("abcde", min_size=1, max_size=20), st.lists(st.integers(0, 60), max_size=6))
def test_the_path_does_not_depend_on_the_blocks_and_no_words_overlap(text, cuts):
    words = [concept(tag) for tag in ("ab", "abc", "cde", "ea")]
    path = found(words, sound(text))
    assert found(words, sound(text), sorted(cuts)) == path
    assert all(first[2] <= second[1] for first, second in pairwise(path))


def test_a_contour_is_the_same_in_any_voice_and_through_an_octave_error():
    rising = np.linspace(14, 20, 12, dtype=np.float32)
    leaping = rising + 12 * (np.arange(12) % 5 == 2)
    assert np.allclose(tune_of(rising + 9), tune_of(rising), atol=1e-4) and np.allclose(
        tune_of(leaping), tune_of(rising), atol=1e-4
    )
    assert tune_of(np.array([35, 35, 34, 32, 0, 0, 0, 25, 24, 24], np.float32))[-1] < -3  # a fall through a creak
    assert (np.diff(tune_of(rising)) > 0).all() and np.isnan(tune_of(np.zeros(12, np.float32))).all()
