"""The queue of listed inputs. It is kept on disk, so listing can run far ahead of detection."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpudetect.archives.faults import Cause
from gpudetect.archives.index import CACHE_PRAGMA, from_blob, to_blob
from gpudetect.archives.items import Item, Kind
from gpudetect.io.errors import OutputError

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE listed (name UNIQUE, offset, path, kind, size, error, cause);
BEGIN;
"""


class Backlog:
    """A thread-safe queue of inputs, which skips duplicates and any whose name ``is_done``.

    It is a temporary SQLite database that has no name on disk and ends with the process, so the
    URLs in it can safely keep their credentials.
    """

    def __init__(self, is_done: Callable[[str], bool]) -> None:
        self._is_done, self._lock, self._last = is_done, threading.Lock(), 0
        self._db = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._db.executescript(CACHE_PRAGMA + _SCHEMA)
        self.listed = 0
        """The number of inputs listed so far, including those that earlier runs did."""
        self.total = 0
        """How many of them this run has to do."""
        self.waiting = 0
        """How many of those `take` has not returned yet."""

    def add(self, item: Item) -> None:
        """Queue an input.

        If an archive has two members of one name, the second gets ``#OFFSET``.
        """
        name = to_blob(item.name)
        with self._locked():
            duplicate = self._db.execute(
                "SELECT offset FROM listed WHERE name = ?", (name,)
            ).fetchone()
            if duplicate is None:
                # A row without a path only reserves its name.
                path = None if self._is_done(item.name) else to_blob(item.path)
                failure = to_blob(item.error or ""), int(item.cause)
                row = name, item.offset, path, int(item.kind), item.size, *failure
                self._db.execute("INSERT INTO listed VALUES (?, ?, ?, ?, ?, ?, ?)", row)
                self.listed += 1
                self.total += path is not None
                self.waiting += path is not None
        if duplicate and duplicate[0] != item.offset and item.kind not in (Kind.FILE, Kind.ARCHIVE):
            self.add(item._replace(name=f"{item.name}#{item.offset}"))

    def take(self, count: int, max_bytes: int) -> list[Item]:
        """Remove and return up to ``count`` inputs.

        Members of compressed tars are sent with their bytes, so this stops early once their sizes
        add up to ``max_bytes``.
        """
        items = []
        with self._locked():
            rows = self._db.execute(
                "SELECT rowid, * FROM listed WHERE rowid > ? AND path NOTNULL ORDER BY 1 LIMIT ?",
                (self._last, min(count, self.waiting)),
            ).fetchall()
            for number, name, offset, path, kind, size, error, cause in rows:
                fields = from_blob(name), from_blob(path), Kind(kind), offset, size
                items.append(Item(*fields, from_blob(error) or None, Cause(cause)))
                self._last = number
                max_bytes -= size if kind == Kind.STREAM else 0
                if max_bytes <= 0:
                    break
            self.waiting -= len(items)
        return items

    def close(self) -> None:
        """Delete the queue. Any later use raises an error."""
        with self._lock:
            self._db.close()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                raise OutputError(
                    f"the list of inputs cannot be kept in the temporary folder ({error}): "
                    "make room there or set TMPDIR, and run again to resume"
                ) from error
