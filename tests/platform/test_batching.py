"""Capture sends seldom, but never makes the frontend wait."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acorns.agent.frontend import Frontend
from acorns.agent.presets import PRESETS
from acorns.nodes.batching import PERIOD, QUIET_BLOCK, Batcher
from acorns.protocols.messages import Audio
from acorns.protocols.speech import RATE, Utterance

from harness import pause, talk


def arrivals(audio, name, batcher=None):
    """The sample by which each message of the frontend is out, and how many blocks it was sent."""
    frontend, sample, times, blocks = Frontend(PRESETS[name].ears()), 0, [], 0
    while sample < len(audio):
        read = Audio(sample, 0.0, audio[sample : sample + (batcher.wanted() if batcher else 160)])
        sample += len(read.samples)
        for block in batcher.push(read) if batcher else [read]:
            blocks += 1
            for message in frontend.push(block.samples):
                times.append((sample, message))
                if batcher and isinstance(message, Utterance):
                    batcher.follow(message)
    return times, blocks


@pytest.mark.parametrize("name", ["default", "newborn"])
def test_features_come_as_soon_as_without_batching(name):
    audio = np.concatenate([pause(3), talk("banana-0", "umbrella-1", "window-2"), pause(3)])
    (batched, blocks), (eager, _) = arrivals(audio, name, Batcher()), arrivals(audio, name)
    assert len(batched) == len(eager) > 12 and blocks < 6 * len(audio) / RATE
    for (late, message), (early, _) in zip(batched, eager, strict=True):
        assert late - early <= PERIOD or getattr(message, "state", "") == "started"


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from([0, 0, 0, 5000]), st.floats(0, 0.5), st.sampled_from("--seeW")), max_size=60))
def test_every_sample_is_sent_once_in_its_place(reads):
    batcher, sample, read, sent = Batcher(), 0, [], []
    for lost, level, event in reads:
        if event in "se":
            batcher.follow(Utterance(max(0, sample - 3000), "started" if event == "s" else "ended", sample))
        batcher.watched = event == "W"
        read.append(Audio(sample + lost, 0.0, np.full(batcher.wanted(), level, np.float32)))
        sample += lost + len(read[-1].samples)
        sent += batcher.push(read[-1])
    sent += batcher.flush()

    def placed(blocks):
        return [pair for block in blocks for pair in enumerate(block.samples.tolist(), block.sample)]

    assert placed(sent) == placed(read)
    assert all(0 < len(block.samples) < 2 * QUIET_BLOCK for block in sent)
