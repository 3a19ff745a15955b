"""Feeding the backlog to the workers, and their records to the store.

Dask blames a worker's death on all the tasks that it had. Their inputs are tried again, one a
task. One that is blamed again is a suspect, and is tried with nothing else on the cluster. Only if
its worker dies then is it recorded as the cause.
"""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

from distributed import KilledWorker

from gpudetect.archives.backlog import Backlog
from gpudetect.archives.crew import Crew
from gpudetect.archives.items import Done, Item, Kind
from gpudetect.archives.members import Stream
from gpudetect.archives.store import Store
from gpudetect.archives.worker import Kit, Reply

TASK_SECONDS = 2.0
"""Long enough to hide what a task costs Dask, and short enough to repeat."""

_FIRST_SIZE, _LARGEST_SIZE = 4, 512
_TASKS_A_SLOT = 2
_MOST_BYTES_IN_FLIGHT = 2**26
_MOST_SUSPECTS = 64
_KILLED = "its worker died on it: a crash, or not enough memory"

log = logging.getLogger("gpudetect")


class Dispatch:
    """One run's loop. At most two tasks are in flight for each that can run."""

    def __init__(self, crew: Crew, backlog: Backlog, stream: Stream, store: Store) -> None:
        self._crew, self._backlog, self._stream, self._store = crew, backlog, stream, store
        self._flying: dict[Future[Reply], tuple[list[Item], int]] = {}
        """Each task's inputs, and the deaths that they have been blamed for."""
        self._again: deque[Item] = deque()
        self._suspects: list[Item] = []
        self._trying = False
        self._size = _FIRST_SIZE
        self.done = 0

    def run(self, listing: Future[None], progress: Callable[[int, int | None], None]) -> None:
        """Do every input that is listed."""
        while True:
            if listed := listing.done():
                listing.result()
            self._submit(listed)
            progress(self.done, self._backlog.total if listed else None)
            if self._flying:
                for future in wait(self._flying, 0.5 if listed else 0.05, FIRST_COMPLETED).done:
                    self._collect(future)
            elif listed and not self._backlog.waiting and not self._suspects:
                return
            elif not self._backlog.waiting:
                time.sleep(0.01)
            self._store.flush_if_due()

    def _submit(self, listed: bool) -> None:
        # Suspects wait for the end, when emptying the cluster for them costs least.
        at_end = listed and not self._backlog.waiting and not self._again
        self._trying |= at_end or len(self._suspects) >= _MOST_SUSPECTS
        self._trying &= bool(self._suspects) or any(b == 2 for _, b in self._flying.values())
        if self._trying:
            if not self._flying:
                self._launch([self._suspects.pop()], blamed=2)
            return
        window = _TASKS_A_SLOT * self._crew.slots()
        for _ in range(window - len(self._flying)):
            if self._again:
                self._launch([self._again.popleft()], blamed=1)
                continue
            # Tasks shrink towards the end, so that the workers finish together.
            size = max(1, min(self._size, self._backlog.waiting // window))
            taken = self._backlog.take(size, _MOST_BYTES_IN_FLIGHT // window)
            self._launch([self._loaded(item) for item in taken], blamed=0)

    def _loaded(self, item: Item) -> Item:
        return self._stream.load(item) if item.kind == Kind.STREAM and not item.error else item

    def _launch(self, items: list[Item], blamed: int) -> None:
        for item in items:
            if item.error:
                self._record(Done.failure(item.name, item.error))
        if items := [item for item in items if not item.error]:
            self._flying[self._crew.submit(Kit.search, items)] = items, blamed

    def _collect(self, future: Future[Reply]) -> None:
        items, blamed = self._flying.pop(future)
        try:
            inputs, seconds = self._crew.result(future)
        except KilledWorker:
            if blamed == 2:
                self._record(Done.failure(items[0].name, _KILLED))
            else:
                (self._suspects if blamed else self._again).extend(items)
            return
        for done in inputs:
            self._record(done)
        if not blamed:
            fitting = int(TASK_SECONDS * len(items) / max(seconds, 1e-6))
            self._size = max(1, min(fitting, 4 * self._size, _LARGEST_SIZE))

    def _record(self, done: Done) -> None:
        if done.error:
            log.warning("%s: %s", done.name, done.error)
        self._store.add(done)
        self.done += 1
