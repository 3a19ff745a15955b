"""BLAS is held to one thread while any run lasts.

Its threads spin between calls, and would take the cores from ours. How many it has also changes
its rounding.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController


@contextmanager
def serial() -> Iterator[None]:
    """The setting belongs to the whole process, so the last run to end puts it back."""
    keeper = _keeper(os.getpid())
    try:
        keeper.add_runs(1)
        yield
    finally:
        keeper.add_runs(-1)


class _Keeper:
    """Changes the limit from a thread of its own: only the thread that set one may lift it."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas")
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="gpudetect-blas")
        self._limit, self._runs = ExitStack(), 0

    def add_runs(self, runs: int) -> None:
        self._thread.submit(self._change, runs).result()

    def _change(self, runs: int) -> None:
        if self._runs == 0:
            self._limit.enter_context(self._libraries.limit(limits=1))
        self._runs += runs
        if self._runs == 0:
            self._limit.close()


_keepers: dict[int, _Keeper] = {}


def _keeper(process: int) -> _Keeper:
    """One for each process, however many threads ask at once."""
    return _keepers.get(process) or _keepers.setdefault(process, _Keeper())
