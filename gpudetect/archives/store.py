"""The output folder. One run at a time writes to it, and it holds each input's records once.

An input is done when a shard that holds it has been renamed into place. The index is updated
afterwards, and is checked against the folder at every start, so a run may be killed at any instant.

Inputs that failed have shards of their own. A retry only has to delete those, so there is no
instant at which an input has both an old record and a new one. Failures that a service caused are
kept apart again, as temporary errors, and every run retries those.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from gpudetect.archives import shards
from gpudetect.archives.faults import Cause
from gpudetect.archives.index import Index
from gpudetect.archives.items import Done
from gpudetect.archives.job import Job
from gpudetect.io.errors import OutputError
from gpudetect.io.outputs import Outputs, as_output_error

STATE_FOLDER = ".gpudetect"
_MAX_INPUTS, _MAX_BYTES = 20_000, 2**25
_MIN_SECONDS, _MAX_SECONDS = 1.0, 60.0
_RESULTS, _ERRORS, _TEMPORARY_ERRORS = "part", "errors", "errors-temporary"


class Store:
    """Buffers a job's records and writes them to shards. Create it with `open_store`."""

    def __init__(self, folder: Path, job: Job, index: Index) -> None:
        self.folder, self.job, self.index = folder, job, index
        self._pending: list[Done] = []
        self._bytes = 0
        self._outdated: dict[str, set[str]] = {}
        """By shard, the folders and archives whose errors a good listing has disproved."""
        self._started = self._written = time.monotonic()
        self._number = max((int(name["number"]) for name in _shards_in(folder)), default=0)
        self._sync_index()

    def add(self, done: Done) -> None:
        """Buffer an input's records, and write a shard if the buffer is full."""
        self._pending.append(done)
        self._bytes += len(done.lines)
        if len(self._pending) >= _MAX_INPUTS or self._bytes >= _MAX_BYTES:
            self.flush()

    def flush_if_due(self) -> None:
        """Write the buffer if it is time. The interval grows, so that a long run has few shards."""
        wait = min(max((self._written - self._started) / 2, _MIN_SECONDS), _MAX_SECONDS)
        if self._pending and time.monotonic() - self._written >= wait:
            self.flush()

    def flush(self) -> None:
        """Write the buffered records: one shard of results, and one for each kind of error."""
        # Empty the buffer first: if this is interrupted, nothing can be written a second time.
        pending, self._pending, self._bytes = self._pending, [], 0
        self._written = time.monotonic()
        form = self.job.settings["format"]
        for group in (_RESULTS, _ERRORS, _TEMPORARY_ERRORS):
            if inputs := [done for done in pending if _group_of(done) == group]:
                self._number += 1
                shard = self.folder / f"{group}-{self._number:06}.{form}"
                try:
                    with _open_synced(shard) as file:
                        shards.write(file, form, inputs)
                    self.index.add(shard, inputs)
                except OutputError as error:
                    raise OutputError(
                        f"{error}. The results so far are safe: put that right, and run again"
                    ) from error

    def delete_errors(self, *, lasting: bool = True) -> None:
        """Delete the temporary errors, and the ``lasting`` ones, so that they are tried again."""
        for name in _shards_in(self.folder):
            if name["group"] == _TEMPORARY_ERRORS or (lasting and name["group"] == _ERRORS):
                (self.folder / name[0]).unlink()
        self._sync_index()

    def note_listed(self, name: str) -> None:
        """Note that a folder or an archive was listed whole. One other thread may call this."""
        shard = self.index.shard_of(name)
        if shard is not None and shard.startswith(_ERRORS):
            self._outdated.setdefault(shard, set()).add(name)

    def drop_outdated_errors(self) -> None:
        """Remove the error records of all that `note_listed` was given."""
        while self._outdated:
            name, mended = self._outdated.popitem()
            if kept := shards.read_without(self.folder / name, mended):
                with _open_synced(self.folder / name) as file:
                    shards.write(file, self.job.settings["format"], kept)
            else:
                (self.folder / name).unlink()
        self._sync_index()

    def _sync_index(self) -> None:
        """Update the index to match the shards that are in the folder."""
        on_disk = {
            name[0]: (self.folder / name[0]).stat().st_size for name in _shards_in(self.folder)
        }
        known = self.index.shards()
        self.index.remove([name for name, size in known.items() if on_disk.get(name) != size])
        for name, size in on_disk.items():
            if known.get(name) != size:
                self.index.add(self.folder / name, shards.read(self.folder / name))


@contextmanager
def open_store(folder: Path, job: Job, locations: Sequence[str]) -> Iterator[Store]:
    """Lock the folder, start or resume the job in it, and yield its store. Flush at the end."""
    state = folder / STATE_FOLDER
    Outputs().make_folder(folder)
    if not (state / "job.json").exists() and (other := _find_result_file(folder)):
        raise OutputError(f"{folder}: holds {other.name} and no job to resume: use another folder")
    Outputs().make_folder(state)
    with _locked(state / "lock", folder):
        for place in (folder, state):
            for partial in place.glob(f".{'[0-9a-f]' * 32}.part"):
                partial.unlink()
        stored = Job.load(state / "job.json") if _shards_in(folder) else None
        job = stored.resume(job, locations, folder) if stored else job
        if job != stored:
            with _open_synced(state / "job.json") as file:
                file.write(job.to_json())
        with closing(Index(state / "index.sqlite")) as index:
            store = Store(folder, job, index)
            try:
                yield store
            finally:
                store.flush()


def _group_of(done: Done) -> str:
    if done.error is None:
        return _RESULTS
    return _ERRORS if done.cause == Cause.INPUT else _TEMPORARY_ERRORS


def _shards_in(folder: Path) -> list[re.Match[str]]:
    return [name for path in folder.iterdir() if (name := shards.SHARD_NAME.fullmatch(path.name))]


def _find_result_file(folder: Path) -> Path | None:
    """Return any file in the folder that could be mistaken for a shard."""
    return next((path for path in folder.iterdir() if path.suffix in (".jsonl", ".parquet")), None)


@contextmanager
def _open_synced(path: Path) -> Iterator[BinaryIO]:
    """Open a file for writing that gets its name only once its content is synced to the disk."""
    with Outputs().open(path) as file:
        yield file
        file.flush()
        with as_output_error(path):
            os.fsync(file.fileno())


@contextmanager
def _locked(path: Path, folder: Path) -> Iterator[None]:
    """Hold a file lock, which the operating system releases however the process ends."""
    import locket

    lock = locket.lock_file(os.path.realpath(path), timeout=0)
    try:
        lock.acquire()
    except locket.LockError:
        raise OutputError(f"{folder}: another run is writing to this folder") from None
    except OSError as error:
        raise OutputError(f"{path}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
