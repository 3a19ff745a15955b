"""Running one job's tasks on the workers of a Dask cluster."""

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
from distributed import Future as DaskFuture

from gpudetect.archives.worker import DetectorPlugin, Reply, Task
from gpudetect.backend import BackendError

_RECOUNT_SECONDS = 2.0
_PROBE_ATTEMPTS = 3

log = logging.getLogger("gpudetect")


class WorkerPool:
    """Calls the methods of a `DetectorPlugin` on a cluster's workers. It is thread-safe."""

    def __init__(self, client: Client, plugin_name: str) -> None:
        self._client, self._plugin_name = client, plugin_name
        self._unfinished: set[DaskFuture] = set()
        # Keys of one name make one group, of which the scheduler keeps one record.
        self._group, self._numbers = f"gpudetect-{uuid.uuid4().hex}", count()
        self._slots, self._counted = 1, -_RECOUNT_SECONDS

    def slots(self) -> int:
        """Return how many tasks can run at once, at least 1. It changes as workers come and go."""
        if time.monotonic() - self._counted >= _RECOUNT_SECONDS:
            self._counted = time.monotonic()
            with _as_backend_error():
                self._slots = sum(self._client.nthreads().values()) or self._slots
        return self._slots

    def submit(
        self, method: Callable[[DetectorPlugin, Any], Any], argument: Any, **where: Any
    ) -> Future[Reply]:
        """Start ``method(plugin, argument)`` on a worker. ``where`` goes to `Client.submit`."""
        key = self._group, next(self._numbers)
        with _as_backend_error():
            remote = self._client.submit(
                Task(self._plugin_name, method, argument), key=key, **where
            )
            self._unfinished.add(remote)
            loop: Any = self._client.loop
            return asyncio.run_coroutine_threadsafe(self._fetch(remote), loop.asyncio_loop)

    async def _fetch(self, remote: DaskFuture) -> Reply:
        """Await a task. Dask's own executor can hang if the result is lost on its way here."""
        try:
            return await remote
        finally:
            self._unfinished.discard(remote)

    def result(self, future: Future[Reply]) -> Any:
        """Wait for a task and return its value.

        Raises `KilledWorker` if its worker died, and `BackendError` for any other failure.
        """
        with _as_backend_error():
            return future.result().value

    def probe(self, source: str | None) -> None:
        """Run `DetectorPlugin.probe` on every worker, and raise `BackendError` if that fails.

        Without this check, a broken installation would be recorded as an error of every image.
        """
        for _ in range(_PROBE_ATTEMPTS):
            with _as_backend_error():
                if not self._client.nthreads():
                    log.warning("Waiting for workers to join the cluster")
                    self._client.wait_for_workers(1)
                places = [
                    {"workers": at, "allow_other_workers": True} for at in self._client.nthreads()
                ]
            passed = []
            for future in [self.submit(DetectorPlugin.probe, source, **place) for place in places]:
                with suppress(KilledWorker):
                    passed.append(self.result(future))
            for message in sorted(set().union(*passed)):
                log.warning("%s", message)
            if passed:
                return
        raise BackendError("the workers die on a blank image: try `gpudetect demo` where they run")

    def close(self) -> None:
        """Cancel the unfinished tasks, and remove the plugin from the workers."""
        with suppress(Exception):  # The cluster may be gone, and that has been reported.
            self._client.cancel(list(self._unfinished))
            if self._client.status == "running":  # Else Dask would try to connect for 30 s.
                self._client.unregister_worker_plugin(self._plugin_name)


@contextmanager
def open_pool(client: Client, plugin: DetectorPlugin, name: str) -> Iterator[WorkerPool]:
    """Install the plugin on the client's workers, and yield a pool of them.

    It replaces any plugin that a killed run left under the same ``name``.
    """
    pool = WorkerPool(client, name)
    # A task carries the images of a compressed tar, and one of them may be large.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            with _as_backend_error():
                client.register_plugin(plugin, name=name)
            yield pool
        finally:
            pool.close()


@contextmanager
def _as_backend_error() -> Iterator[None]:
    """Turn Dask's errors into `BackendError`, except for `KilledWorker`."""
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
