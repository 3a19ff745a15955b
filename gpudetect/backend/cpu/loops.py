"""Loops that Numba compiles on first use, and that later processes run without importing it.

Numba's import and its own cache take as long as all the rest of a small detection. So each loop
becomes a C function that needs nothing of Numba's, and llvmlite links its stored machine code.
That sets the rules for a loop: it allocates nothing, cannot raise, and is given numbers and
C-contiguous arrays. One that Python calls returns nothing.

Numba widens the results of operators to 64 bits, which leaves room for few in a vector. So hot
loops take their numbers from narrow arrays, and call ufuncs, which keep their arguments' types.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from threading import Lock
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from gpudetect.backend.cpu import machine_code

_P = ParamSpec("_P")
_R = TypeVar("_R")
Kind = tuple[np.dtype, int] | type[int] | type[float]
"""An array's dtype and dimensions, or a number's type."""

_PASSED: dict[Kind, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
_linking = Lock()


def compiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a loop. It runs without the interpreter's lock, and other loops may call it."""
    return cast("Callable[_P, _R]", Loop(function))


class Loop:
    """A function, and its machine code for each set of kinds that it has been given."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.forms: dict[tuple[Kind, ...], Callable[..., None]] = {}

    def __call__(self, *arguments: Any) -> None:
        """Run the form that takes these arguments."""
        kinds = tuple(map(_kind, arguments))
        (self.forms.get(kinds) or self._form(kinds))(*arguments)

    def _form(self, kinds: tuple[Kind, ...]) -> Callable[..., None]:
        with _linking:
            if kinds not in self.forms:
                name = f"{self.function.__module__}.{self.function.__name__} {kinds}"
                code = machine_code.stored(name)
                if code is None:
                    from gpudetect.backend.cpu.compiling import compile_loop

                    code, stands_alone = compile_loop(self, kinds)
                    if stands_alone:
                        machine_code.store(name, code)
                passed = (_PASSED.get(kind, ctypes.py_object) for kind in kinds)
                self.forms[kinds] = ctypes.CFUNCTYPE(None, *passed)(machine_code.linked(code))
        return self.forms[kinds]


def _kind(argument: Any) -> Kind:
    if isinstance(argument, np.ndarray):
        if not argument.flags.c_contiguous:
            raise TypeError("a compiled loop takes only C-contiguous arrays")
        return argument.dtype, argument.ndim
    return float if isinstance(argument, float) else int
