"""Reading and listing, on disk or through fsspec."""

from __future__ import annotations

import io
import os
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gpudetect.archives.extras import require
from gpudetect.archives.locations import is_url, public

_BLOCK = 2**20
_S3 = ("s3://", "s3a://")


class Storage:
    """Files wherever they are. ``options`` go to fsspec with every URL."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self._options = dict(options or {})

    def open(self, path: str) -> io.BufferedReader:
        """A file to read in parts."""
        if not is_url(path):
            return _regular(path).open("rb")
        files, key = self._remote(path)
        return io.BufferedReader(files.open(key, "rb", block_size=_BLOCK))

    def read(self, path: str, start: int, size: int) -> bytes:
        """A part of a file, in one request."""
        if is_url(path):
            files, key = self._remote(path)
            return files.cat_file(key, start=start, end=start + size) if size else b""
        with self.open(path) as file:
            file.seek(start)
            return file.read(size)

    def whole(self, path: str) -> bytes | Path:
        """An object's bytes, or a file's path, as the image reader takes them."""
        if is_url(path):
            files, key = self._remote(path)
            return files.cat_file(key)
        return _regular(path)

    def is_folder(self, path: str) -> bool:
        """Whether it holds other files. Raises `OSError` if it is not there."""
        if not is_url(path):
            return stat.S_ISDIR(Path(path).stat().st_mode)
        files, key = self._remote(path)
        return bool(files.info(key)["type"] == "directory")

    def objects(self, url: str) -> Iterator[tuple[str, int]]:
        """The path within a remote folder, and the size, of everything under it."""
        files, root = self._remote(url)
        if url.startswith(_S3):
            yield from _s3_objects(files, root)
            return
        for parent, _, found in files.walk(root, detail=True, on_error="raise"):
            folder = parent.removeprefix(root.rstrip("/")).strip("/")
            for name, facts in found.items():
                yield f"{folder}/{name}".lstrip("/"), facts["size"] or 0

    def _remote(self, url: str) -> tuple[Any, str]:
        import fsspec

        # A kept listing would grow with the archive, and hide the files that were added since.
        options = {"use_listings_cache": False} | self._options
        if not url.startswith(_S3):
            return fsspec.url_to_fs(url, **options)
        require("s3", "S3")
        # To read an object in several parts at once, s3fs would spend a request on its size.
        files = fsspec.filesystem("s3", **{"max_concurrency": 1} | options)
        return files, url.partition("://")[2]


def _regular(path: str) -> Path:
    if not stat.S_ISREG(Path(path).stat().st_mode):
        raise OSError("not a regular file")  # Opening a pipe would wait for ever.
    return Path(path)


def _s3_objects(files: Any, root: str) -> Iterator[tuple[str, int]]:
    """A page at a time. fsspec's own listings hold a whole folder, and one may be the archive."""
    bucket, _, folder = root.strip("/").partition("/")
    prefix = f"{folder}/" if folder else ""
    request = {"Bucket": bucket, "Prefix": prefix, **files.req_kw}
    while True:
        page = files.call_s3("list_objects_v2", **request)
        for found in page.get("Contents", ()):
            yield found["Key"].removeprefix(prefix), found["Size"]
        if not page.get("IsTruncated"):
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def cause(error: Exception, path: str) -> str:
    """Why a file could not be read, in one line that gives away no credentials."""
    if isinstance(error, ImportError):
        raise error  # No fault of this file's.
    if isinstance(error, FileNotFoundError):
        return "No such file or directory"
    if is_url(path) and public(path) != path:
        # Libraries quote a URL in pieces and in other encodings, so none of their words are safe.
        return f"{type(error).__name__} {getattr(error, 'status', '')}".strip()
    if isinstance(error, OSError) and error.errno and not is_url(path):
        return os.strerror(error.errno)
    words = " ".join(str(error).split()) or type(error).__name__
    return re.sub(r"\w+://[^\s'\"]+", lambda url: public(url[0]), words)
