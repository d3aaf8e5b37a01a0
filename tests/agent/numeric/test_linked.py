"""Kernels that are loaded from a shared library, without numba."""

import os
import shutil
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from acorns.agent.numeric.linked import LinkedKernel

from harness import SPEECH, acorns, need

EXTRA = 0


class Rule(NamedTuple):
    times: float
    over: int


def scale(values, rule) -> float:
    for at in range(len(values)):
        values[at] *= rule.times
    return values[0] + 12 // rule.over + EXTRA


def works(kernel):
    """On a column, which is not in one piece."""
    table = np.ones((2, 2), np.float32)
    assert kernel(table[:, 1], Rule(2.5, 4)) == 5.5 + EXTRA
    assert table.tolist() == [[1, 2.5], [1, 2.5]]
    with pytest.raises(ArithmeticError):
        kernel(table[:, 1], Rule(1.0, 0))


def test_a_library_is_made_once_for_each_state_of_the_code(tmp_path, monkeypatch):
    need(sys.platform == "linux" and shutil.which("ld"), "Linux with ld")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "first"))
    works(LinkedKernel(scale))
    works(again := LinkedKernel(scale))
    assert "compiled" not in vars(again)

    (library,) = (tmp_path / "first").glob("*.so")
    (tmp_path / library.name).write_bytes(b"damaged")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    works(LinkedKernel(scale))

    monkeypatch.setitem(globals(), "EXTRA", 1)
    changed = LinkedKernel(scale)
    changed.compiled = numba.njit(scale)  # numba's own cache would not notice
    works(changed)
    assert len(list(tmp_path.glob("*.so"))) == 2


def test_recognising_loads_no_compiler(taught):
    need(sys.platform == "linux" and shutil.which("ld"), "Linux with ld")
    arguments = "recognize", SPEECH / "banana-3.opus", "--brain", taught
    acorns(*arguments)  # makes any library that teaching did not need
    imported = acorns(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "numpy" in imported and "numba" not in imported
