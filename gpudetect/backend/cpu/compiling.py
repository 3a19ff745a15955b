"""Loops that Numba compiles on first use, and keeps on disk."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, keep the code on disk, and run it without the interpreter's lock."""
    loop = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder is writable, so every process compiles for itself.
        loop._cache = _QuickCache(function)  # type: ignore[attr-defined]
    return cast("Function", loop)


class _QuickCache(FunctionCache):
    """Numba's cache, but loading does not start the compiler.

    That imports all that Numba can compile, and SciPy, which takes longer than the rest of our
    start-up. Finished code needs only the allocator.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return super().load_overload(sig, _Unrefreshed(target_context))


class _Unrefreshed:
    """A target context whose `refresh` does nothing."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        """Numba refreshes the context itself before it compiles anything."""
