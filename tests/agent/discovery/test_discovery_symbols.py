"""The methods of discovery that work on any sequence of symbols."""

import doctest
import shutil
import subprocess
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acorns.agent.discovery import cssr as causal
from acorns.agent.discovery import multigrams as grams
from acorns.agent.discovery import ngrams, segmental
from acorns.agent.discovery.cssr import MAX_ENTROPY, RESOLUTION, cssr
from acorns.protocols.errors import AcornsError

from babble import babble
from harness import need

texts = st.lists(st.text("abc", max_size=30), max_size=4)


@pytest.mark.parametrize("module", [causal, grams, ngrams, segmental])
def test_the_examples_in_the_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.parametrize("history", [3, 5, 8])
def test_cssr_recovers_the_even_process(history):
    automaton = cssr(["".join(np.random.default_rng(history).choice(["0", "11"], 10_000))], history)
    assert automaton.states == 2
    assert {t[:3]: t.probability for t in automaton.transitions} == pytest.approx(
        {(0, "0", 0): 0.5, (0, "1", 1): 0.5, (1, "1", 0): 1}, abs=0.02
    )


def test_noise_explodes_plain_cssr_and_not_cssr_with_resolution():
    _, phones = babble(0, 20_000)
    plain = [cssr([phones], history).states for history in (3, 5, 8)]
    assert plain[2] > 2 * plain[1] > 8 * plain[0]
    resolved = [cssr([phones], history, resolution=RESOLUTION, max_entropy=MAX_ENTROPY) for history in (6, 9, 12)]
    assert all(50 < automaton.states < 200 for automaton in resolved)
    assert resolved[2].states < 1.15 * resolved[0].states
    assert -np.log2(resolved[2].expected[0][12:]).mean() < 1.3  # bits a phone, of the 3 that a guess would take


@settings(max_examples=60)
@given(texts, st.integers(1, 4), st.sampled_from([0, 0.3]), st.sampled_from([0, 0.5]))
def test_an_automaton_is_closed_and_stochastic(sequences, history, resolution, max_entropy):
    automaton = cssr(sequences, history, 0.2, resolution, max_entropy)
    totals = defaultdict(float)
    for transition in automaton.transitions:
        totals[transition.source] += transition.probability
        assert 0 <= transition.target < automaton.states
    assert totals == pytest.approx(dict.fromkeys(range(automaton.states), 1))
    assert [len(expected) for expected in automaton.expected] == [len(sequence) for sequence in sequences]
    if not max_entropy:
        assert len({transition[:2] for transition in automaton.transitions}) == len(automaton.transitions)


def test_graphviz_reads_any_symbol_as_text():
    need(shutil.which("dot"), "Graphviz")
    graph = cssr([['say "hi"', "a\\N", "كرة", "&lt;\n"] * 50], history=2).graphviz()
    drawn = subprocess.run(["dot", "-Tsvg"], input=graph, capture_output=True, encoding="utf-8", check=True).stdout
    assert drawn.count('class="edge"') == 4
    assert all(text in drawn for text in ("say &quot;hi&quot; | 1", "a\\N | 1", "كرة | 1", "&amp;lt;\\n | 1"))


@pytest.mark.parametrize("seed", [0, 1])
def test_multigrams_recover_the_words(seed):
    words, phones = babble(seed, 1500)
    found = [multigram.symbols for multigram in grams.multigrams([phones])]
    assert len(set(found) & set(words)) >= 9
    assert len(found) <= 12


def test_multigrams_bear_insertions_and_deletions():
    words, phones = babble(2, 1500, substituted=0.03)
    random = np.random.default_rng(0)
    fates = zip(phones, random.random(len(phones)), random.integers(8, size=len(phones)).tolist(), strict=True)
    heard = [p for phone, fate, extra in fates for p in ([] if fate < 0.03 else [phone, extra][: 1 + (fate > 0.97)])]
    found = grams.multigrams([heard])
    assert len({multigram.symbols for multigram in found} & set(words)) >= 9
    assert {-1, 0, 1} <= {place.end - place.first - len(found[0].symbols) for place in found[0].places}


@settings(max_examples=40)
@given(texts)
def test_multigrams_never_share_a_symbol(sequences):
    places = [place for multigram in grams.multigrams(sequences, 0.05) for place in multigram.places]
    assert all(0 <= first < end <= len(sequences[number]) for number, first, end in places)
    assert max(Counter((n, at) for n, first, end in places for at in range(first, end)).values(), default=1) == 1


@given(texts)
def test_the_library_has_just_the_ngrams_that_recur(sequences):
    counts = Counter(tuple(s[at : at + n]) for s in sequences for n in range(2, 10) for at in range(len(s) - n + 1))
    library = ngrams.primitives(sequences)
    assert {gram: len(places) for gram, places in library.items()} == {g: n for g, n in counts.items() if n > 1}
    assert all(tuple(sequences[n][first:end]) == gram for gram, at in library.items() for n, first, end in at)


@given(st.text("xy", max_size=9), st.text("xy", max_size=9), st.text("uv", max_size=9), st.text("uv", max_size=9))
def test_segmental_dp_finds_a_planted_word(before, after, ahead, behind):
    first, second = f"{before}planted{after}", f"{ahead}planted{behind}"
    found = segmental.shared_stretch(first, second)
    assert (first[slice(*found.first)], second[slice(*found.second)], found.distance) == ("planted", "planted", 0)


def test_segmental_dp_uses_the_distances_between_symbols():
    found = segmental.shared_stretch([90, 10, 20, 30, 40, 70], [11, 21, 31, 41, 0], lambda a, b: abs(a - b) / 10)
    assert found == ((1, 5), (0, 4), pytest.approx(0.1))
    assert segmental.shared_stretch("ab", "abab") is None


def test_senseless_settings_are_refused():
    for call in (lambda: cssr(["ab"], history=0), lambda: grams.multigrams(["ab"], longest=99)):
        with pytest.raises(AcornsError, match="must be"):
            call()
