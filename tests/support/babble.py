"""Noisy strings of phones, for the methods of discovery."""

import numpy as np


def babble(seed, count, substituted=0.05):
    """The model of speech in D2.2 2.3.3: ten words of four to eight phones out of eight."""
    random = np.random.default_rng(seed)
    words = [tuple(random.integers(8, size=random.integers(4, 9)).tolist()) for _ in range(10)]
    phones = np.concatenate([words[n] for n in random.integers(10, size=count)])
    wrong = random.random(len(phones)) < substituted
    return words, np.where(wrong, (phones + random.integers(1, 8, len(phones))) % 8, phones).tolist()
