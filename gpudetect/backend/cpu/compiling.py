"""From a loop's Python to its machine code. Only this imports Numba."""

from __future__ import annotations

from functools import cache
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np

from gpudetect.backend import log
from gpudetect.backend.cpu import machine_code
from gpudetect.backend.cpu.loops import Kind, Loop

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True}
_NUMBERS: dict[Kind, Any] = {int: numba.int64, float: numba.float64}
_DATA = object.__basicsize__ // np.dtype(np.intp).itemsize
_SHAPE = _DATA + 2
"""Where NumPy's ``PyArrayObject`` points to its data and its shape, in words."""


def compile_loop(loop: Loop, kinds: tuple[Kind, ...]) -> tuple[bytes, bool]:
    """An object file, and whether it would also run in a process without Numba.

    Its `machine_code.ENTRY` takes numbers by value, and arrays as Python objects.
    """
    _announce()
    names = [f"a{index}" for index in range(len(kinds))]
    source = f"lambda {', '.join(names)}: loop({', '.join(map(_unpacked, names, kinds))})"
    entry = eval(source, {"loop": _jitted(loop), "numba": numba, "np": np})
    words = numba.types.CPointer(numba.types.voidptr)
    signature = numba.void(*(_NUMBERS.get(kind, words) for kind in kinds))
    function = numba.cfunc(signature)(entry)

    module = llvm.parse_assembly(function.inspect_llvm())
    for part in module.functions:
        if part.name == function.native_name:
            part.name = machine_code.ENTRY
        elif not part.is_declaration:
            part.linkage = "internal"
    # LLVM can now see that nothing raises, and drop the calls to Numba that would report it.
    passes, target = llvm.create_new_module_pass_manager(), machine_code.target()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
    needed = [part.name for part in module.functions if part.is_declaration]
    return target.emit_object(module), all(name.startswith("llvm.") for name in needed)


@cache
def _announce() -> None:
    log.info("compiling for this processor, which takes some seconds and is not needed again")


def _unpacked(name: str, kind: Kind) -> str:
    if not isinstance(kind, tuple):
        return name
    dtype, dimensions = kind
    shape = f"numba.carray({name}[{_SHAPE}], {dimensions}, np.intp)"
    sides = "".join(f"{shape}[{axis}], " for axis in range(dimensions))
    return f"numba.carray({name}[{_DATA}], ({sides}), np.{str(dtype).replace('bool', 'bool_')})"


@cache
def _jitted(loop: Loop) -> Any:
    """Numba's form of a loop, which calls Numba's forms of other loops."""
    code, scope = loop.function.__code__, loop.function.__globals__
    called = {n: _jitted(scope[n]) for n in code.co_names if isinstance(scope.get(n), Loop)}
    function = FunctionType(code, scope | called)
    return numba.njit(function, **_OPTIONS)
