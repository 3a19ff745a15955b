"""From a task's inputs to their records."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from gpudetect.archives.faults import Cause, cause_of
from gpudetect.archives.items import Done, Item
from gpudetect.archives.locations import is_url
from gpudetect.archives.storage import describe_error
from gpudetect.io import ImageError, Page, read_pages
from gpudetect.threads import ordered_map
from gpudetect.writers.results import Failure, Result

if TYPE_CHECKING:
    import numpy as np

    from gpudetect.backend.batcher import Batcher
    from gpudetect.detections import Detections


@dataclass
class _Input:
    """An input, and what has been found in it so far."""

    name: str
    pages: Iterator[Page] = field(default_factory=lambda: iter(()))
    results: list[Result] = field(default_factory=list)
    error: str | None = None
    cause: Cause = Cause.INPUT

    def done(self) -> Done:
        failures = [Failure(self.name, self.error)] if self.error else []
        return Done.of(self.name, [*self.results, *failures], self.cause)


@dataclass(frozen=True)
class Search:
    """Reads and searches inputs. No input makes it raise, but `FatalStorageError` passes."""

    fetch: Callable[[Item], bytes | Path]
    batcher: Batcher[Detections]
    check_health: Callable[[], None]
    """Called when an image could not be searched, before the image is blamed for it."""
    decoding: Callable[[], AbstractContextManager[None]] = nullcontext
    """Entered while each page is decoded."""
    dpi: float | None = None
    """The resolution for PDFs, as `read_pages` takes it."""

    def __call__(self, items: Sequence[Item]) -> list[Done]:
        """The records of each item."""
        # A GPU has threads to decode ahead of it. A core only has them to wait for the network.
        ahead = self._on_gpu or any(item.data is None and is_url(item.path) for item in items)
        inputs: list[_Input] = []
        submitted: deque[tuple[_Input, int | None]] = deque()

        def images() -> Iterator[np.ndarray]:
            for each in (ordered_map if ahead else map)(self._open, items):
                inputs.append(each)
                for page in each.pages:
                    submitted.append((each, page.number))
                    yield page.frame.pixels

        for future in self.batcher.map(images()):
            owner, number = submitted.popleft()
            if (error := future.exception()) is None:
                owner.results.append(Result(owner.name, Path(), future.result(), number))
            elif isinstance(error, MemoryError):
                owner.error = "not enough memory"
            else:
                self.check_health()
                owner.error = (isinstance(error, ValueError) and str(error)) or repr(error)
        return [each.done() for each in inputs]

    @property
    def _on_gpu(self) -> bool:
        return self.batcher.backend.name == "cuda"

    def _open(self, item: Item) -> _Input:
        opened = _Input(item.name)
        try:
            pages = self._pages(self.fetch(item), opened)
        except Exception as error:  # Each store and decompressor has exceptions of its own.
            opened.error, opened.cause = describe_error(error, item.path), cause_of(error)
            return opened
        # Only the first page is decoded ahead, as a file may have thousands. Unlike a list, a
        # spent iterator does not keep it.
        first = iter(list(islice(pages, 1 if self._on_gpu else 0)))
        opened.pages = chain(first, pages)
        return opened

    def _pages(self, file: bytes | Path, owner: _Input) -> Iterator[Page]:
        def next_page() -> Page | None:
            with self.decoding():
                return next(pages, None)

        try:
            with self.decoding():
                pages = read_pages(file, self.dpi)
            yield from iter(next_page, None)
        except ImageError as error:
            name = file if isinstance(file, Path) else "image bytes"
            owner.error, owner.cause = str(error).removeprefix(f"{name}: "), cause_of(error)
