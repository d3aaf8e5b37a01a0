"""Inhibition, and the life of a word."""

from collections import Counter
from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from acorns.agent.decoding.competition import Competition, Hypothesis
from acorns.agent.decoding.grammar import Grammar
from acorns.protocols.speech import Utterance

END = Utterance(0, "ended", 99_999, True)


def committed(*hypotheses, grammar=None):
    competition = Competition(0, 384, grammar or Grammar())
    for hypothesis in hypotheses:
        competition.propose(hypothesis)
    return [word.tag for word in competition.finish(END, {})[-1].words]


def test_two_words_together_beat_one_that_overlaps_both():
    assert committed(Hypothesis("a", 0, 10, 4), Hypothesis("b", 10, 20, 4), Hypothesis("c", 3, 17, 6)) == ["a", "b"]


def test_a_slot_takes_one_value_and_plain_tags_repeat():
    sizes = Hypothesis("size=big", 0, 10, 4), Hypothesis("size=small", 20, 30, 6)
    assert committed(*sizes, Hypothesis("go", 40, 50, 3), Hypothesis("go", 60, 70, 3)) == ["size=small", "go", "go"]


def test_a_whole_beats_its_part_only_if_it_is_plausible_and_the_rest_of_it_matches():
    def heard(odds, soy, milk=0.7):
        whole = Hypothesis("soy_milk", 0, 20, odds, fit=np.repeat([soy, milk], 10))
        return committed(Hypothesis("milk", 10, 20, 8, within={"soy_milk": (10, 0)}), whole)

    assert (heard(1, soy=0.7), heard(-5, soy=0.7)) == (["soy_milk"], ["milk"])
    assert heard(1, soy=0.3) == ["milk"]
    assert heard(1, soy=0.3, milk=0.35) == ["soy_milk"]  # in noise, nothing matches well


def test_the_order_of_the_lessons_settles_a_doubt_but_never_silences_a_clear_word():
    lessons = Grammar(word for n in range(60) for word in (("a=1", n, (10, 20)), ("b=1", n, (20, 30))))

    def heard(*hypotheses):
        return committed(Hypothesis("a=1", 30, 40, 9), *hypotheses, grammar=lessons)

    assert heard(Hypothesis("b=early", 5, 15, 2), Hypothesis("b=next", 40, 50, 1)) == ["a=1", "b=next"]
    assert heard(Hypothesis("b=early", 5, 15, 7), Hypothesis("b=next", 40, 50, 1)) == ["b=early", "a=1"]


proposals = st.tuples(st.sampled_from(["a", "b", "c", "x=1", "x=2"]), st.integers(3, 20), st.floats(-6, 9))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(proposals, max_size=3), max_size=25), st.booleans())
def test_each_added_word_ends_exactly_once(blocks, broken):
    competition, words = Competition(0, 384, Grammar(("x=1", n, None) for n in range(9))), []
    for number, block in enumerate(blocks):
        now = 20 + 4 * number
        for tag, length, odds in block:
            competition.propose(Hypothesis(tag, now - length, now, odds, due=now + 3))
        words += competition.advance(now)
    words += competition.abandon() if broken else competition.finish(END, {})[:-1]
    lives = {}
    for word in words:
        lives.setdefault(word.id, []).append(word.state)
    assert all(life in (["added", "revoked"], ["added", "committed"]) for life in lives.values())
    final = [word for word in words if word.state == "committed"]
    assert Counter(word.tag[0] for word in final)["x"] <= 1
    assert all(0 <= word.confidence <= 1 for word in words)
    assert all(first.end != second.end for first, second in combinations(final, 2))
