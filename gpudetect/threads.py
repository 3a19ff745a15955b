"""Thread helpers that overlap decoding, detection and writing. All have bounded queues."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from itertools import islice
from math import ceil
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")
R = TypeVar("R")

JOIN_TIMEOUT = 1.0
"""Seconds to wait for a reader's thread to end. One that is stuck on its source is abandoned."""

_MAX_THREADS = 8
_QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]
"""Where cgroup v2 and v1 give the CPU time allowed in each period, and then that period."""


def core_count() -> int:
    """Return the number of cores that this process may use, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, cpu_quota() or cores or 1)


@cache
def cpu_quota(cgroup: Path = Path("/sys/fs/cgroup")) -> int | None:
    """Return the container's quota in cores, rounded up, or None if it has none.

    ``joblib.cpu_count`` reads the same files, but importing joblib would slow every start.
    """
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            return None if quota in ("max", "-1") else ceil(int(quota) / int(period))
    return None


def thread_count() -> int:
    """Return how many images to work on at once: the number of cores, kept from 2 to 8."""
    return min(max(core_count(), 2), _MAX_THREADS)


def ordered_map(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Like ``map``, on a thread pool. To bound memory, it runs only a few items ahead."""
    threads = thread_count()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(
    readers: Iterable[Generator[T, None, None]], at_once: int, *, in_step: bool = False
) -> Generator[T, None, None]:
    """Yield the items of several generators, running up to ``at_once`` of them on threads.

    Each generator's items come before the next one's. With ``in_step`` they are interleaved
    instead, one from each running generator in turn.
    """
    started = map(_Prefetcher, readers)
    running: deque[_Prefetcher[T]] = deque()
    try:
        running.extend(islice(started, at_once))
        while running:
            if item := running[0].take():
                yield item.pop()
                running.rotate(-in_step)
            else:
                running.popleft()
                running.extend(islice(started, 1))
    finally:
        for reader in running:
            reader.close()


class _Prefetcher(Generic[T]):
    """Runs a generator on a thread of its own, ahead of its consumer."""

    def __init__(self, items: Generator[T, None, None]) -> None:
        self._queue: Queue[list[T] | BaseException] = Queue(1)
        self._closed = False
        self._thread = Thread(target=self._run, args=(items,), daemon=True)
        self._thread.start()

    def take(self) -> list[T]:
        """Return the next item in a list, or an empty list at the end."""
        if isinstance(item := self._queue.get(), BaseException):
            raise item
        return item

    def close(self) -> None:
        self._closed = True
        if not self._queue.empty():
            self._queue.get()
        self._thread.join(JOIN_TIMEOUT)

    def _run(self, items: Generator[T, None, None]) -> None:
        try:
            with closing(items):
                for item in items:
                    self._queue.put([item])
                    if self._closed:
                        return
            self._queue.put([])
        except BaseException as error:
            self._queue.put(error)


class BoundedExecutor:
    """A thread pool for work without results, which blocks when too much is unfinished.

    With one thread, the work is done in order. An error is raised by a later `submit`, or when the
    ``with`` block ends.
    """

    def __init__(self, threads: int) -> None:
        self._pool, self._max_pending = ThreadPoolExecutor(threads), threads + 1
        self._pending: deque[Future[Any]] = deque()

    def submit(self, work: Callable[..., object], *arguments: object) -> None:
        """Start ``work(*arguments)``, and wait while there are more tasks than threads plus one."""
        self._pending.append(self._pool.submit(work, *arguments))
        while self._pending and (len(self._pending) > self._max_pending or self._pending[0].done()):
            self._pending.popleft().result()

    def close(self) -> None:
        """Wait for all the work, and raise its first error."""
        self._pool.shutdown()
        while self._pending:
            self._pending.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._pool.shutdown(cancel_futures=True)
