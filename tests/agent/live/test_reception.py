"""What the frontend makes of audio that is lost, late or stalled."""

import numpy as np
import pytest

from acorns.agent.live.reception import NO_AUDIO, TOO_LATE, ZEROS, Reception
from acorns.agent.presets import PRESETS
from acorns.protocols.messages import Audio, Gap
from acorns.protocols.speech import RATE, Features, Utterance
from acorns.protocols.steps import FeatureStep, Sound

from harness import clip, pause, talk

OPEN = np.concatenate([pause(1), clip("telephone-0")[: RATE // 2]])


@pytest.fixture
def reception():
    return Reception(PRESETS["newborn"].ears())


def hear(reception, sample, samples, age=0.0):
    starts = range(sample, sample + len(samples), RATE)
    blocks = [Audio(start, start / RATE, samples[start - sample :][:RATE]) for start in starts]
    return [message for audio in blocks for message in reception.hear("microphone", audio, audio.unix + age)]


def of(kind, messages):
    return [message for message in messages if isinstance(message, kind)]


def test_an_utterance_ends_with_its_samples_and_all_its_frames(reception):
    audio = talk("banana-0")
    messages = hear(reception, 0, audio)
    items = [item for step in of(FeatureStep, messages) for item in step.items]
    (sound,), (_, end) = of(Sound, items), of(Utterance, messages)
    assert np.array_equal(sound.samples, audio[end.id : end.end_sample])
    assert np.array_equal(sound.features, np.concatenate([item.values for item in of(Features, items)]))


def test_lost_audio_breaks_the_utterance(reception):
    hear(reception, 0, OPEN)
    messages = hear(reception, len(OPEN) + 2 * RATE, pause(0.1))
    assert [gap.reason for gap in of(Gap, messages)] == ["2.0 s of audio were lost"]
    assert [utterance.state for utterance in of(Utterance, messages)] == ["broken"]


def test_hopelessly_late_audio_is_skipped_with_one_gap(reception):
    messages = hear(reception, 0, OPEN, age=60) + hear(reception, len(OPEN), OPEN, age=60)
    assert (len(of(Gap, messages)), of(Utterance, messages), reception.problem) == (1, [], TOO_LATE)


@pytest.mark.parametrize(("replaying", "states"), [(False, ["broken"]), (True, [])])
def test_a_stall_breaks_only_a_live_utterance(reception, replaying, states):
    hear(reception, 0, OPEN)
    assert [utterance.state for utterance in of(Utterance, reception.stall(replaying))] == states
    assert reception.problem == NO_AUDIO


def test_seconds_of_zeros_are_a_problem_until_there_is_sound(reception):
    hear(reception, 0, pause(1))
    hear(reception, RATE, np.zeros(3 * RATE, np.float32))
    assert reception.problem == ZEROS
    hear(reception, 4 * RATE, pause(1))
    assert reception.problem == ""
