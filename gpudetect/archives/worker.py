"""The code that runs on Dask workers: the plugin that holds the detector, and the tasks."""

from __future__ import annotations

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from distributed import Worker, WorkerPlugin, get_worker

from gpudetect.archives.items import Done, Item, Kind
from gpudetect.archives.locations import source_name
from gpudetect.archives.members import ArchiveReader, MemberListing
from gpudetect.archives.search import Search
from gpudetect.archives.storage import Storage, describe_error
from gpudetect.archives.watchdog import Watchdog
from gpudetect.backend import BackendError
from gpudetect.backend.threads import alone
from gpudetect.io.limit import pillow_limit

if TYPE_CHECKING:
    from gpudetect.detections import Level
    from gpudetect.detector import Detector
    from gpudetect.io.roi import Roi

_IMPORT_ID = uuid.uuid4()
"""With the process id, it tells a process from any other, on any machine."""

_lock = threading.Lock()
_opencv_threads: list[int] = []
"""OpenCV's number of threads as each open `_one_opencv_thread` block found it."""


@contextmanager
def _one_opencv_thread() -> Iterator[None]:
    """Keep OpenCV to one thread. Jobs may end in any order, and the last restores the setting."""
    import cv2

    with _lock:
        _opencv_threads.append(cv2.getNumThreads())
        cv2.setNumThreads(1)
    try:
        yield
    finally:
        with _lock:
            cv2.setNumThreads(_opencv_threads.pop())


class TaskResult(NamedTuple):
    """The result of a detection task: each input's records, and how long the task took."""

    inputs: list[Done]
    seconds: float


class DetectorPlugin(WorkerPlugin):
    """A job's detector and settings. The scheduler sends a copy to every worker that joins.

    A worker ends itself if a page takes over ``timeout`` seconds to decode, unless it is a
    thread of the process that made the plugin.
    """

    def __init__(
        self,
        detector: Detector,
        level: Level,
        roi: Roi | None,
        storage: Storage,
        timeout: float | None = None,
        dpi: float | None = None,
    ) -> None:
        self._detector, self._level, self._roi, self._storage = detector, level, roi, storage
        self._timeout, self._dpi, self._proven = timeout, dpi, False
        self._driver = _IMPORT_ID, os.getpid()

    def setup(self, worker: Worker) -> None:
        """Raise Pillow's size limit, and keep OpenCV to one thread: each task has one core."""
        self._archives = ArchiveReader(self._storage)
        self._restore = ExitStack()
        self._restore.enter_context(pillow_limit())
        self._restore.enter_context(_one_opencv_thread())

    def teardown(self, worker: Worker) -> None:
        """Restore the settings that `setup` changed."""
        self._restore.close()

    def probe(self, source: str | None) -> list[str]:
        """Raise an error unless this worker can run the detector and reach ``source``.

        Returns the messages that opening the backend logged, such as why a GPU is not used.
        """
        log, handler = logging.getLogger("gpudetect"), BufferingHandler(capacity=100)
        log.addHandler(handler)
        try:
            self._check_health()
        finally:
            log.removeHandler(handler)
        if source is not None:
            self._check_reachable(source)
        return [record.getMessage() for record in handler.buffer]

    def _check_reachable(self, source: str) -> None:
        try:
            self._storage.is_folder(source)
        except Exception as error:
            reason = describe_error(error, source)
            raise BackendError(
                f"a worker cannot reach {source_name(source, None)} ({reason}): "
                "every worker needs the source at the same path, or the credentials for its URL"
            ) from None

    def list_members(self, archive: Item) -> MemberListing:
        """List one page of an archive: see `ArchiveReader.list_members`."""
        return self._archives.list_members(archive)

    def search(self, items: Sequence[Item]) -> TaskResult:
        """The records of these inputs."""
        if not self._proven:
            self._check_health()
        start, in_driver = time.perf_counter(), self._driver == (_IMPORT_ID, os.getpid())
        with (
            alone(),
            Watchdog(None if in_driver else self._timeout) as watchdog,
            self._detector.batcher(level=self._level, roi=self._roi) as batcher,
        ):
            search = Search(self._fetch, batcher, self._check_health, watchdog.timing, self._dpi)
            inputs = search(items)
        return TaskResult(inputs, time.perf_counter() - start)

    def _fetch(self, item: Item) -> bytes | Path:
        if item.data is not None:
            return item.data
        return (
            self._storage.fetch(item.path) if item.kind == Kind.FILE else self._archives.read(item)
        )

    def _check_health(self) -> None:
        try:
            with alone():
                self._detector(np.zeros((32, 32, 3), np.uint8))
        except Exception:
            if self._proven:
                # A CUDA fault spoils its process for good, and every later image would be blamed.
                os._exit(1)
            raise
        self._proven = True


@dataclass(frozen=True, repr=False)
class Task:
    """A call of a `DetectorPlugin` method, wrapped so that Dask neither inspects nor logs it."""

    plugin_name: str
    method: Callable[[DetectorPlugin, Any], Any]
    argument: Any

    def __call__(self) -> Reply:
        """Call the method on this worker's copy of the plugin."""
        plugin = get_worker().plugins[self.plugin_name]
        assert isinstance(plugin, DetectorPlugin)
        return Reply(self.method(plugin, self.argument))


@dataclass(frozen=True, repr=False)
class Reply:
    """A task's result, wrapped so that Dask pickles it whole instead of trying msgpack on it."""

    value: Any
