"""Compilation of Python loops by Numba, with the machine code kept in Numba's own cache.

Numba widens the results of operators to 64 bits, which leaves room for few in a vector register.
So hot loops over pixels take their numbers from narrow arrays, and call ufuncs such as
``np.add``, which keep their arguments' types.
"""

from __future__ import annotations

import gc
import logging
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])

_BLAS = "scipy.linalg.cython_blas"

log = logging.getLogger("gpudetect")


def compiled(function: _Function) -> _Function:
    """Compile a loop that Python calls. It runs without the GIL, and is cached on disk."""
    # Numba checks only a function's own file for changes, not those of the functions that it
    # calls. It names cache entries after the function, so the name carries a checksum of them all.
    function.__qualname__ += f"_{_source_checksum():08x}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast("_Function", numba.njit(function, cache=True, **options))
    except RuntimeError:  # Numba found no folder that it may write to.
        return cast("_Function", numba.njit(function, **options))


def jitable(function: _Function) -> _Function:
    """Let compiled loops call a function. Called from Python, it stays plain Python."""
    return register_jitable(error_model="numpy")(function)


@cache
def _source_checksum() -> int:
    package = Path(__file__).parents[1]
    files = sorted(
        path for part in ("backend", "pipeline") for path in package.glob(f"{part}/**/*.py")
    )
    return zlib.crc32(b"".join(path.read_bytes() for path in files))


def load_without_blas() -> None:
    """Have Numba get ready now, without SciPy's BLAS. Call it before the process has threads.

    At first use Numba imports ``scipy.linalg`` only to learn whether it could, which takes a fifth
    of a command's start-up. No loop of ours needs it, and it can still be imported afterwards.
    """
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]  # This makes its import fail.
        try:
            _first_use()
        finally:
            del sys.modules[_BLAS]


@compiled
def _first_use() -> None:
    pass


class _WhileCompiling(event.Listener):
    """Tells the user, once, why a first run is slow, and holds off the garbage collector.

    The compiler makes millions of objects, and searching them would take a seventh of its time.
    Numba compiles on one thread at a time, but one function's compilation may start another's.
    """

    told, depth, was_collecting = False, 0, False

    def on_start(self, event: Any) -> None:
        if self.depth:
            self.depth += 1
        elif str(event.data["dispatcher"].__module__).startswith("gpudetect."):
            self.depth, self.was_collecting = 1, gc.isenabled()
            gc.disable()
            if not self.told:
                self.told = True
                log.info("compiling for this processor, which takes some seconds and is done once")

    def on_end(self, event: Any) -> None:
        if self.depth == 1 and self.was_collecting:
            gc.enable()
        self.depth = max(self.depth - 1, 0)


event.register("numba:compile", _WhileCompiling())
