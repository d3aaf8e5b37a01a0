"""Compiles the inner loops."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba, and keep the result on disk if there is anywhere to write it."""
    try:
        return cast(Function, numba.njit(cache=True, fastmath=True, nogil=True)(function))
    except RuntimeError:  # neither the package's folder nor the home is writable
        return cast(Function, numba.njit(fastmath=True, nogil=True)(function))


@kernel
def _nothing() -> None:
    pass


def start_compiler() -> None:
    """Load what numba needs for its first kernel, but not scipy's linear algebra, which no kernel here uses.

    That spares 12 MB and a third of the time. Call it while no other thread imports anything.
    """
    unused = "scipy.linalg.cython_blas"
    if unused in sys.modules:
        return
    sys.modules[unused] = None  # type: ignore[assignment]  # importing it now fails, and numba does without
    try:
        _nothing()
    finally:
        del sys.modules[unused]
