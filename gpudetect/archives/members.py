"""Listing and reading the images in tar and zip files, without extracting them."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import tarfile
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from gpudetect.archives.items import Item, Kind
from gpudetect.archives.locations import without_query
from gpudetect.archives.storage import Storage, failed
from gpudetect.io.listing import is_still_name

_ARCHIVE = re.compile(r"\.(zip|tgz|tbz2?|txz|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_ZIP = b"PK\x03\x04", b"PK\x05\x06"
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_MEMBERS_PER_PAGE = 5000
_ZIPS_KEPT_OPEN = 2


def is_archive_name(name: str) -> bool:
    """Return whether the name has the suffix of a tar or a zip."""
    return bool(_ARCHIVE.search(name))


def is_hidden(name: str) -> bool:
    """Return whether any part of a relative path starts with a dot, or is macOS's ``__MACOSX``."""
    parts = name.split("/")
    return any(part.startswith((".", "__MACOSX")) and part not in (".", "..") for part in parts)


class MemberListing(NamedTuple):
    """One page of an archive's listing."""

    items: list[Item]
    rest: Item | None = None
    """The archive, if there is more to list.

    It has the offset of the next page or, if it can only be read in order, the kind `STREAM`.
    """


class ArchiveReader:
    """Lists and reads plain tars and zips on a worker. It is thread-safe."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._lock = storage, threading.Lock()
        self._zip = lru_cache(_ZIPS_KEPT_OPEN)(lambda path: zipfile.ZipFile(storage.open(path)))

    def list_members(self, archive: Item) -> MemberListing:
        """List one page of images, from ``archive.offset`` on.

        If the archive is damaged, the last item is the archive itself with its error.
        """
        items: list[Item] = []
        try:
            with ExitStack() as files:
                if (members := self._members(archive, files)) is None:
                    return MemberListing([], archive._replace(kind=Kind.STREAM))
                for item, offset in islice(members, _MEMBERS_PER_PAGE):
                    items.append(item)
                    rest = archive._replace(offset=offset)
            return MemberListing(items, rest if len(items) == _MEMBERS_PER_PAGE else None)
        except Exception as error:  # Damage and remote stores raise every kind of exception.
            return MemberListing([*items, failed(archive, error)])

    def read(self, item: Item) -> bytes:
        """Return the bytes of a member of a tar or zip."""
        if item.kind == Kind.TAR:
            return self._storage.read(item.path, item.offset, item.size)
        with self._lock:
            opened = self._zip(item.path)
            return opened.read(opened.infolist()[item.offset])

    def _members(self, archive: Item, files: ExitStack) -> Iterator[tuple[Item, int]] | None:
        """Return each image with the offset after it, or None for a tar to be read in order."""
        is_zip = without_query(archive.path).lower().endswith(".zip")
        if not self._storage.has_ranges(archive.path):
            return self._zip_members(archive) if is_zip else None
        file = files.enter_context(self._storage.open(archive.path))
        if _decompressor(file):
            return None
        if is_zip or file.peek(4).startswith(_ZIP):
            return self._zip_members(archive)
        return _tar_members(file, archive, Kind.TAR)

    def _zip_members(self, archive: Item) -> Iterator[tuple[Item, int]]:
        try:
            with self._lock:
                members = self._zip(archive.path).infolist()
        except zipfile.BadZipFile as error:
            raise ValueError("damaged or truncated zip: its directory cannot be read") from error
        for index in range(archive.offset, len(members)):
            member = members[index]
            name = member.filename.replace("\\", "/")
            if not member.is_dir() and (item := _member(archive, name, Kind.ZIP, index)):
                encrypted = item.failing("is encrypted")
                yield encrypted if member.flag_bits & 1 else item.sized(member.file_size), index + 1


class SequentialTarReader:
    """Lists and reads, on the driver, the tars that a worker cannot seek in.

    Those are compressed, or on a server that ignores ranges. Loading is fast only in their order.
    """

    def __init__(self, storage: Storage) -> None:
        self._storage, self._files = storage, ExitStack()
        self._current: tuple[str, io.BufferedReader] | None = None

    def members(self, archive: Item) -> Iterator[Item]:
        """Yield every image and, if the archive is damaged, then the archive with its error."""
        try:
            for item, _ in _tar_members(self._open(archive.path), archive, Kind.STREAM):
                yield item
        except Exception as error:
            yield failed(archive, error)
        finally:
            self.close()

    def load(self, item: Item) -> Item:
        """Return the item with its ``data``, or with its ``error`` if it cannot be read."""
        try:
            file = self._open(item.path)
            file.seek(item.offset)
            return item._replace(data=file.read(item.size))
        except Exception as error:
            self.close()
            return failed(item, error)

    def close(self) -> None:
        """Close the tar that is open, if one is."""
        self._current = None
        self._files.close()

    def _open(self, path: str) -> io.BufferedReader:
        if self._current is None or self._current[0] != path:
            self.close()
            file = self._files.enter_context(self._storage.open(path))
            if decompress := _decompressor(file):
                file = self._files.enter_context(decompress(file))
            self._current = path, file
        return self._current[1]


def _decompressor(file: io.BufferedReader) -> Callable[..., Any] | None:
    """Return the function that opens this file's compression, or None if it has none."""
    start = file.peek(tarfile.BLOCKSIZE)
    if start[257:262] == b"ustar":
        return None  # A plain tar starts with a name, which may be anything.
    if start.startswith(_ZSTANDARD):
        raise ValueError("Zstandard is not supported: decompress it with unzstd")
    return next((opener for mark, opener in _COMPRESSIONS.items() if start.startswith(mark)), None)


def _member(archive: Item, name: str, kind: Kind, offset: int) -> Item | None:
    """Return the item of a member, or None if it is hidden or not named as an image or a PDF."""
    if is_hidden(name) or not is_still_name(Path(name)):
        return None
    name = "/".join(part for part in name.split("/") if part not in ("", "."))
    return Item(f"{archive.name}/{name}", archive.path, kind, offset)


def _tar_members(file: io.BufferedReader, archive: Item, kind: Kind) -> Iterator[tuple[Item, int]]:
    """Yield each complete image with the offset of the header after it.

    A `TarFile` keeps every header, stops at the end of the first of two joined tars, and takes a
    damaged header for the end. So it is given one header at a time.
    """
    offset, ended = file.seek(archive.offset), False
    try:
        while start := file.peek(1)[:1]:
            if start == b"\0":
                if any(file.read(tarfile.BLOCKSIZE)):
                    raise tarfile.ReadError
                offset, ended = file.tell(), True
                continue
            tar, ended = tarfile.TarFile(fileobj=file, encoding="utf-8"), False
            member = tar.next()
            if member is None or tar.offset <= offset:
                raise tarfile.ReadError
            file.seek(tar.offset - 1)
            if not file.read(1):
                raise tarfile.ReadError
            offset = tar.offset
            item = (
                None if member.isdir() else _member(archive, member.name, kind, member.offset_data)
            )
            if item and member.isreg() and not member.issparse():
                yield item.sized(member.size), offset
            elif item:
                what = f"a link to {member.linkname}" if member.linkname else "a special file"
                yield item.failing(f"is {what} in its tar"), offset
        if not ended:
            raise tarfile.ReadError
    except (tarfile.TarError, EOFError) as error:
        raise ValueError(f"damaged or truncated tar: unreadable from byte {offset}") from error
