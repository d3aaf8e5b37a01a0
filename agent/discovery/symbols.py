"""What the methods that work on symbols share. A symbol is anything hashable: a letter, a word, a label."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Symbols = Sequence[Hashable]
type Pattern = tuple[Hashable, ...]
type Codes = NDArray[np.int64]


class Location(NamedTuple):
    """`sequences[sequence][first:end]`"""

    sequence: int
    first: int
    end: int


def encode(sequences: Iterable[Symbols]) -> tuple[list[Codes], list[Hashable]]:
    """The sequences as indices into their alphabet, and that alphabet."""
    index: dict[Hashable, int] = {}
    codes = [np.array([index.setdefault(s, len(index)) for s in sequence], np.int64) for sequence in sequences]
    return codes, list(index)
