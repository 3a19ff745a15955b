"""Listing the images and archives in folders, list files and URLs, lazily and in no fixed order."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpudetect.archives import lists
from gpudetect.archives.items import Item, Kind
from gpudetect.archives.locations import (
    PIPES,
    canonical_location,
    is_url,
    source_name,
    without_query,
)
from gpudetect.archives.members import is_archive_name, is_hidden
from gpudetect.archives.storage import Storage, describe_error, failed
from gpudetect.io.listing import is_still_name

_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_UNLISTED = "cannot be listed: "


def is_image_or_archive(location: str) -> bool:
    """Return whether a path or URL has the suffix of an image, a PDF, a tar or a zip."""
    name = without_query(location)
    return is_archive_name(name) or is_still_name(Path(name))


def is_relative_source(source: str) -> bool:
    """Return whether a source is a relative path. For a local list file, its first line decides."""
    listed = not (is_url(source) or is_image_or_archive(source) or source.startswith(PIPES))
    if listed and Path(source).is_file():
        with suppress(OSError, ValueError), Path(source).open("rb") as file:  # Listing will tell.
            source = next(lists.read_entries(file), source)
    return not (is_url(source) or Path(source).is_absolute())


@dataclass(frozen=True)
class SourceLister:
    """Lists the inputs of sources, which are given as `canonical_location` returns them."""

    storage: Storage
    home: str
    """The working directory of the job's first run."""
    relative: bool
    """Whether inputs are named relative to `home`."""

    def items(self, source: str) -> Iterator[Item]:
        """Return a source's inputs. A file that is neither image nor archive is read as a list."""
        if self.storage.is_folder(source):
            return self._folder(source)
        return iter([self._item(source)]) if is_image_or_archive(source) else self._list(source)

    def _item(self, location: str) -> Item:
        name = source_name(location, self.home if self.relative else None)
        archive = is_archive_name(without_query(location))
        return Item(name, location, Kind.ARCHIVE if archive else Kind.FILE)

    def _list(self, source: str) -> Iterator[Item]:
        remote = is_url(source)
        folder = without_query(source).rpartition("/")[0] if remote else Path(source).parent
        starts = [self.home] if source.startswith(PIPES) else [folder, self.home]
        try:
            with self.storage.open(source) if remote else Path(source).open("rb") as file:
                # A PDF often has no suffix, as at a web address. Workers cannot read our pipes.
                if lists.is_pdf(file) and not source.startswith(PIPES):
                    yield self._item(source)
                    return
                for entry in lists.read_entries(file):
                    if is_url(entry):
                        location = canonical_location(entry)
                    elif remote:
                        location = f"{folder}/{entry.removeprefix('./')}"
                    else:
                        places = [str(Path(start, entry)) for start in starts]
                        location = canonical_location(
                            next(filter(os.path.lexists, places), places[0])
                        )
                    if location.endswith("/") or (not is_url(location) and os.path.isdir(location)):
                        yield from self._folder(location)
                    elif _NOT_UTF8.search(entry) and not os.path.lexists(location):
                        yield self._item(location).failing("not found, and its line is not UTF-8")
                    else:
                        yield self._item(location)
        except Exception as error:
            raise ValueError(
                f"{source_name(source, None)}: {describe_error(error, source)}"
            ) from None

    def _folder(self, folder: str) -> Iterator[Item]:
        return self._remote_folder(folder) if is_url(folder) else self._local_folder(folder)

    def _remote_folder(self, url: str) -> Iterator[Item]:
        try:
            for name, size in self.storage.objects(url):
                if not name.endswith("/") and not is_hidden(name) and is_image_or_archive(name):
                    item = self._item(f"{url.rstrip('/')}/{name}")
                    yield item.sized(size) if item.kind == Kind.FILE else item
        except Exception as error:  # Each store has exceptions of its own.
            yield failed(self._item(url), error, _UNLISTED)
        else:
            yield self._item(url)._replace(kind=Kind.LISTED)

    def _local_folder(self, root: str) -> Iterator[Item]:
        """Walk a folder, following each linked folder once, since links may form loops.

        Memory holds only one open folder for each level, and the targets of the links.
        """
        roots, seen = [root], {root}

        def walk(folder: str) -> Iterator[Item]:
            try:
                with os.scandir(folder) as found:
                    for entry in found:
                        if is_hidden(entry.name):
                            continue
                        if entry.is_dir(follow_symlinks=False):
                            yield from () if entry.path in seen else walk(entry.path)
                        elif entry.is_symlink() and os.path.isdir(entry.path):
                            if (target := os.path.realpath(entry.path)) not in seen:
                                seen.add(target)
                                roots.append(target)
                        elif is_image_or_archive(entry.name):
                            yield self._item(entry.path)
            except OSError as error:
                yield failed(self._item(folder), error, _UNLISTED)
            else:
                yield self._item(folder)._replace(kind=Kind.LISTED)

        while roots:
            yield from walk(roots.pop())
