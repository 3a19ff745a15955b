"""Writing files so that none is left broken, and never over an input."""

from __future__ import annotations

import errno
import io
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from gpudetect.io.errors import OutputError

_PICTURE_FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": {"format": "JPEG", "quality": 92},
    ".jpeg": {"format": "JPEG", "quality": 92},
    ".webp": {"format": "WEBP", "quality": 92},
}
_DISK_FAULTS = {errno.EDQUOT, errno.EIO, errno.ENOSPC, errno.EROFS, errno.ESTALE}
_SYNC_SECONDS = 1.0


class OutputFileError(OutputError):
    """One file that cannot be written, as when its name is too long. Other files still can be.

    A fault of the disk, which the next file would meet too, is a plain `OutputError`.
    """


class Outputs:
    """Writes a run's files, and refuses to overwrite any of its ``inputs``.

    A ``live`` run cannot be repeated, so its files are made to survive a kill or a power cut.
    """

    def __init__(self, inputs: Iterable[Path] = (), *, live: bool = False) -> None:
        self._inputs = set(map(_file_id, inputs)) - {None}
        self.live = live

    def check(self, path: Path) -> None:
        """Refuse a path that is an input, under any name or link, or whose folder is unusable."""
        target = Path(os.path.realpath(path))
        if _file_id(target) in self._inputs:
            raise OutputFileError(f"{path}: is an input, and will not be overwritten")
        if not _is_special(path):
            _check_folder(target.parent, path)

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """Yield a temporary file, which replaces ``path`` when the block ends without an error."""
        with self._open(path) as raw, _buffered(raw) as file:
            yield file

    @contextmanager
    def open_records(self, path: Path) -> Iterator[RecordFile]:
        """Yield a file that grows by whole records, which are kept however the block ends.

        A live run writes it under its own name. Otherwise it appears when the block ends.
        """
        with self._open(path, in_place=self.live) as raw:
            yield RecordFile(raw)

    def make_folder(self, path: Path) -> None:
        """Make a folder that can be written in, if it is not there."""
        _check_folder(path.absolute(), path)
        with as_output_error(path):
            path.mkdir(parents=True, exist_ok=True)

    def save_picture(self, path: Path, rgb: np.ndarray) -> None:
        """Save an RGB array in the format that the suffix names."""
        if (options := _PICTURE_FORMATS.get(path.suffix.lower())) is None:
            raise OutputError(f"{path}: a picture's name must end in {', '.join(_PICTURE_FORMATS)}")
        encoded = io.BytesIO()  # Given a file, Pillow writes to its descriptor and names no path.
        with as_output_error(path):
            Image.fromarray(rgb).save(encoded, **options)
        with self.open(path) as file:
            file.write(encoded.getbuffer())

    @contextmanager
    def _open(self, path: Path, *, in_place: bool = False) -> Iterator[_RawFile]:
        self.check(path)
        if os.path.isdir(path):
            raise OutputFileError(f"{path}: {os.strerror(errno.EISDIR)}")
        if _is_special(path):  # Devices and pipes can be written to, but must not be replaced.
            with _RawFile(path, "wb", path) as raw:
                yield raw
            return
        target = Path(os.path.realpath(path))
        with as_output_error(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            # This also fails on a name that is too long, before the work and not after it.
            existed = target.exists()
        if in_place:
            opened = _in_place(path, target, existed=existed)
        else:
            opened = _replacing(path, target, sync=self.live)
        with opened as raw:
            yield raw


class RecordFile:
    """A file that is complete after each `append`, even one that fails on a full disk."""

    def __init__(self, raw: _RawFile) -> None:
        self._raw, self._size, self._ending = raw, 0, b""
        self.rewritable = not _is_special(raw.path)
        """Whether an ending can be replaced, which it cannot in a pipe."""

    def append(self, records: bytes, ending: bytes = b"") -> None:
        """Add records. ``ending`` closes the document, and the next call writes over it."""
        if not self.rewritable:
            self._raw.write(records + ending)
            return
        try:
            self._write_end(records + ending)
        except BaseException:
            with suppress(OutputError):
                self._write_end(self._ending)
            raise
        self._size, self._ending = self._size + len(records), ending
        self._raw.keep = True

    def _write_end(self, content: bytes) -> None:
        with as_output_error(self._raw.path):
            self._raw.seek(self._size)
            self._raw.write(content)
            self._raw.truncate()


class _RawFile(io.FileIO):
    """An unbuffered file whose errors name ``path``, so that none is blamed on another file."""

    def __init__(self, location: Path, mode: str, path: Path) -> None:
        self.path = path
        self.keep = False
        """Whether what it holds is worth keeping if the run fails."""
        self.stale = False
        """Whether it still holds an earlier run's content, which the first write removes."""
        with as_output_error(path):
            super().__init__(location, mode)

    def write(self, content: Any, /) -> int:
        """Write all of ``content``, where the system's call may write only a part."""
        rest = whole = memoryview(content).cast("B")
        with as_output_error(self.path):
            if self.stale and whole:
                self.truncate(0)
                self.stale = False
            while rest:
                rest = rest[super().write(rest) :]
        return len(whole)

    def sync(self) -> None:
        """Wait until the content is on the disk."""
        with as_output_error(self.path):
            os.fsync(self.fileno())

    def close(self) -> None:
        """Close the file. A network disk may say only now that it is full."""
        with as_output_error(self.path):
            super().close()


@contextmanager
def _buffered(raw: _RawFile) -> Iterator[BinaryIO]:
    """Yield a buffer for ``raw``. An error closes ``raw``, so that no more is written."""
    file = io.BufferedWriter(raw)
    try:
        yield file
        if not file.closed:
            file.detach()  # This flushes it, and leaves ``raw`` open.
    except BaseException:
        with suppress(OutputError, BrokenPipeError):
            raw.close()
        raise


@contextmanager
def _replacing(path: Path, target: Path, *, sync: bool) -> Iterator[_RawFile]:
    """Yield a hidden file. It replaces ``target``, unless the block fails with nothing to keep."""
    partial = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with _RawFile(partial, "xb", path) as raw:
            try:
                yield raw
                raw.keep = True
            finally:
                if raw.keep:
                    if sync:
                        raw.sync()
                    raw.close()
                    with as_output_error(path):
                        if target.exists():
                            shutil.copymode(target, partial)
                        partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def _in_place(path: Path, target: Path, *, existed: bool) -> Iterator[_RawFile]:
    """Yield ``target`` itself, and sync it every second. It is as it was until the first write."""
    done = Event()

    def sync_until_done() -> None:
        with suppress(OutputError):  # A failing disk also fails the next write, or the last sync.
            while not done.wait(_SYNC_SECONDS):
                raw.sync()

    with _RawFile(target, "r+b" if existed else "xb", path) as raw:
        raw.stale = existed
        syncer = Thread(target=sync_until_done, daemon=True)
        syncer.start()
        try:
            yield raw
            if raw.stale:
                raw.truncate(0)
            raw.sync()
        except BaseException:
            with suppress(OSError):
                if not existed and not target.stat().st_size:
                    target.unlink()
            raise
        finally:
            done.set()
            syncer.join()


def _is_special(path: Path) -> bool:
    """Whether something other than a regular file is there."""
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113


def _check_folder(folder: Path, path: Path) -> None:
    """Raise `OutputFileError` for ``path`` unless ``folder`` can be made, or written in."""
    nearest = next(filter(_file_id, [folder, *folder.parents]), folder)
    if not os.path.isdir(nearest):
        subject = "is" if nearest == path.absolute() else f"{nearest} is"
        raise OutputFileError(f"{path}: {subject} a file, and a folder is needed")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise OutputFileError(f"{path}: no permission to write in {nearest}")


def _file_id(path: Path) -> tuple[int, int] | None:
    """Return a file's device and inode, which all its names share, or None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def as_output_error(name: Path | str) -> Iterator[None]:
    """Turn an `OSError` into an `OutputError` that names this destination."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        kind = OutputError if error.errno in _DISK_FAULTS else OutputFileError
        raise kind(f"{name}: {error.strerror or error}") from error
