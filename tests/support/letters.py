"""Made-up speech, in which each letter is a sound of its own, and a calibration that goes by likeness alone."""

import numpy as np

from acorns.agent.decoding.calibration import Calibration, Judge
from acorns.agent.decoding.evidence import MEASURES
from acorns.agent.decoding.search import Costs
from acorns.agent.matrices.concept import TUNE, Concept, Saying
from acorns.agent.parts.frames import TIMBRE, unit
from acorns.agent.presets import PRESETS

PRESET = PRESETS["newborn"]
WIDTH = PRESET.frontend.layout.sounds
COSTS = Costs(background=0.5, frame=0.05, pause=0.2, stay=0.06, skip=0.08, word=0.8, nat=0.4)
BY_LIKENESS = Calibration(
    COSTS,
    twins=0.9,
    rivalry=np.array([1.0, 0, 0, 0, 0]),
    hidden=np.zeros((len(Judge), len(MEASURES) + 1, 0)),
    weights=np.array([[20, *[0] * (len(MEASURES) - 1), -12]] * len(Judge)),
    surety=np.array([[1.0, 0.0]] * len(Judge)),
    novelty=np.array([-1, 0, 0, 0, 0.45]),
    misfit=np.array([-1, 0, 0, 1, 0, 0, -0.15]),
    aside=20,
    finality=-0.2,
)


def sound(text, pace=3):
    letters = [np.random.default_rng(ord(letter)).standard_normal(WIDTH) for letter in text]
    return unit(np.repeat(letters, pace, axis=0))


def frames_of(text):
    """A space is a pause."""
    speech = np.repeat([letter != " " for letter in text], 4)
    timbre = np.zeros((len(speech), TIMBRE))
    return PRESET.frontend.layout.frames(-60 + 40.0 * speech, 20.0 * speech, speech, timbre, sound(text, 4))


def concept(tag, text=None, places=(0,), sayings=None):
    matrix, sayings = sound(text or tag), sayings or [Saying(n, start, start + 1) for n, start in enumerate(places)]
    timbres = np.zeros((1, TIMBRE), np.float32)
    return Concept((tag,), matrix, np.full(TUNE, np.nan), timbres, tuple(sayings), 0.0, False)
