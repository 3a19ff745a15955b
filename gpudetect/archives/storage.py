"""Reading and listing files, on a local disk or in a remote store."""

from __future__ import annotations

import io
import os
import re
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from gpudetect.archives import faults
from gpudetect.archives.faults import FatalStorageError, RequestError, Retrier, cause_of
from gpudetect.archives.items import Item
from gpudetect.archives.locations import is_url, strip_credentials
from gpudetect.archives.remote import S3, Remote
from gpudetect.io.errors import TooLargeError

_BLOCK_BYTES = 2**20


class Storage:
    """One interface to local paths and URLs. ``options`` are passed to fsspec with every URL.

    A request that a service fails is retried: see `Retrier`.
    """

    def __init__(
        self, options: Mapping[str, Any] | None = None, backoff: tuple[float, ...] | None = None
    ) -> None:
        self._options, self._backoff = dict(options or {}), backoff or faults.BACKOFF_SECONDS
        self._retrier = Retrier(self._backoff)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        """A worker makes connections of its own."""
        return type(self), (self._options, self._backoff)

    def open(self, path: str) -> io.BufferedReader:
        """Open a file for buffered, seekable reading. Unless it `has_ranges`, it is downloaded."""
        if not is_url(path):
            return _regular_file(path).open("rb")
        if (size := self._request("size", path)) is None:
            return self._download(path)
        return io.BufferedReader(_RangeReader(partial(self.read, path), size), _BLOCK_BYTES)

    def has_ranges(self, path: str) -> bool:
        """Return whether a part of the file can be read without all that comes before it."""
        return not is_url(path) or self._request("size", path) is not None

    def read(self, path: str, start: int, size: int) -> bytes:
        """Return ``size`` bytes from the offset ``start``, with a single request for a URL."""
        if is_url(path):
            return self._request("read", path, start, size) if size else b""
        with self.open(path) as file:
            file.seek(start)
            return file.read(size)

    def fetch(self, path: str) -> bytes | Path:
        """Return what `read_pages` takes: a remote file's bytes, or a local file's path."""
        return self._request("fetch", path) if is_url(path) else _regular_file(path)

    def is_folder(self, path: str) -> bool:
        """Return whether the path is a folder. Raises `OSError` if it does not exist."""
        if is_url(path):
            return self._request("is_folder", path)
        return stat.S_ISDIR(Path(path).stat().st_mode)

    def objects(self, url: str) -> Iterator[tuple[str, int]]:
        """Yield the relative path and the size of every file under a remote folder."""
        cursor = None
        while True:
            files, cursor = self._request("list_page", url, cursor)
            yield from files
            if cursor is None:
                return

    def _request(self, method: str, url: str, *arguments: object) -> Any:
        """Call a method of the URL's `Remote`, with retries."""
        return self._retrier.call(url, lambda: getattr(self._remote(url), method)(url, *arguments))

    def _download(self, url: str) -> io.BufferedReader:
        """Copy a file to a temporary one, which is deleted when it is closed."""

        def write(chunk: bytes) -> None:
            with _needing_temporary_space():
                copy.write(chunk)

        def attempt() -> None:
            with _needing_temporary_space():
                copy.truncate(copy.seek(0))
            self._remote(url).download(url, write)

        with ExitStack() as on_failure:
            with _needing_temporary_space():
                copy: Any = on_failure.enter_context(tempfile.TemporaryFile())
            self._retrier.call(url, attempt)
            with _needing_temporary_space():
                copy.seek(0)
            on_failure.pop_all()
        return copy

    def _remote(self, url: str) -> Remote:
        if url.startswith(("s3://", "s3a://")):
            return self._s3
        return self._web if url.startswith(("http://", "https://")) else Remote(self._options)

    @cached_property
    def _s3(self) -> Remote:
        return S3(self._options)

    @cached_property
    def _web(self) -> Remote:
        from gpudetect.archives.web import Web  # aiohttp takes a while to import.

        return Web(self._options)


class _RangeReader(io.RawIOBase):
    """A file of ``size`` bytes, which ``read(start, count)`` gives."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if origin + offset < 0:
            raise OSError("cannot seek before the start")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._read(self._position, max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _regular_file(path: str) -> Path:
    if not stat.S_ISREG(Path(path).stat().st_mode):
        raise OSError("not a regular file")  # Opening a pipe would wait for ever.
    return Path(path)


@contextmanager
def _needing_temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FatalStorageError(
            f"a download cannot be kept in the temporary folder ({error.strerror}): "
            "make room there or set TMPDIR, and run again to resume"
        ) from error


def failed(item: Item, error: Exception, prefix: str = "") -> Item:
    """Return the item, marked as unreadable because of this error."""
    return item.failing(prefix + describe_error(error, item.path), cause_of(error))


def describe_error(error: Exception, path: str) -> str:
    """Return one line on why ``path`` could not be read, with no credentials in it."""
    if isinstance(error, ImportError | FatalStorageError):
        raise error  # No fault of this file's.
    if isinstance(error, RequestError):
        error = error.error
    if isinstance(error, FileNotFoundError):
        return "No such file or directory"
    if is_url(path) and strip_credentials(path) != path and not isinstance(error, TooLargeError):
        # Libraries quote a URL in pieces and in other encodings, so none of their words are safe.
        return f"{type(error).__name__} {getattr(error, 'status', '')}".strip()
    if isinstance(error, OSError) and error.errno and not is_url(path):
        return os.strerror(error.errno)
    message = " ".join(str(error).split()) or type(error).__name__
    return re.sub(r"\w+://[^\s'\"]+", lambda url: strip_credentials(url[0]), message)
