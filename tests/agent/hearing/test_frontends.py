"""The source texts' front-ends."""

import numpy as np
import pytest

from acorns.agent.hearing.acoustics import AdaptationLoops, compressed
from acorns.agent.hearing.endpoints import frames_of
from acorns.agent.hearing.pitch import attention, semitones
from acorns.agent.hearing.segments import boundaries, segment_vectors
from acorns.agent.presets import PRESETS
from acorns.protocols.audio import rechunk
from acorns.protocols.speech import RATE

from harness import clip


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("nmf", 39),
        ("dpngram,frontend=mmfcc,attention=true", 40),
        ("nmf,frontend=sa-mmfcc,frames=both", 102),
        ("hhmm,frontend=bands16,frames=segmental", 32),
        ("newborn,frontend=sa-mmfcc", 153),
    ],
)
def test_frames_do_not_depend_on_chunks_or_on_the_level(name, size):
    audio, frontend = clip("telephone-0"), PRESETS[name].frontend
    ears = frontend.analysis() if name.startswith("newborn") else frontend.ears()  # newborn's has no prior yet
    whole, analysis = ears.encode(audio).values, ears.open()
    steps = [step for block in rechunk([audio], 333) for step in analysis.push(block)]
    pieces = [step.values for step in steps + analysis.push(audio[:0], last=True)]
    assert whole.shape == (len(audio) // PRESETS[name].frame_samples, size)
    assert (np.concatenate(pieces) == whole).all() and 0.3 < whole.std() < 2
    assert np.abs(ears.encode(audio / 8).values - whole).mean() < 0.01


def test_mmfcc_compresses_all_but_the_lowest_two_filters_by_a_polynomial():
    assert compressed(np.float32([[10, 10, 10, 1]]))[0] == pytest.approx([1, 1, np.log10(91), 0], abs=1e-6)


def test_adaptation_stresses_an_onset_and_settles_at_the_32nd_root():
    output = AdaptationLoops(1).push(np.full((600, 1), 100.0**2, np.float32))[:, 0]
    assert output[-1] == pytest.approx(100 ** (1 / 32), rel=0.01) and output[:20].max() > 2 * output[-1]


def test_segments_begin_where_the_spectrum_changes():
    random = np.random.default_rng(0)
    phones = random.normal(size=(4, 13))
    frames = (np.repeat(phones, [7, 9, 5, 8], axis=0) + random.normal(0, 0.05, (29, 13))).astype(np.float32)
    assert np.flatnonzero(boundaries(frames)).tolist() == [7, 16, 21]
    vectors = segment_vectors(np.column_stack([frames, np.arange(29)]), 13)
    assert vectors[:, :13] == pytest.approx(phones, abs=0.1) and vectors[:, 13].tolist() == [0, 7, 16, 21]


def test_attention_follows_the_pitch_variance():
    hertz = np.concatenate([np.full(RATE, 200.0), 200 * 2 ** (0.3 * np.sin(np.arange(RATE) * 2 * np.pi * 3 / RATE))])
    voice = sum(np.sin(n * 2 * np.pi * hertz.cumsum() / RATE) / n for n in range(1, 5)).astype(np.float32)
    pitch = semitones(frames_of(voice, 512, 160))
    assert pitch[:90] == pytest.approx(12, abs=0.2)
    assert attention(pitch)[:70].max() < 0.55 and attention(pitch)[120:180].min() > 1.4
    assert np.isnan(semitones(np.random.default_rng(0).normal(size=(20, 512)).astype(np.float32))).all()
