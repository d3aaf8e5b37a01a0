"""Kernels that run without numba: each is compiled once, into a shared library that later processes load.

That takes Linux and `ld`, which comes with any C compiler. Elsewhere they run as any other kernel.
"""

import ctypes
import hashlib
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from acorns.agent.numeric.jit import Kernel, Kind

_LINKER = Path(__file__).with_name("linker.py")
_building = threading.Lock()


def _address(array: NDArray[Any]) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except TypeError, ValueError:  # it is read-only or empty. This way takes three times as long
        return array.ctypes.data


def _flatten(value: Any, flat: list[Any], copies: list[tuple[Any, Any]]) -> Kind:
    """Adds the numbers that stand for a value to `flat`. An array that is not in one piece is passed as a copy."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            copies.append((value, value := value.copy()))
        flat += _address(value), *value.shape
        return value.dtype, value.ndim
    if isinstance(value, tuple):
        return type(value), tuple([_flatten(part, flat, copies) for part in value])
    kind = float if isinstance(value, float | np.floating) else int
    flat.append(kind(value))
    return kind


@cache
def _processor() -> str:
    """Its instructions, all of which the library may use."""
    with open("/proc/cpuinfo", encoding="utf-8") as lines:
        first = [line for line in takewhile(str.strip, lines) if line.startswith(("flags", "Features", "isa"))]
    return f"{os.uname().machine} {first}"


class LinkedKernel(Kernel):
    built = 0  # libraries that this process has made

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._entries: dict[Kind, Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        flat: list[Any] = []
        copies: list[tuple[Any, Any]] = []
        if (kind := _flatten(arguments, flat, copies)) not in self._entries:
            self._entries[kind] = self._entry(kind, flat)
        if (entry := self._entries[kind]) is None:
            return self.compiled(*arguments)
        if entry(result := ctypes.c_double(), *flat):
            raise ArithmeticError(f"the kernel {self.function.__name__} failed")
        for original, copy in copies:
            if original.flags.writeable:
                original[...] = copy
        return None if self.function.__annotations__["return"] is None else result.value

    def _entry(self, kind: Kind, flat: list[Any]) -> Any:
        """None if there can be no library."""
        if sys.platform != "linux" or ctypes.sizeof(ctypes.c_void_p) != 8:
            return None
        # Whatever a full disk or another release of numba may raise, the kernel can still run the usual way.
        with _building, suppress(Exception):
            name = f"{self.function.__name__}-{self._digest(kind)}.so"
            path = next((path for folder in self._folders() if (path := folder / name).exists()), None)
            entry = ctypes.CDLL(str(path or self._build(kind, name))).entry
            numbers = (ctypes.c_double if isinstance(number, float) else ctypes.c_int64 for number in flat)
            entry.argtypes = ctypes.POINTER(ctypes.c_double), *numbers
            return entry
        return None

    def _digest(self, kind: Kind) -> str:
        """Differs whenever the machine code could: with the sources, the constants, the kind or the processor."""
        around = self.function.__globals__
        sources = {Path(k.function.__code__.co_filename) for k in (self, *around.values()) if isinstance(k, Kernel)}
        constants = {name: value for name, value in around.items() if isinstance(value, int | float)}
        code = b"".join(sorted(path.read_bytes() for path in {*sources, _LINKER}))
        return hashlib.sha256(code + repr((constants, kind, _processor())).encode()).hexdigest()[:20]

    def _folders(self) -> Iterator[Path]:
        """Where numba keeps its own results."""
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            yield Path(chosen)
        yield Path(self.function.__code__.co_filename).with_name("__pycache__")
        from platformdirs import user_cache_path

        yield user_cache_path("acorns")

    def _build(self, kind: Kind, name: str) -> Path:
        path = next(folder for folder in self._folders() if _is_writable(folder)) / name
        if shutil.which("ld"):
            from acorns.agent.numeric.linker import link

            link(self, kind[1], path)
            LinkedKernel.built += 1
        return path


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def linked_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """For a kernel that takes numbers, arrays and tuples of those, and returns a float or None.

    It must not make or reshape an array, as `.max()` does: numba would then be loaded to run it.
    """
    return cast(Function, LinkedKernel(function))
