"""From inputs to their records, in the way that suits the backend."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from gpudetect.archives.items import Done, Item
from gpudetect.archives.locations import is_url
from gpudetect.archives.storage import describe_error
from gpudetect.io import ImageError, Page, read_pages
from gpudetect.io.writers.results import Failure, Result
from gpudetect.threads import ordered_map

if TYPE_CHECKING:
    import numpy as np

    from gpudetect.detections import Detections

_GROUP_PIXELS = 2**24
_THUMBNAIL_PIXELS = 64 * 64


@dataclass
class _Input:
    """An input on its way."""

    name: str
    pages: Iterator[Page] = field(default_factory=lambda: iter(()))
    results: list[Result] = field(default_factory=list)
    error: str | None = None

    def found(self, page: Page, boxes: Detections) -> None:
        self.results.append(Result(self.name, Path(), boxes, page.number))

    def done(self) -> Done:
        results = sorted(self.results, key=lambda result: result.page or 0)
        failures = [Failure(self.name, self.error)] if self.error else []
        return Done.of(self.name, [*results, *failures])


@dataclass(frozen=True)
class Search:
    """Reads and searches inputs. No input makes it raise."""

    fetch: Callable[[Item], bytes | Path]
    detect: Callable[[list[np.ndarray]], list[Detections]]
    on_gpu: bool
    check_health: Callable[[], None]
    """Called when an image could not be searched, before the image is blamed for it."""

    def __call__(self, items: Sequence[Item]) -> list[Done]:
        """The records of each item."""
        # A GPU has threads to decode ahead of it. A core only has them to wait for the network.
        ahead = self.on_gpu or any(item.data is None and is_url(item.path) for item in items)
        inputs = []
        group: list[tuple[_Input, Page]] = []
        pixels = 0
        for each in (ordered_map if ahead else map)(self._open, items):
            inputs.append(each)
            for page in each.pages:
                height, width = page.frame.pixels.shape[:2]
                if self.on_gpu or height * width <= _THUMBNAIL_PIXELS:
                    group.append((each, page))
                    pixels += height * width
                else:
                    self._alone(each, page)
                if pixels >= _GROUP_PIXELS:
                    self._together(group)
                    group, pixels = [], 0
        self._together(group)
        return [each.done() for each in inputs]

    def _open(self, item: Item) -> _Input:
        opened = _Input(item.name)
        try:
            pages = _pages(self.fetch(item), opened)
        except Exception as error:  # Each store and decompressor has exceptions of its own.
            opened.error = describe_error(error, item.path)
            return opened
        # Only the first page is decoded ahead, as a file may have thousands. Unlike a list, a
        # spent iterator does not keep it.
        first = iter(list(islice(pages, 1 if self.on_gpu else 0)))
        opened.pages = chain(first, pages)
        return opened

    def _together(self, group: Sequence[tuple[_Input, Page]]) -> None:
        """Search pages in one call. On the CPU that spares thumbnails the fixed cost of a call."""
        found: Sequence[Detections | None] = [None] * len(group)
        with suppress(Exception):  # The page at fault will fail again, by itself.
            found = self.detect([page.frame.pixels for _, page in group])
        for (owner, page), boxes in zip(group, found, strict=True):
            # Rounding depends on an image's company, so the CPU's boxes are all found alone.
            if boxes is None or (len(boxes) and not self.on_gpu):
                self._alone(owner, page)
            else:
                owner.found(page, boxes)

    def _alone(self, owner: _Input, page: Page) -> None:
        try:
            (boxes,) = self.detect([page.frame.pixels])
            owner.found(page, boxes)
        except MemoryError:
            owner.error = "not enough memory"
        except Exception as error:
            self.check_health()
            owner.error = (isinstance(error, ValueError) and str(error)) or repr(error)


def _pages(file: bytes | Path, owner: _Input) -> Iterator[Page]:
    try:
        yield from read_pages(file)
    except ImageError as error:
        name = file if isinstance(file, Path) else "image bytes"
        owner.error = str(error).removeprefix(f"{name}: ")
