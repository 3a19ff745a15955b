"""Filling the backlog from a background thread. Workers list the archives, several at once."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future

from distributed import KilledWorker

from gpudetect.archives.backlog import Backlog
from gpudetect.archives.items import Item, Kind
from gpudetect.archives.members import SequentialTarReader
from gpudetect.archives.pool import WorkerPool
from gpudetect.archives.storage import Storage
from gpudetect.archives.worker import DetectorPlugin, Reply

_ATTEMPTS = 8


def start_listing(
    items: Iterable[Item],
    backlog: Backlog,
    pool: WorkerPool,
    storage: Storage,
    on_listed: Callable[[str], None],
) -> Future[None]:
    """Start adding ``items`` to the backlog, and return a future that ends when all are added.

    ``on_listed`` is given the name of each folder and archive that is listed without an error.
    Closing the backlog stops the thread, and the caller need not wait for it.
    """
    ended: Future[None] = Future()

    def fill() -> None:
        try:
            for item in _expand_archives(items, pool, storage):
                if item.kind == Kind.LISTED:
                    on_listed(item.name)
                else:
                    backlog.add(item)
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=fill, name="gpudetect-listing", daemon=True).start()
    return ended


def _expand_archives(items: Iterable[Item], pool: WorkerPool, storage: Storage) -> Iterator[Item]:
    """Yield the items, with each tar or zip replaced by the images in it."""
    requests: deque[tuple[Item, int, Future[Reply]]] = deque()

    def request(archive: Item, attempt: int = 1) -> None:
        requests.append((archive, attempt, pool.submit(DetectorPlugin.list_members, archive)))

    def collect() -> Iterator[Item]:
        archive, attempt, future = requests.popleft()
        try:
            found, rest = pool.result(future)
        except KilledWorker:
            # An image in another task most likely killed the worker.
            if attempt < _ATTEMPTS:
                request(archive, attempt + 1)
            else:
                yield archive.failing("its worker died each time that it was listed")
            return
        is_last_page = not rest or rest.kind == Kind.STREAM
        if not is_last_page:
            request(rest)
        elif rest:
            found = SequentialTarReader(storage).members(rest)
        item = None
        for item in found:
            yield item
        if is_last_page and not (item and item.name == archive.name):
            yield archive._replace(kind=Kind.LISTED)

    for item in items:
        if item.kind == Kind.ARCHIVE and not item.error:
            request(item)
        else:
            yield item
        while requests and (len(requests) > pool.slots() or requests[0][2].done()):
            yield from collect()
    while requests:
        yield from collect()
