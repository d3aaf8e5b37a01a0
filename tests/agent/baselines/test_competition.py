"""Inhibition, and the life of a word."""

from collections import Counter
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from acorns.agent.baselines.competition import Competition, Hypothesis
from acorns.protocols.speech import Utterance

END = Utterance(0, "ended", 99_999, True)


def committed(*hypotheses):
    competition = Competition(0, 384)
    for hypothesis in hypotheses:
        competition.propose(hypothesis)
    return [word.tag for word in competition.finish(END)[-1].words]


def test_two_words_together_beat_one_that_overlaps_both():
    assert committed(Hypothesis("a", 0, 10, 4), Hypothesis("b", 10, 20, 4), Hypothesis("c", 3, 17, 6)) == ["a", "b"]


def test_a_slot_takes_one_value_and_plain_tags_repeat():
    sizes = Hypothesis("size=big", 0, 10, 4), Hypothesis("size=small", 20, 30, 6)
    assert committed(*sizes, Hypothesis("go", 40, 50, 3), Hypothesis("go", 60, 70, 3)) == ["size=small", "go", "go"]


proposals = st.tuples(st.sampled_from(["a", "b", "c", "x=1", "x=2"]), st.integers(3, 20), st.floats(-6, 9))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(proposals, max_size=3), max_size=25), st.booleans())
def test_each_added_word_ends_exactly_once(blocks, broken):
    competition, words = Competition(0, 384), []
    for number, block in enumerate(blocks):
        now = 20 + 4 * number
        for tag, length, odds in block:
            competition.propose(Hypothesis(tag, now - length, now, odds, due=now + 3))
        words += competition.advance(now)
    words += competition.abandon() if broken else competition.finish(END)[:-1]
    lives = {}
    for word in words:
        lives.setdefault(word.id, []).append(word.state)
    assert all(life in (["added", "revoked"], ["added", "committed"]) for life in lives.values())
    final = [word for word in words if word.state == "committed"]
    assert Counter(word.tag[0] for word in final)["x"] <= 1
    assert all(0 <= word.confidence <= 1 for word in words)
    assert all(first.end != second.end for first, second in combinations(final, 2))
