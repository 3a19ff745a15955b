"""The threads that share out compiled loops: the CPU backend's, and the host's logic."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from gpudetect.threads import core_count

T = TypeVar("T")
R = TypeVar("R")

_runs: defaultdict[int, list[None]] = defaultdict(list)
"""By process, an item for each thread that is `occupied`."""
_rests: defaultdict[int, list[None]] = defaultdict(list)
"""And one for each of those that is `resting`."""
_alone = ContextVar("alone", default=False)


def workers() -> int:
    """The cores that this process may use, or ``NUMBA_NUM_THREADS`` where that is set."""
    return 1 if _alone.get() else _allowed()


def idle_workers() -> int:
    """This thread, and the cores that no other `occupied` thread is using."""
    process = os.getpid()
    return max(workers() - max(len(_runs[process]) - len(_rests[process]) - 1, 0), 1)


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


def occupied() -> AbstractContextManager[None]:
    """Count this thread as using a core, so that `share` leaves that core alone."""
    return _counted_in(_runs[os.getpid()])


def resting() -> AbstractContextManager[None]:
    """This `occupied` thread is waiting, so `share` may use its core."""
    return _counted_in(_rests[os.getpid()])


@contextmanager
def _counted_in(threads: list[None]) -> Iterator[None]:
    threads.append(None)
    try:
        yield
    finally:
        threads.pop()


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(_allowed() - 1, thread_name_prefix="gpudetect")


def even_cuts(items: int, grain: int) -> list[int]:
    """Bounds that give the workers equal shares, of at least ``grain`` items."""
    threads, most = workers(), items // max(grain, 1)
    # Equal shares take unequal times, so where there is much to do, each worker has two.
    parts = 2 * threads if 1 < threads <= most // 8 else max(1, min(threads, most))
    return [items * part // parts for part in range(parts + 1)]


def weighted_cuts(weights: np.ndarray, grain: int) -> list[int]:
    """Bounds that give the workers equal shares, of at least ``grain`` total weight."""
    total = np.cumsum(weights)
    inner = np.searchsorted(total, even_cuts(int(weights.sum()), grain)[1:-1])
    return sorted({0, *inner.tolist(), len(weights)})


def share(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """``map``, on this thread and on the cores that are idle. ``work`` may share out its own."""
    spare = min(idle_workers(), len(items)) - 1
    if spare < 1:
        return [work(item) for item in items]
    results: dict[int, R] = {}
    tasks = deque(enumerate(partial(work, item) for item in items))

    def take() -> None:
        while task := _next(tasks):
            results[task[0]] = task[1]()

    helpers = [_pool(os.getpid()).submit(take) for _ in range(spare)]
    try:
        take()
    finally:
        tasks.clear()
        begun = [helper for helper in helpers if not helper.cancel()]
        wait(begun)
    for helper in begun:
        helper.result()
    # A cancelled helper stays in the queue of a busy pool, so it is left nothing to hold.
    return [results.pop(index) for index in range(len(items))]


def _next(tasks: deque[T]) -> T | None:
    try:
        return tasks.popleft()
    except IndexError:
        return None


def spread(loop: Callable[..., object], cuts: Sequence[int], *arguments: object) -> None:
    """Run ``loop(start, stop, *arguments)`` between each two cuts, on the idle cores."""
    if len(cuts) == 2:
        loop(*cuts, *arguments)
    else:
        share(lambda part: loop(*part, *arguments), list(pairwise(cuts)))


def blocks_of(sizes: np.ndarray, limit: int, parts: int = 1) -> list[slice]:
    """Consecutive blocks of items, whose ``sizes`` sum to about ``limit`` or less in each.

    Their number is a multiple of ``parts``, if there are items enough.
    """
    total = int(sizes.sum())
    count = -(-total // (limit * parts)) * parts
    if count <= 1:
        return [slice(0, len(sizes))]
    inner = np.searchsorted(np.cumsum(sizes), np.arange(1, count) * (total / count), "right")
    return [slice(*ends) for ends in pairwise(sorted({0, *inner.tolist(), len(sizes)}))]
