"""Makes a shared library of a kernel.

Its function `entry` takes a place for the result, and the arguments as plain numbers. It returns 0 if all went well.
"""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm  # type: ignore[import-untyped]
import numba
import numpy as np

from acorns.agent.numeric.jit import Kernel, Kind

UNREACHED = "NRT_MemInfo_call_dtor"  # the part of numba's runtime that frees an array. No array here is numba's
SOURCE = """
def entry(result, {parameters}):
    try:
        {keep}kernel({arguments})
    except Exception:
        return 1
    return 0
"""


@numba.extending.intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def convert(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.voidptr(address), convert


def _c_function(kernel: Kernel, kinds: tuple[Kind, ...]) -> Any:
    """Takes the flat arguments, puts them together again, and calls the kernel."""
    scope = {"kernel": kernel, "carray": numba.carray, "pointer": _pointer}  # type: ignore[attr-defined]
    parameters: dict[str, str] = {}  # with their types

    def number(kind: Kind = int) -> str:
        parameters[name := f"p{len(parameters)}"] = "float64" if kind is float else "int64"
        return name

    def named(value: Any) -> str:
        scope[name := f"g{len(scope)}"] = value
        return name

    def expression(kind: Kind) -> str:
        if kind is int or kind is float:
            return number(kind)
        if isinstance(kind[0], np.dtype):
            address, shape = number(), "".join(f"{number()}, " for _ in range(kind[1]))
            return f"carray(pointer({address}), ({shape}), {named(kind[0].type)})"
        parts = "".join(f"{expression(part)}, " for part in kind[1])
        return f"({parts})" if kind[0] is tuple else f"{named(kind[0])}({parts})"

    arguments = ", ".join(map(expression, kinds))
    keep = "" if kernel.function.__annotations__["return"] is None else "result[0] = "
    exec(SOURCE.format(parameters=", ".join(parameters), keep=keep, arguments=arguments), scope)
    return numba.cfunc(f"int32(CPointer(float64), {', '.join(parameters.values())})")(scope["entry"])


def _object_code(function: Any) -> bytes:
    module = llvm.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = "entry"
    for other in module.functions:
        if other.is_declaration and other.name == UNREACHED:
            other.linkage = "external_weak"
        elif not other.is_declaration and other.name != "entry":
            other.linkage = "internal"
    host = {"cpu": llvm.get_host_cpu_name()}
    with suppress(RuntimeError):  # not every system tells
        host["features"] = llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_default_triple().create_target_machine(**host, opt=3, reloc="pic", codemodel="small")
    return bytes(machine.emit_object(module))


def link(kernel: Kernel, kinds: tuple[Kind, ...], path: Path) -> None:
    """Raises OSError if the library cannot be made."""
    code = _object_code(_c_function(kernel, kinds))
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        source, library = Path(folder, "kernel.o"), Path(folder, "kernel.so")
        source.write_bytes(code)
        subprocess.run(["ld", "-shared", "-z", "noexecstack", "-o", library, source], capture_output=True)
        with library.open("rb") as file:
            os.fsync(file)  # half a library would crash whoever loads it
        library.replace(path)
