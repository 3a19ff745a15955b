"""The output folder: one run at a time, and each input's records in it exactly once.

An input is done when a shard that holds it has been renamed into place. The index follows, and is
checked against the folder at every start, so a run may be killed at any instant.

Inputs that failed have shards of their own. Deleting those is all that a retry takes, and so there
is no instant at which an input has both an old record and a new one.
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
from gpudetect.archives.index import Index
from gpudetect.archives.items import Done
from gpudetect.archives.job import Job
from gpudetect.io.errors import OutputError
from gpudetect.io.outputs import Outputs

STATE = ".gpudetect"
_MOST_INPUTS, _MOST_BYTES = 20_000, 2**25
_LEAST_SECONDS, _MOST_SECONDS = 1.0, 60.0


class Store:
    """The results of a job. `open_store` makes one."""

    def __init__(self, folder: Path, job: Job, index: Index) -> None:
        self.folder, self.job, self.index = folder, job, index
        self._held: list[Done] = []
        self._bytes = 0
        self._started = self._written = time.monotonic()
        self._number = max((int(name["number"]) for name in _shards_in(folder)), default=0)
        self._reconcile()

    def add(self, done: Done) -> None:
        """Hold an input's records for the next shard."""
        self._held.append(done)
        self._bytes += len(done.lines)
        if len(self._held) >= _MOST_INPUTS or self._bytes >= _MOST_BYTES:
            self.flush()

    def flush_if_due(self) -> None:
        """Write soon at first, and then less often, so that a long run has few shards."""
        wait = min(max((self._written - self._started) / 2, _LEAST_SECONDS), _MOST_SECONDS)
        if self._held and time.monotonic() - self._written >= wait:
            self.flush()

    def flush(self) -> None:
        """Write what is held."""
        # Let go of it first: if this is interrupted, nothing can be written a second time.
        held, self._held, self._bytes = self._held, [], 0
        self._written = time.monotonic()
        form = self.job.settings["format"]
        for group, failed in (("part", False), ("errors", True)):
            if inputs := [done for done in held if (done.error is not None) == failed]:
                self._number += 1
                shard = self.folder / f"{group}-{self._number:06}.{form}"
                try:
                    with _durably(shard) as file:
                        shards.write(file, form, inputs)
                    self.index.add(shard, inputs)
                except OutputError as error:
                    raise OutputError(
                        f"{error}. The results so far are safe: put that right, and run again"
                    ) from error

    def forget_errors(self) -> None:
        """Delete the error records, so that their inputs are done again."""
        for name in _shards_in(self.folder):
            if name["group"] == "errors":
                (self.folder / name[0]).unlink()
        self._reconcile()

    def _reconcile(self) -> None:
        there = {
            name[0]: (self.folder / name[0]).stat().st_size for name in _shards_in(self.folder)
        }
        known = self.index.shards()
        self.index.forget([name for name, size in known.items() if there.get(name) != size])
        for name, size in there.items():
            if known.get(name) != size:
                self.index.add(self.folder / name, shards.read(self.folder / name))


@contextmanager
def open_store(folder: Path, job: Job, locations: Sequence[str]) -> Iterator[Store]:
    """Lock the folder, and start the job there or resume it. What is held is written at the end."""
    state = folder / STATE
    Outputs().folder(folder)
    if not (state / "job.json").exists() and (other := _results_in(folder)):
        raise OutputError(f"{folder}: holds {other.name} and no job to resume: use another folder")
    Outputs().folder(state)
    with _locked(state / "lock", folder):
        for place in (folder, state):
            for partial in place.glob(f".{'[0-9a-f]' * 32}.part"):
                partial.unlink()
        stored = Job.load(state / "job.json") if _shards_in(folder) else None
        job = stored.resumed_as(job, locations, folder) if stored else job
        if job != stored:
            with _durably(state / "job.json") as file:
                file.write(job.to_json())
        with closing(Index(state / "index.sqlite")) as index:
            store = Store(folder, job, index)
            try:
                yield store
            finally:
                store.flush()


def _shards_in(folder: Path) -> list[re.Match[str]]:
    return [name for path in folder.iterdir() if (name := shards.NAME.fullmatch(path.name))]


def _results_in(folder: Path) -> Path | None:
    """A file that readers of the results would take for a shard."""
    return next((path for path in folder.iterdir() if path.suffix in (".jsonl", ".parquet")), None)


@contextmanager
def _durably(path: Path) -> Iterator[BinaryIO]:
    """The content is on the disk before the file has its name."""
    with Outputs().open(path) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _locked(path: Path, folder: Path) -> Iterator[None]:
    """The system holds the lock, and lifts it when the process ends in any way."""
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
