"""A number of bytes that threads share, so that more threads do not take more memory."""

from __future__ import annotations

from collections.abc import Callable
from threading import Condition, Lock
from typing import TypeVar

from gpudetect.backend.threads import resting

R = TypeVar("R")


class _DeadlockError(Exception):
    """Every job that holds memory is waiting for more."""


class Budget:
    """Makes each job wait until the memory that it asks for is free.

    A job learns what it needs as it goes, so it may wait while it holds some. If all holders
    come to wait, the last of them lets go of its memory and starts again.
    """

    def __init__(self, size: int) -> None:
        self.size = self._free = size
        self._holders = self._waiting_holders = 0
        self._changed = Condition()
        self._queue = Lock()
        """Held by the next job to start, so that small ones cannot starve a large one."""

    def run(self, job: Callable[[Callable[[int], None]], R]) -> R:
        """Call ``job(reserve)``, perhaps more than once, and return its result.

        Before it allocates, the job calls ``reserve`` with the bytes that it will then have in
        all, from one thread at a time. Whatever exceeds the whole budget is given the whole.
        """
        held = wanted = 0

        def reserve(size: int) -> None:
            nonlocal held, wanted
            wanted = min(max(wanted, size), self.size)
            if wanted > held:
                (self._take_more if held else self._take_first)(wanted - held)
                held = wanted

        while True:
            try:
                return job(reserve)
            except _DeadlockError as error:
                error.__traceback__ = None  # It holds the job's arrays, perhaps in a cycle.
            finally:
                if held:
                    self._give_back(held)
                    held = 0

    def _take_first(self, size: int) -> None:
        with resting(), self._queue, self._changed:
            self._changed.wait_for(lambda: size <= self._free and not self._waiting_holders)
            self._free -= size
            self._holders += 1

    def _take_more(self, size: int) -> None:
        with self._changed:
            while size > self._free:
                if self._waiting_holders + 1 == self._holders:
                    raise _DeadlockError
                self._waiting_holders += 1
                try:
                    with resting():
                        self._changed.wait()
                finally:
                    self._waiting_holders -= 1
            self._free -= size
            self._changed.notify_all()  # New jobs stand back while a holder waits.

    def _give_back(self, size: int) -> None:
        with self._changed:
            self._free += size
            self._holders -= 1
            self._changed.notify_all()
