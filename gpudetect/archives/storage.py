"""Reading and listing files, on a local disk or through fsspec."""

from __future__ import annotations

import io
import os
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gpudetect.archives.extras import require
from gpudetect.archives.locations import is_url, strip_credentials

_BLOCK_BYTES = 2**20
_S3 = ("s3://", "s3a://")


class Storage:
    """One interface to local paths and URLs. ``options`` are passed to fsspec with every URL."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self._options = dict(options or {})

    def open(self, path: str) -> io.BufferedReader:
        """Open a file for buffered, seekable reading."""
        if not is_url(path):
            return _regular_file(path).open("rb")
        filesystem, key = self._remote(path)
        return io.BufferedReader(filesystem.open(key, "rb", block_size=_BLOCK_BYTES))

    def read(self, path: str, start: int, size: int) -> bytes:
        """Return ``size`` bytes from the offset ``start``, with a single request for a URL."""
        if is_url(path):
            filesystem, key = self._remote(path)
            return filesystem.cat_file(key, start=start, end=start + size) if size else b""
        with self.open(path) as file:
            file.seek(start)
            return file.read(size)

    def fetch(self, path: str) -> bytes | Path:
        """Return what `read_pages` takes: a remote file's bytes, or a local file's path."""
        if is_url(path):
            filesystem, key = self._remote(path)
            return filesystem.cat_file(key)
        return _regular_file(path)

    def is_folder(self, path: str) -> bool:
        """Return whether the path is a folder. Raises `OSError` if it does not exist."""
        if not is_url(path):
            return stat.S_ISDIR(Path(path).stat().st_mode)
        filesystem, key = self._remote(path)
        return bool(filesystem.info(key)["type"] == "directory")

    def objects(self, url: str) -> Iterator[tuple[str, int]]:
        """Yield the relative path and the size of every file under a remote folder."""
        filesystem, root = self._remote(url)
        if url.startswith(_S3):
            yield from _s3_objects(filesystem, root)
            return
        for parent, _, found in filesystem.walk(root, detail=True, on_error="raise"):
            folder = parent.removeprefix(root.rstrip("/")).strip("/")
            for name, details in found.items():
                yield f"{folder}/{name}".lstrip("/"), details["size"] or 0

    def _remote(self, url: str) -> tuple[Any, str]:
        import fsspec

        # A kept listing would grow with the archive, and hide the files that were added since.
        options = {"use_listings_cache": False} | self._options
        if not url.startswith(_S3):
            return fsspec.url_to_fs(url, **options)
        require("s3", "S3")
        # To read an object in several parts at once, s3fs would spend a request on its size.
        filesystem = fsspec.filesystem("s3", **{"max_concurrency": 1} | options)
        return filesystem, url.partition("://")[2]


def _regular_file(path: str) -> Path:
    if not stat.S_ISREG(Path(path).stat().st_mode):
        raise OSError("not a regular file")  # Opening a pipe would wait for ever.
    return Path(path)


def _s3_objects(filesystem: Any, root: str) -> Iterator[tuple[str, int]]:
    """List S3 a page at a time.

    fsspec would hold a whole folder, which may have millions of keys.
    """
    bucket, _, folder = root.strip("/").partition("/")
    prefix = f"{folder}/" if folder else ""
    request = {"Bucket": bucket, "Prefix": prefix, **filesystem.req_kw}
    while True:
        page = filesystem.call_s3("list_objects_v2", **request)
        for found in page.get("Contents", ()):
            yield found["Key"].removeprefix(prefix), found["Size"]
        if not page.get("IsTruncated"):
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def describe_error(error: Exception, path: str) -> str:
    """Return one line on why ``path`` could not be read, with no credentials in it."""
    if isinstance(error, ImportError):
        raise error  # No fault of this file's.
    if isinstance(error, FileNotFoundError):
        return "No such file or directory"
    if is_url(path) and strip_credentials(path) != path:
        # Libraries quote a URL in pieces and in other encodings, so none of their words are safe.
        return f"{type(error).__name__} {getattr(error, 'status', '')}".strip()
    if isinstance(error, OSError) and error.errno and not is_url(path):
        return os.strerror(error.errno)
    message = " ".join(str(error).split()) or type(error).__name__
    return re.sub(r"\w+://[^\s'\"]+", lambda url: strip_credentials(url[0]), message)
