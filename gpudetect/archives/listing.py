"""Filling the backlog, on a thread of its own. Workers list the archives, several at once."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from distributed import KilledWorker

from gpudetect.archives.backlog import Backlog
from gpudetect.archives.crew import Crew
from gpudetect.archives.items import Item, Kind
from gpudetect.archives.members import Stream
from gpudetect.archives.storage import Storage
from gpudetect.archives.worker import Kit, Reply

_ATTEMPTS = 8


def start_listing(
    items: Iterable[Item], backlog: Backlog, crew: Crew, storage: Storage
) -> Future[None]:
    """The end of the listing. Closing the backlog stops it, and nothing need wait for that."""
    ended: Future[None] = Future()

    def fill() -> None:
        try:
            for item in _opened(items, crew, storage):
                backlog.add(item)
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=fill, name="gpudetect-listing", daemon=True).start()
    return ended


def _opened(items: Iterable[Item], crew: Crew, storage: Storage) -> Iterator[Item]:
    """The items, with each archive's images in its place."""
    asked: deque[tuple[Item, int, Future[Reply]]] = deque()

    def ask(archive: Item, attempt: int = 1) -> None:
        asked.append((archive, attempt, crew.submit(Kit.page, archive)))

    def collect() -> Iterator[Item]:
        archive, attempt, future = asked.popleft()
        try:
            found, rest = crew.result(future)
        except KilledWorker:
            # Most likely by an image in another task.
            if attempt < _ATTEMPTS:
                ask(archive, attempt + 1)
            else:
                yield archive.failing("its worker died each time that it was listed")
            return
        if rest and rest.kind == Kind.STREAM:
            found = Stream(storage).members(rest)
        elif rest:
            ask(rest)
        yield from found

    for item in items:
        if item.kind == Kind.ARCHIVE and not item.error:
            ask(item)
        else:
            yield item
        while asked and (len(asked) > crew.slots() or asked[0][2].done()):
            yield from collect()
    while asked:
        yield from collect()
