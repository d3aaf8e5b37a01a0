"""Compiles the inner loops. numba takes half a second and 120 MB to load, so that waits until a kernel needs it."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, cast

type Kind = Any
"""What a kernel is compiled for: `int`, `float`, an array's dtype and dimensions, or a tuple's class and kinds."""


class Kernel:
    """A function that numba compiles at its first call. The result is kept on disk if there is anywhere to write it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        update_wrapper(self, function)

    @cached_property
    def compiled(self) -> Any:
        import numba

        try:
            return numba.njit(cache=True, fastmath=True, nogil=True)(self.function)
        except RuntimeError:  # neither the package's folder nor the home is writable
            return numba.njit(fastmath=True, nogil=True)(self.function)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self.compiled._numba_type_

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.compiled(*arguments, **named)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, Kernel(function))
