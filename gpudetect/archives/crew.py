"""The workers of a cluster, equipped for one job."""

from __future__ import annotations

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import dask.config
from distributed import Client, KilledWorker
from distributed import Future as Remote

from gpudetect.archives.worker import Kit, Reply, Task
from gpudetect.backend import BackendError

_RECOUNT_SECONDS = 2.0
_PROBES = 3

log = logging.getLogger("gpudetect")


class Crew:
    """Runs the methods of a `Kit` on workers. Threads may share it."""

    def __init__(self, client: Client, kit: str) -> None:
        self._client, self._kit = client, kit
        self._unfinished: set[Remote] = set()
        # Keys of one name make one group, of which the scheduler keeps one record.
        self._group, self._numbers = f"gpudetect-{uuid.uuid4().hex}", count()
        self._slots, self._counted = 1, -_RECOUNT_SECONDS

    def slots(self) -> int:
        """The tasks that can run at once, as workers come and go. At least 1."""
        if time.monotonic() - self._counted >= _RECOUNT_SECONDS:
            self._counted = time.monotonic()
            with _reported():
                self._slots = sum(self._client.nthreads().values()) or self._slots
        return self._slots

    def submit(
        self, method: Callable[[Kit, Any], Any], argument: Any, **where: Any
    ) -> Future[Reply]:
        """Start ``method(kit, argument)`` on some worker."""
        key = self._group, next(self._numbers)
        with _reported():
            remote = self._client.submit(Task(self._kit, method, argument), key=key, **where)
            self._unfinished.add(remote)
            loop: Any = self._client.loop
            return asyncio.run_coroutine_threadsafe(self._fetch(remote), loop.asyncio_loop)

    async def _fetch(self, remote: Remote) -> Reply:
        """A result can be lost on its way. Dask's own executor then may never end its future."""
        try:
            return await remote
        finally:
            self._unfinished.discard(remote)

    def result(self, future: Future[Reply]) -> Any:
        """What a task gave. Raises `KilledWorker` if its worker died, else only `BackendError`."""
        with _reported():
            return future.result().value

    def probe(self, source: str | None) -> None:
        """See `Kit.probe`. Workers that could never work must not get images blamed for it."""
        for _ in range(_PROBES):
            with _reported():
                if not self._client.nthreads():
                    log.warning("Waiting for workers to join the cluster")
                    self._client.wait_for_workers(1)
                places = [
                    {"workers": at, "allow_other_workers": True} for at in self._client.nthreads()
                ]
            passed = []
            for future in [self.submit(Kit.probe, source, **place) for place in places]:
                with suppress(KilledWorker):
                    passed.append(self.result(future))
            for message in sorted(set().union(*passed)):
                log.warning("%s", message)
            if passed:
                return
        raise BackendError("the workers die on a blank image: try `gpudetect demo` where they run")

    def dismiss(self) -> None:
        """Cancel the tasks that are left, and take the kit back."""
        with suppress(Exception):  # The cluster may be gone, and that has been reported.
            self._client.cancel(list(self._unfinished))
            if self._client.status == "running":  # Else Dask would try to connect for 30 s.
                self._client.unregister_worker_plugin(self._kit)


@contextmanager
def equipped(client: Client, kit: Kit, name: str) -> Iterator[Crew]:
    """The client's workers, with the kit. It replaces any that a killed run left under ``name``."""
    crew = Crew(client, name)
    # A task carries the images of a compressed tar, and one of them may be large.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            with _reported():
                client.register_plugin(kit, name=name)
            yield crew
        finally:
            crew.dismiss()


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (KilledWorker, BackendError):
        raise
    except (CancelledError, OSError) as error:
        raise BackendError("the cluster has gone: run again to resume") from error
    except ImportError as error:
        raise BackendError(f"a machine of the cluster lacks a package: {error}") from error
    except Exception as error:
        raise BackendError(f"the cluster failed ({error!r}): run again to resume") from error
