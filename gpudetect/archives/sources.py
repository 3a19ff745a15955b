"""From folders, lists and URLs to their images and archives, one at a time and in no order."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpudetect.archives import lists
from gpudetect.archives.items import Item, Kind
from gpudetect.archives.locations import PIPES, is_url, locate, name_of
from gpudetect.archives.members import is_archive_name, is_hidden
from gpudetect.archives.storage import Storage, cause
from gpudetect.io.listing import is_image_name

_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def is_wanted(location: str) -> bool:
    """Whether it is named as an image or an archive."""
    name = _without_query(location)
    return is_archive_name(name) or is_image_name(Path(name))


def _without_query(location: str) -> str:
    return location.partition("?")[0] if location.startswith(("http://", "https://")) else location


def is_spelt_relative(source: str) -> bool:
    """Whether a source is given by a relative path. A list on disk goes by its first line."""
    listed = not (is_url(source) or is_wanted(source) or source.startswith(PIPES))
    if listed and Path(source).is_file():
        with suppress(OSError, ValueError), Path(source).open("rb") as file:  # Listing will tell.
            source = next(lists.entries(file), source)
    return not (is_url(source) or Path(source).is_absolute())


@dataclass(frozen=True)
class Sources:
    """Lists the locations that `locate` gives."""

    storage: Storage
    home: str
    """The working folder of the job's first run."""
    relative: bool
    """Whether names are relative to it."""

    def items(self, source: str) -> Iterator[Item]:
        """Whatever a source holds. A file that is no image or archive is a list."""
        if self.storage.is_folder(source):
            return self._folder(source)
        return iter([self._item(source)]) if is_wanted(source) else self._list(source)

    def _item(self, location: str) -> Item:
        name = name_of(location, self.home if self.relative else None)
        archive = is_archive_name(_without_query(location))
        return Item(name, location, Kind.ARCHIVE if archive else Kind.FILE)

    def _list(self, source: str) -> Iterator[Item]:
        remote = is_url(source)
        folder = _without_query(source).rpartition("/")[0] if remote else Path(source).parent
        starts = [self.home] if source.startswith(PIPES) else [folder, self.home]
        try:
            with self.storage.open(source) if remote else Path(source).open("rb") as file:
                for entry in lists.entries(file):
                    if is_url(entry):
                        location = locate(entry)
                    elif remote:
                        location = f"{folder}/{entry.removeprefix('./')}"
                    else:
                        places = [str(Path(start, entry)) for start in starts]
                        location = locate(next(filter(os.path.lexists, places), places[0]))
                    if location.endswith("/") or (not is_url(location) and os.path.isdir(location)):
                        yield from self._folder(location)
                    elif _NOT_UTF8.search(entry) and not os.path.lexists(location):
                        yield self._item(location).failing("not found, and its line is not UTF-8")
                    else:
                        yield self._item(location)
        except Exception as error:
            raise ValueError(f"{name_of(source, None)}: {cause(error, source)}") from None

    def _folder(self, folder: str) -> Iterator[Item]:
        return self._remote_folder(folder) if is_url(folder) else self._local_folder(folder)

    def _remote_folder(self, url: str) -> Iterator[Item]:
        try:
            for name, size in self.storage.objects(url):
                if not name.endswith("/") and not is_hidden(name) and is_wanted(name):
                    item = self._item(f"{url.rstrip('/')}/{name}")
                    yield item.sized(size) if item.kind == Kind.FILE else item
        except Exception as error:  # Each store has exceptions of its own.
            yield self._item(url).failing(f"cannot be listed: {cause(error, url)}")

    def _local_folder(self, root: str) -> Iterator[Item]:
        """Holds one open folder for each level, and the targets of links, which may form loops."""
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
                        elif is_wanted(entry.name):
                            yield self._item(entry.path)
            except OSError as error:
                yield self._item(folder).failing(f"cannot be listed: {cause(error, folder)}")

        while roots:
            yield from walk(roots.pop())
