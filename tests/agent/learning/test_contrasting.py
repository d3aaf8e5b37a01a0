"""What tells a word from its rivals, on made-up frames."""

from dataclasses import replace

import numpy as np

from acorns.agent.learning.examples import Taught
from acorns.agent.matrices import contrast
from acorns.agent.matrices.concept import Saying
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.model import Model

from letters import PRESET, WIDTH, concept, frames_of


def knowing(*texts):
    """Each is said three times."""
    said = dict(enumerate(texts * 3))
    examples = {n: Taught.of(Episode(n, None, {text: 1.0}), frames_of(text)) for n, text in said.items()}
    concepts = [concept(text, sayings=[Saying(n, 0, 4 * len(text)) for n in said if said[n] == text]) for text in texts]
    return replace(Model.blank(PRESET).learner.vocabulary, concepts=concepts, examples=examples).contrasted()


def first_word_on(known, text):
    word, frames = known.concepts[0], frames_of(text)
    return sum(known.contrasts[word].of(contrast.pattern_of(frames[align(word.matrix, frames.sounds)[1]])))


def test_what_a_word_shares_with_its_rivals_counts_for_less():
    alone, among = knowing("switchon"), knowing("switchon", "switchup", "switchme")
    assert min(first_word_on(known, "switchon") for known in (alone, among)) > 0.8
    assert first_word_on(among, "switchax") < 0.3 < 0.6 < first_word_on(alone, "switchax")


def test_a_word_is_not_told_from_itself_inside_a_longer_one():
    assert first_word_on(knowing("milk", "abcdmilk"), "milk") > 0.8


def test_half_of_a_long_word_said_twice_counts_for_little():
    known = knowing("smartlocker")
    assert max(first_word_on(known, text) for text in ("smartsmart", "lockerlocker")) < 0.2


def test_nothing_of_a_forgotten_word_stays_in_the_contrast_of_another():
    forgotten, never = knowing("switchon", "switchup").forgetting("switchup").contrasted(), knowing("switchon")
    assert np.array_equal(forgotten.lexicon.contrasts[0].weights, never.lexicon.contrasts[0].weights)


def test_contrasts_are_saved_whole():
    kept = knowing("switchon", "go", "switchup").lexicon.contrasts
    for before, after in zip(kept, contrast.from_arrays(contrast.to_arrays(kept, WIDTH)), strict=True):
        assert np.array_equal(before.weights, after.weights) and before[1:] == after[1:]
