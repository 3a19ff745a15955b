"""Threads that let decoding, detection and writing overlap. Each holds only a little work."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from queue import Queue
from threading import Thread
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")
R = TypeVar("R")

PARTING_SECONDS = 1.0
"""How long to wait for a reader to end. One that is stuck on its source is left behind."""

_MOST_THREADS = 8


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """How many images are worth working on at once."""
    return min(max(core_count(), 2), _MOST_THREADS)


def ordered_map(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """``map`` on a few threads. It runs only a little ahead of its reader, to bound memory."""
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
    """The readers' items, with ``at_once`` readers running, each on a thread.

    They come one reader after another or, ``in_step``, an item from each in turn.
    """
    started = map(_Ahead, readers)
    running: deque[_Ahead[T]] = deque()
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


class _Ahead(Generic[T]):
    """A generator that runs on a thread of its own."""

    def __init__(self, items: Generator[T, None, None]) -> None:
        self._queue: Queue[list[T] | BaseException] = Queue(1)
        self._closed = False
        self._thread = Thread(target=self._run, args=(items,), daemon=True)
        self._thread.start()

    def take(self) -> list[T]:
        """A list of the next item, which is empty at the end."""
        if isinstance(item := self._queue.get(), BaseException):
            raise item
        return item

    def close(self) -> None:
        self._closed = True
        if not self._queue.empty():
            self._queue.get()
        self._thread.join(PARTING_SECONDS)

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


class Chores:
    """Work that is handed off and not waited for. With one thread it is done in order.

    A chore's error is raised by a later `add`, or when the block ends.
    """

    def __init__(self, threads: int) -> None:
        self._pool, self._most = ThreadPoolExecutor(threads), threads + 1
        self._pending: deque[Future[Any]] = deque()

    def add(self, work: Callable[..., object], *arguments: object) -> None:
        """Start ``work(*arguments)``, and wait if too much is unfinished."""
        self._pending.append(self._pool.submit(work, *arguments))
        while self._pending and (len(self._pending) > self._most or self._pending[0].done()):
            self._pending.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown(cancel_futures=kind is not None)
        while self._pending and kind is None:
            self._pending.popleft().result()
