"""Several channels as one."""

import numpy as np
from numpy.typing import NDArray

from acorns.protocols.speech import Floats

INVERTED = -0.5  # a correlation that microphones set apart do not keep up


class Downmix:
    """The mean of one stream's channels. One that is wired the other way round is turned over, or it would cancel."""

    def __init__(self) -> None:
        self._products: NDArray[np.float64] = np.zeros((1, 1))  # of each pair of channels, over the stream so far

    def __call__(self, block: Floats) -> Floats:
        """Takes a row for each sample."""
        if block.shape[1] == 1 or not len(block):
            return block[:, 0].copy()
        centred = block - block.mean(axis=0, dtype=np.float64)
        self._products = products = self._products + centred.T @ centred
        energy = products.diagonal()
        lead = np.argmax(energy >= energy.max() / 4)  # the first strong one: the strongest of equals would waver
        signs = np.where(products[lead] < INVERTED * np.sqrt(energy[lead] * energy), -1, 1)
        return np.asarray((block * signs.astype(np.float32)).mean(axis=1), np.float32)
