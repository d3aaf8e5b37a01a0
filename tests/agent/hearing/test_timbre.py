"""Telling a teacher's voice from others."""

import numpy as np
import soxr

from acorns.agent.hearing.frontend import speech_features
from acorns.agent.hearing.timbre import Teachers, timbre_of
from acorns.agent.presets import PRESETS
from acorns.protocols.speech import RATE

from harness import clip


def timbre(audio):
    features = speech_features(PRESETS["newborn"].ears(), audio)
    return timbre_of(features.timbre, features.levels_db)


def test_the_teachers_new_words_are_familiar_at_any_level_and_another_voice_is_strange():
    taught = [f"{word}-{take}" for word in ("banana", "window", "telephone", "umbrella") for take in range(3)]
    teachers, new = Teachers(np.array([timbre(clip(name)) for name in taught])), clip("kitchen-0")
    own, quiet, other = (teachers.strangeness(timbre(x)) for x in (new, new / 20, soxr.resample(new, 0.7 * RATE, RATE)))
    assert abs(own - quiet) < 0.05 and other > own + 0.5
