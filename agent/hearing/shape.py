"""The trained ear's weights and sizes, which training and the runtime share."""

from functools import cache
from pathlib import Path

import numpy as np

WEIGHTS = Path(__file__).with_name("ear.npz")
HOP, PATCH = 384, 511  # samples from frame to frame, and under the first convolution
BLOCK, OPENING, PAST = 8, 40, 48  # frames: in a step, in one that waits for a pause, and seen before a step
BEHIND, AHEAD = 4, 3  # frames that the head sees around each
SIZE = 128


@cache
def weights_key() -> str:
    with np.load(WEIGHTS) as saved:
        return str(saved["key"])
