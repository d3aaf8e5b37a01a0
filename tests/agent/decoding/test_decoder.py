"""The life of a word, and commands, on made-up frames."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acorns.agent.learning.examples import Taught
from acorns.agent.matrices.concept import Saying
from acorns.agent.parts.episode import Episode
from acorns.agent.parts.model import Model
from acorns.protocols.speech import RATE, Utterance, Word

from letters import BY_LIKENESS, PRESET, concept, frames_of

VALUES = {"act": ["move", "push"], "way": ["left", "back"], "n": ["six", "twq"]}


@pytest.fixture(scope="module")
def known():
    """Three plain words, and commands such as "move zz left" and "push zz back six jj"."""
    examples, sayings = {}, defaultdict(list)
    for number, (act, way, n) in enumerate([*product(VALUES["act"], VALUES["way"], ["", *VALUES["n"]])] * 2):
        text = f"{act}zz{way}{n}" + "jj" * bool(n)
        tags = {f"{slot}={value}": value for slot, value in zip(VALUES, (act, way, n), strict=True) if value}
        examples[number] = Taught.of(Episode(number, None, dict.fromkeys(tags, 1.0)), frames_of(text))
        for tag, value in tags.items():
            sayings[tag, value].append(Saying(number, 4 * text.index(value), 4 * (text.index(value) + len(value))))
    concepts = [*map(concept, ("STOP", "STOPPED", "HALT")), *(concept(*key, sayings=s) for key, s in sayings.items())]
    return replace(
        Model.blank(PRESET).learner.vocabulary, concepts=concepts, examples=examples, calibration=BY_LIKENESS
    )


def follow(known, text, start=0, before=None):
    listener, frames, messages = known.listen(known.codebook, Utterance(start, "started", 0)), frames_of(text), []
    if before:
        listener.go_on(before)
    for first in range(0, len(frames), 8):
        block = frames[first : first + 8]
        messages += listener.hear(block, PRESET.quantizer.label(known.codebook, block.values))
    return listener, messages


def finish(listener):
    return listener.finish(Utterance(0, "ended", 0))


def hear(known, text):
    return finish(follow(known, f"  {text}  ")[0])[-1]


def commands(heard):
    numbers = sorted({word.command for word in heard.words})
    return [" ".join(word.tag.partition("=")[2] for word in heard.words if word.command == n) for n in numbers]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["STOP", "STOPPED", "HALT", "HILT", "left", "back", "qq", "    "]), max_size=8),
    st.booleans(),
)
def test_each_added_word_ends_exactly_once_and_a_slot_takes_one_value_in_a_command(known, said, broken):
    listener, messages = follow(known, "  " + "".join(said) + "  ")
    messages += listener.abandon() if broken else finish(listener)
    words, lives = [message for message in messages if isinstance(message, Word)], {}
    for word in words:
        lives.setdefault(word.id, []).append(word.state)
    assert all(life in (["added", "revoked"], ["added", "committed"]) for life in lives.values())
    final = sorted((word for word in words if word.state == "committed"), key=lambda word: word.start)
    filled = [word.command for word in final if word.tag.startswith("way=")]
    assert len(filled) == len(set(filled))
    assert all(0 <= word.confidence <= 1 for word in words)
    assert all(first.start < second.start and first.end < second.end for first, second in pairwise(final))
    assert broken or [word.id for word in messages[-1].words] == [word.id for word in final]
    assert broken or said != ["STOP"] or [word.tag for word in final] == ["STOP"]


def test_commands_in_one_breath_are_parted(known):
    heard = hear(known, "movezzleftsixjjpushzzback")
    assert commands(heard) == ["move left six", "push back"] and heard.complete and not heard.doubtful


def test_a_further_command_needs_more_evidence_than_the_first(known):
    faint = replace(known.calibration, weights=known.calibration.weights / 10)
    heard = hear(known := replace(known, calibration=faint), "movezzlefttwqjjpushzzback")
    assert commands(hear(known, "pushzzback")) == ["push back"]
    assert commands(heard) == ["move left twq"] and heard.doubtful


def test_a_second_value_that_makes_no_command_casts_doubt(known):
    heard = hear(known, "movezzleftback")
    assert len(heard.words) == 2 and heard.doubtful and heard.unexplained


@pytest.mark.parametrize(
    ("text", "doubtful"), [("moveXYWzzleft", True), ("XYWmovezzleft", False), ("XYWABCDEFGmovezzleft", True)]
)
def test_strange_speech_is_unexplained_and_casts_doubt_unless_it_is_a_brief_aside(known, text, doubtful):
    heard, letter = hear(known, text), 4 * PRESET.frame_samples / RATE
    ((start, end),) = heard.unexplained
    assert start < (3.5 + text.index("X")) * letter < end
    assert commands(heard) == ["move left"] and heard.doubtful == doubtful


@pytest.mark.parametrize(("text", "complete"), [("move", False), ("movezzleftsix", False), ("movezzleftsixjj", True)])
def test_a_command_is_complete_if_it_has_its_slots_and_ends_as_the_lessons_do(known, text, complete):
    assert hear(known, text).complete == complete


def test_a_command_goes_on_after_a_pause_inside_a_word(known):
    first, _ = follow(known, "  movezzle    ")
    assert commands(finish(first)[-1]) == ["move"] and first.unfinished
    heard = finish(follow(known, "   ft  ", 3 * RATE, first)[0])[-1]
    assert commands(heard) == ["left"] and heard.complete
    assert heard.words[0].start < 1 < 3 < heard.words[0].end
