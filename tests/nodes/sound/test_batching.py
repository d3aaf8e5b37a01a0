"""Capture sends seldom, but never makes the frontend wait."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acorns.agent.hearing.frontend import Frontend
from acorns.agent.presets import PRESETS
from acorns.nodes.sound.batching import PERIOD, QUIET_BLOCK, Batcher
from acorns.protocols.messages import Audio
from acorns.protocols.speech import RATE, Features, Utterance

from harness import clip, pause, talk


def arrivals(audio, name, batcher=None):
    """The sample by which each message of the frontend is out, and how many blocks it was sent."""
    frontend, sample, times, blocks = Frontend(PRESETS[name].ears()), 0, [], 0
    while sample < len(audio):
        read = Audio(sample, 0.0, audio[sample : sample + (batcher.wanted() * PERIOD if batcher else 160)])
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


@pytest.mark.parametrize("seconds", [0.7, 0.8, 0.9, 1.0])
def test_a_word_that_follows_a_noise_is_not_held_back(seconds):
    audio = np.concatenate([pause(2), np.zeros(int(seconds * RATE)), clip("kitchen-0"), np.zeros(RATE // 2), pause(2)])
    audio[2 * RATE : -2 * RATE] += np.random.default_rng(0).normal(0, 4e-3, len(audio) - 4 * RATE)
    batched, eager = (arrivals(audio.astype(np.float32), "newborn", batcher)[0] for batcher in (Batcher(), None))
    loudest = np.argmax([m.values[:, 0].max() if isinstance(m, Features) else -np.inf for _, m in eager])
    assert eager[0][0] < 2.2 * RATE and batched[loudest][0] - eager[loudest][0] <= PERIOD


@pytest.mark.parametrize("frames", [12, 16, 20, 24])
def test_talk_that_follows_a_noise_is_sent_at_each_step(frames):
    audio = np.concatenate([pause(2), np.zeros(frames * 384), np.ones(3 * RATE), pause(1)]).astype(np.float32)
    audio[2 * RATE : -RATE] = (0.1 * audio[2 * RATE : -RATE] + 4e-3) * pause(4)[: len(audio) - 3 * RATE] / 5e-4
    audio[2 * RATE : -RATE] *= 1 + 0.8 * np.sin(np.arange(len(audio) - 3 * RATE) / 400)  # steady, it would be noise
    batched, eager = (arrivals(audio, "newborn", batcher)[0] for batcher in (Batcher(), None))
    delays = [late - early for (late, _), (early, _) in zip(batched, eager, strict=True) if 4 < early / RATE < 5]
    assert len(delays) >= 5 and max(delays) <= PERIOD


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from([0, 0, 0, 5000]), st.floats(0, 0.5), st.sampled_from("--seeW")), max_size=60))
def test_every_sample_is_sent_once_in_its_place(reads):
    batcher, sample, read, sent = Batcher(), 0, [], []
    for lost, level, event in reads:
        if event in "se":
            batcher.follow(Utterance(max(0, sample - 3000), "started" if event == "s" else "ended", sample))
        batcher.watched = event == "W"
        read.append(Audio(sample + lost, 0.0, np.full(batcher.wanted() * PERIOD, level, np.float32)))
        sample += lost + len(read[-1].samples)
        sent += batcher.push(read[-1])
    sent += batcher.flush()

    def placed(blocks):
        return [pair for block in blocks for pair in enumerate(block.samples.tolist(), block.sample)]

    assert placed(sent) == placed(read)
    assert all(0 < len(block.samples) < 2 * QUIET_BLOCK for block in sent)
