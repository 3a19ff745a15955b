"""Ending a worker that a decoder has hung.

Nothing less stops a decoder's compiled code. It may hold the GIL, so the timer is `faulthandler`'s,
which needs none, and which prints where each thread is before it ends the process.
"""

from __future__ import annotations

import faulthandler
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

_STDERR = 2
_TICKS_PER_LIMIT, _LONGEST_TICK = 10, 1.0

_lock = threading.Lock()
_deadlines: dict[Watchdog, float] = {}
"""A process has one timer, which is set to the earliest of these."""


class Watchdog:
    """While it is open, it ends the process if a `timing` block takes over ``seconds``.

    Setting the timer starts a thread, which is too slow to do for each image. So a thread of the
    watchdog's puts the timer back at each tick, for as long as it runs and no block is overdue.
    With None for ``seconds``, it does nothing.
    """

    def __init__(self, seconds: float | None) -> None:
        self._seconds, self._closed = seconds, threading.Event()
        self._starts: list[float] = []

    def __enter__(self) -> Self:
        if self._seconds is not None:
            self._postpone(self._seconds)
            threading.Thread(target=self._tick, args=(self._seconds,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with _lock:
            self._closed.set()
            if _deadlines.pop(self, None) is not None:
                _set_timer()

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Apply the limit to a block, on any thread."""
        self._starts.append(start := time.monotonic())
        try:
            yield
        finally:
            self._starts.remove(start)

    def _tick(self, seconds: float) -> None:
        while not self._closed.wait(_interval(seconds)):
            self._postpone(seconds)

    def _postpone(self, seconds: float) -> None:
        with _lock:
            if not self._closed.is_set():
                # A block that starts before the next tick is owed its whole time too.
                start = min([*self._starts, time.monotonic() + _interval(seconds)])
                _deadlines[self] = start + seconds
                _set_timer()


def _interval(seconds: float) -> float:
    return min(seconds / _TICKS_PER_LIMIT, _LONGEST_TICK)


def _set_timer() -> None:
    if _deadlines:
        left = min(_deadlines.values()) - time.monotonic()
        faulthandler.dump_traceback_later(max(left, 0.001), file=_STDERR, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()
