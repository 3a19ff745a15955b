"""The inputs that this run has listed, kept on disk so that listing can run far ahead."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpudetect.archives.index import CACHE, from_blob, to_blob
from gpudetect.archives.items import Item, Kind
from gpudetect.io.errors import OutputError

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE listed (name UNIQUE, offset, path, kind, size, error);
BEGIN;
"""


class Backlog:
    """A queue that takes each input once, and none that ``is_done``. Threads may share it.

    It is a temporary database, which has no name on disk and ends with the process. So the URLs
    in it may have their credentials.
    """

    def __init__(self, is_done: Callable[[str], bool]) -> None:
        self._is_done, self._lock, self._last = is_done, threading.Lock(), 0
        self._db = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._db.executescript(CACHE + _SCHEMA)
        self.listed = 0
        """All the inputs so far, done or not."""
        self.total = 0
        """Those of them that this run has to do."""
        self.waiting = 0
        """Those of them that have not been taken."""

    def add(self, item: Item) -> None:
        """Queue an input. A second member of one name in an archive is named with its offset."""
        name = to_blob(item.name)
        with self._using():
            twin = self._db.execute("SELECT offset FROM listed WHERE name = ?", (name,)).fetchone()
            if twin is None:
                # A row without a path only reserves its name.
                path = None if self._is_done(item.name) else to_blob(item.path)
                row = name, item.offset, path, int(item.kind), item.size, to_blob(item.error or "")
                self._db.execute("INSERT INTO listed VALUES (?, ?, ?, ?, ?, ?)", row)
                self.listed += 1
                self.total += path is not None
                self.waiting += path is not None
        if twin and twin[0] != item.offset and item.kind not in (Kind.FILE, Kind.ARCHIVE):
            self.add(item._replace(name=f"{item.name}#{item.offset}"))

    def take(self, count: int, most_bytes: int) -> list[Item]:
        """The next inputs. Those from compressed tars hold little more than ``most_bytes``."""
        items = []
        with self._using():
            rows = self._db.execute(
                "SELECT rowid, * FROM listed WHERE rowid > ? AND path NOTNULL ORDER BY 1 LIMIT ?",
                (self._last, min(count, self.waiting)),
            ).fetchall()
            for number, name, offset, path, kind, size, error in rows:
                place = from_blob(name), from_blob(path), Kind(kind), offset, size
                items.append(Item(*place, from_blob(error) or None))
                self._last = number
                most_bytes -= size if kind == Kind.STREAM else 0
                if most_bytes <= 0:
                    break
            self.waiting -= len(items)
        return items

    def close(self) -> None:
        """Drop the queue. Any later use raises an error."""
        with self._lock:
            self._db.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                raise OutputError(
                    f"the list of inputs cannot be kept in the temporary folder ({error}): "
                    "make room there or set TMPDIR, and run again to resume"
                ) from error
