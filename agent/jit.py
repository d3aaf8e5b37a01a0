"""Compiles the inner loops."""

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
