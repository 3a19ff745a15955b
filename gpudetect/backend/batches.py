"""Running one piece of work over any number of frames, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from gpudetect.backend.protocol import Backend, Primitives
from gpudetect.planes import Frame
from gpudetect.table import Table

T = TypeVar("T")
Tables = dict[str, Table]
Work = Callable[[Primitives, Sequence[Frame]], Tables]
"""It must queue the same operations for all frames of the same shapes, as a pipeline does."""

_CPU_PIXELS = 2**20
"""Small, for the caches."""


def run_batches(
    backend: Backend, work: Work, frames: Iterable[Frame]
) -> Iterator[tuple[int, Tables]]:
    """Each batch's number of frames, and its tables on the host, in order.

    A backend with a ``run_batches`` of its own chooses the batches, and may read one ahead.
    """
    if own := getattr(backend, "run_batches", None):
        yield from own(work, frames)
        return

    def run(batch: list[Frame]) -> tuple[int, Tables]:
        return len(batch), backend.run(lambda ops: work(ops, batch))

    yield from map(run, gathered(frames, pixels_of, lambda: _CPU_PIXELS))


def gathered(
    items: Iterable[T], size: Callable[[T], int], limit: Callable[[], int]
) -> Iterator[list[T]]:
    """Lists of items, each closed when their sizes reach the limit, which may change meanwhile."""
    batch, held = [], 0
    for item in items:
        batch.append(item)
        held += size(item)
        if held >= limit():
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def pixels_of(frame: Frame) -> int:
    """A frame's width times its height."""
    return frame.pixels.shape[0] * frame.pixels.shape[1]
