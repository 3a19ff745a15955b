"""Compilation of Python loops by Numba, with the machine code kept in Numba's own cache.

Numba widens the results of operators to 64 bits, which leaves room for few in a vector register.
So hot loops over pixels take their numbers from narrow arrays, and call ufuncs such as
``np.add``, which keep their arguments' types.
"""

from __future__ import annotations

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])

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


class _FirstRunNotice(event.Listener):
    """Tells the user, once, why a first run is slow."""

    told = False

    def on_start(self, event: Any) -> None:
        if not self.told and str(event.data["dispatcher"].__module__).startswith("gpudetect."):
            self.told = True
            log.info("compiling for this processor, which takes some seconds and is done once")

    def on_end(self, event: Any) -> None:
        """Nothing is said when compilation ends."""


event.register("numba:compile", _FirstRunNotice())
