"""The threads that share out compiled loops."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpudetect.threads import core_count

_ROWS_A_BLOCK = 256
_ITEMS_A_BLOCK = 100_000
_alone = ContextVar("alone", default=False)


def workers() -> int:
    """The cores that this process may use, or ``NUMBA_NUM_THREADS`` where that is set."""
    return 1 if _alone.get() else _allowed()


@cache
def _allowed() -> int:
    asked = os.environ.get("NUMBA_NUM_THREADS", "").strip()
    return (asked.isdecimal() and int(asked)) or core_count()


@contextmanager
def alone() -> Iterator[None]:
    """This thread shares out no work, as the other cores have work of their own."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(workers(), thread_name_prefix="gpudetect")


def even_cuts(items: int, grain: int) -> list[int]:
    """Bounds that give each worker an equal share, of at least ``grain`` items."""
    parts = max(1, min(workers(), items // max(grain, 1)))
    return [items * part // parts for part in range(parts + 1)]


def weighted_cuts(weights: np.ndarray, grain: int) -> list[int]:
    """Bounds that give each worker an equal share, of at least ``grain`` total weight."""
    total = np.cumsum(weights)
    inner = np.searchsorted(total, even_cuts(int(weights.sum()), grain)[1:-1])
    return sorted({0, *inner.tolist(), len(weights)})


class Scratch(NamedTuple):
    """Stands, among the arguments of `spread`, for an uninitialised array of each part's own."""

    shape: int | tuple[int, ...]
    dtype: type


def spread(loop: Callable[..., object], cuts: Sequence[int], *arguments: object) -> None:
    """Run ``loop(start, stop, *arguments)`` between the cuts, the last part on this thread."""
    parts = [
        (*part, *(np.empty(*given) if type(given) is Scratch else given for given in arguments))
        for part in pairwise(cuts)
    ]
    pending = [_pool(os.getpid()).submit(loop, *part) for part in parts[:-1]]
    for part in parts[-1:]:
        loop(*part)
    for future in pending:
        future.result()


def by_rows(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """See `Primitives.by_rows`. The blocks do not depend on the cores, so neither does rounding."""
    rows = len(arrays[0])
    width = sum(array.size for array in arrays) // max(rows, 1)
    count = -(-rows // max(_ROWS_A_BLOCK, _ITEMS_A_BLOCK // max(width, 1)))
    if count <= 1:
        return function(*arrays)
    count += count % 2
    blocks: list[np.ndarray] = [arrays[0]] * count

    def loop(start: int, stop: int) -> None:
        for block in range(start, stop):
            own = slice(rows * block // count, rows * (block + 1) // count)
            blocks[block] = function(*(array[own] for array in arrays))

    spread(loop, even_cuts(count, 1))
    return np.concatenate(blocks)
