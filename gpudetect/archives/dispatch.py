"""The driver's main loop: it sends inputs to the workers, and their records to the store.

When a worker dies, Dask fails all the tasks that it had. Their inputs are retried, each in a task
of its own. An input whose worker dies again becomes a suspect, and is retried with nothing else on
the cluster. Only if its worker dies a third time does it get an error record. A decoder that
hangs is treated alike, since its worker ends itself when the timeout has passed.
"""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from distributed import KilledWorker

from gpudetect.archives.backlog import Backlog
from gpudetect.archives.faults import Cause, FatalStorageError, service_of
from gpudetect.archives.items import Done, Item, Kind
from gpudetect.archives.members import SequentialTarReader
from gpudetect.archives.pool import WorkerPool
from gpudetect.archives.store import Store
from gpudetect.archives.worker import DetectorPlugin, Reply

TASK_SECONDS = 2.0
"""The target duration of a task: long enough to hide Dask's overhead, short enough to repeat."""

_FIRST_TASK_SIZE, _MAX_TASK_SIZE = 4, 512
_TASKS_PER_SLOT = 2
_MAX_BYTES_IN_FLIGHT = 2**26
_MAX_SUSPECTS = 64
_MAX_OUTAGE_INPUTS = 100
_KILLED = "its worker died on it: a crash, or not enough memory"

log = logging.getLogger("gpudetect")


class _Attempt(NamedTuple):
    """A running task."""

    items: list[Item]
    deaths: int
    """How many workers have died on these inputs."""
    started: float


class Dispatcher:
    """Runs the backlog to its end, with at most two tasks in flight for each worker thread."""

    def __init__(
        self,
        pool: WorkerPool,
        backlog: Backlog,
        tars: SequentialTarReader,
        store: Store,
        timeout: float,
    ) -> None:
        self._pool, self._backlog, self._tars, self._store = pool, backlog, tars, store
        self._timeout = timeout
        self._in_flight: dict[Future[Reply], _Attempt] = {}
        self._outage = "", 0
        """The service that is down, and how many inputs in a row have failed for that."""
        self._retries: deque[Item] = deque()
        self._suspects: list[Item] = []
        self._isolating = False
        self._task_size = _FIRST_TASK_SIZE
        self.done = 0

    def run(self, listing: Future[None], progress: Callable[[int, int | None], None]) -> None:
        """Process inputs until ``listing`` has finished and the backlog is empty."""
        while True:
            if listed := listing.done():
                listing.result()
            self._submit(listed)
            progress(self.done, self._backlog.total if listed else None)
            if self._in_flight:
                for future in wait(self._in_flight, 0.5 if listed else 0.05, FIRST_COMPLETED).done:
                    self._collect(future)
            elif listed and not self._backlog.waiting and not self._suspects:
                return
            elif not self._backlog.waiting:
                time.sleep(0.01)
            self._store.flush_if_due()

    def _submit(self, listed: bool) -> None:
        # Suspects wait for the end, when emptying the cluster for them costs least.
        at_end = listed and not self._backlog.waiting and not self._retries
        self._isolating |= at_end or len(self._suspects) >= _MAX_SUSPECTS
        on_trial = any(attempt.deaths == 2 for attempt in self._in_flight.values())
        self._isolating &= bool(self._suspects) or on_trial
        if self._isolating:
            if not self._in_flight:
                self._launch([self._suspects.pop()], deaths=2)
            return
        window = _TASKS_PER_SLOT * self._pool.slots()
        for _ in range(window - len(self._in_flight)):
            if self._retries:
                self._launch([self._retries.popleft()], deaths=1)
                continue
            # Tasks shrink towards the end, so that the workers finish together.
            size = max(1, min(self._task_size, self._backlog.waiting // window))
            taken = self._backlog.take(size, _MAX_BYTES_IN_FLIGHT // window)
            self._launch([self._with_data(item) for item in taken], deaths=0)

    def _with_data(self, item: Item) -> Item:
        """Attach the bytes of a tar's member that a worker cannot seek to."""
        return self._tars.load(item) if item.kind == Kind.STREAM and not item.error else item

    def _launch(self, items: list[Item], deaths: int) -> None:
        for item in items:
            if item.error:
                self._record(Done.failure(item.name, item.error, item.cause))
        if items := [item for item in items if not item.error]:
            attempt = _Attempt(items, deaths, time.monotonic())
            self._in_flight[self._pool.submit(DetectorPlugin.search, items)] = attempt

    def _collect(self, future: Future[Reply]) -> None:
        items, deaths, started = self._in_flight.pop(future)
        try:
            inputs, seconds = self._pool.result(future)
        except KilledWorker:
            if deaths == 2:
                self._record(Done.failure(items[0].name, self._explain_death(started)))
            else:
                (self._suspects if deaths else self._retries).extend(items)
            return
        for done in inputs:
            self._record(done)
        if not deaths:
            fitting = int(TASK_SECONDS * len(items) / max(seconds, 1e-6))
            self._task_size = max(1, min(fitting, 4 * self._task_size, _MAX_TASK_SIZE))

    def _explain_death(self, started: float) -> str:
        if time.monotonic() - started >= self._timeout:
            return f"timed out: not decoded in {self._timeout:g} seconds"
        return _KILLED

    def _record(self, done: Done) -> None:
        if done.error:
            log.warning("%s: %s", done.name, done.error)
        self._store.add(done)
        self.done += 1
        self._stop_in_outage(done)

    def _stop_in_outage(self, done: Done) -> None:
        """Raise `FatalStorageError` if nothing comes back but the failures of one service."""
        if done.cause != Cause.OUTAGE:
            self._outage = "", 0
            return
        service = service_of(done.name)
        count = self._outage[1] + 1 if service == self._outage[0] else 1
        self._outage = service, count
        if count >= _MAX_OUTAGE_INPUTS:
            raise FatalStorageError(
                f"{service} is down or overloaded ({done.error}): run again to resume"
            )
