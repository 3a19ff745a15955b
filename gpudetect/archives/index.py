"""An index of the inputs that each shard holds.

It is a cache, and can be rebuilt from the shards.
"""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gpudetect.archives.items import Done
from gpudetect.io.errors import OutputError

CACHE_PRAGMA = "PRAGMA cache_size = -16384;"

# Exclusive locking spares each look-up a system call, and a rollback journal also works on NFS.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
CREATE TABLE IF NOT EXISTS shards (
    id INTEGER PRIMARY KEY, name UNIQUE, bytes, images, with_text, failed
);
CREATE TABLE IF NOT EXISTS inputs (name PRIMARY KEY, shard) WITHOUT ROWID;
"""


def to_blob(text: str) -> bytes:
    """Encode a name as bytes. SQLite's text must be valid Unicode, and a file name need not be."""
    return text.encode(errors="surrogatepass")


def from_blob(blob: bytes) -> str:
    """Decode a name that `to_blob` encoded."""
    return blob.decode(errors="surrogatepass")


class Index:
    """The SQLite index of an output folder.

    ``name in index`` is thread-safe, as are its methods.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        with self._locked():
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._db.executescript(CACHE_PRAGMA + _SCHEMA)

    def __contains__(self, name: str) -> bool:
        with self._locked():
            found = self._db.execute("SELECT 1 FROM inputs WHERE name = ?", (to_blob(name),))
            return found.fetchone() is not None

    def shard_of(self, name: str) -> str | None:
        """Return the name of the shard that holds an input, if one does."""
        query = "SELECT shards.name FROM inputs JOIN shards ON id = shard WHERE inputs.name = ?"
        with self._locked():
            found = self._db.execute(query, (to_blob(name),)).fetchone()
            return found[0] if found else None

    def shards(self) -> dict[str, int]:
        """Return the size in bytes that each shard had when it was added, by its name."""
        with self._locked():
            return dict(self._db.execute("SELECT name, bytes FROM shards"))

    def totals(self) -> tuple[int, int, int]:
        """Return the numbers of images, of images with text, and of inputs that failed."""
        with self._locked():
            query = "SELECT total(images), total(with_text), total(failed) FROM shards"
            images, with_text, failed = map(int, self._db.execute(query).fetchone())
            return images, with_text, failed

    def add(self, shard: Path, inputs: Iterable[Done]) -> None:
        """Record a shard that has been written, and the inputs in it."""
        names, images, with_text, failed = [], 0, 0, 0
        for done in inputs:
            names.append(to_blob(done.name))
            images, with_text = images + done.images, with_text + done.with_text
            failed += done.error is not None
        row = shard.name, shard.stat().st_size, images, with_text, failed
        with self._locked(), self._db as db:
            number = db.execute("INSERT INTO shards VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
            rows = ((name, number) for name in sorted(names))
            db.executemany("INSERT OR IGNORE INTO inputs VALUES (?, ?)", rows)

    def remove(self, shards: Collection[str]) -> None:
        """Remove the named shards and their inputs from the index."""
        if shards:
            with self._locked(), self._db as db:
                db.executemany("DELETE FROM shards WHERE name = ?", ((name,) for name in shards))
                db.execute("DELETE FROM inputs WHERE shard NOT IN (SELECT id FROM shards)")

    def close(self) -> None:
        """Close the database."""
        with self._lock:
            self._db.close()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                raise OutputError(f"{self._path}: {error}") from error
            except sqlite3.DatabaseError as error:
                raise OutputError(
                    f"{self._path}: {error}: delete it, and it will be rebuilt from the results"
                ) from error
