"""The memory that a search needs, counted stage by stage before it is allocated.

A frame's cost follows from its size, and from how many runs and regions it has. Those are the same
on every backend and in any batch, and so is the verdict that a frame is too costly.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from threading import Lock
from typing import TypeVar, cast

import numpy as np

from gpudetect.backend.budget import Budget
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Count, Primitives
from gpudetect.pipeline.regions import Regions

R = TypeVar("R")

MAX_BYTES = 700_000_000
"""For one search, and for all that a process runs at once."""
MAX_SIDE = 2**16
"""Of a frame. The CPU keeps a record for each row, and scratch rows for each thread."""

# Measured on the CPU, on dense pages and on patterns made to be costly, and rounded up.
_BYTES_A_GREY_PIXEL, _BYTES_A_COLOUR_PIXEL = 3, 4
_BYTES_A_RUN = 30
_BYTES_A_REGION = 100
BYTES_TO_CLASSIFY = 300
BYTES_TO_FIND_NEIGHBOURS = 2000
BYTES_TO_GROUP = 4000
"""For each region that gets as far as that."""


class _TooCostlyError(Exception):
    """A frame, or a batch as a whole, needs more than `MAX_BYTES`."""


def if_affordable(ops: Primitives, job: Callable[[Meter], R], *, strict: bool = True) -> R | None:
    """Run a search within the process's budget, or return None if it proves too costly.

    Unless it is ``strict``, one that is too costly goes on, with the budget to itself.
    """

    def metered(reserve: Callable[[int], None]) -> R | None:
        try:
            return job(Meter(reserve, on_cpu=ops.xp is np, strict=strict))
        except _TooCostlyError as error:
            error.__traceback__ = None  # It holds the search's arrays, perhaps in a cycle.
            return None

    return _budget(os.getpid(), MAX_BYTES).run(metered)


_budgets: dict[tuple[int, int], Budget] = {}


def _budget(process: int, size: int) -> Budget:
    """One for each process: a forked child must not wait for its parent's threads."""
    key = process, size
    return _budgets.get(key) or _budgets.setdefault(key, Budget(size))


class Meter:
    """Adds up the cost of a batch, and reserves the part that is in the host's memory.

    It is the backend's `Accountant`. Each method may wait for memory, or end the search.
    """

    def __init__(self, reserve: Callable[[int], None], *, on_cpu: bool, strict: bool) -> None:
        self._reserve, self._on_cpu, self._strict = reserve, on_cpu, strict
        self.bytes_a_region = _BYTES_A_REGION
        self._lock = Lock()
        self._host_bytes = 0
        self._by_frame: list[int] = []
        self._undivided: list[tuple[int, Count]] = []
        """Costs that have not yet been shared out among the frames, as that takes a GPU a wait."""
        self._regions: Regions | None = None

    def pixels(self, frames: Sequence[Frame]) -> None:
        """Begin anew, with the planes of these frames."""
        if self._strict and max(max(frame.pixels.shape) for frame in frames) > MAX_SIDE:
            raise _TooCostlyError
        self._by_frame, self._undivided = list(map(_pixel_bytes, frames)), []
        self._regions = None
        self._host_bytes = sum(self._by_frame) * self._on_cpu
        self._check()

    def runs(self, count: Count) -> None:
        """See `Accountant.runs`."""
        self._add(_BYTES_A_RUN, count, on_host=self._on_cpu)

    def regions(self, count: Count) -> None:
        """See `Accountant.regions`."""
        self._add(self.bytes_a_region, count, on_host=True)

    def follow(self, regions: Regions) -> None:
        """Take note of the regions whose ids `survivors` will be given."""
        self._regions = regions

    def survivors(self, ids: np.ndarray, bytes_each: int) -> None:
        """Add the cost of a stage to which these ascending ids go on. Any thread may call this."""
        regions = cast("Regions", self._regions)
        count = Count(len(ids), lambda: np.array([len(ids[own]) for own in regions.by_frame(ids)]))
        self._add(bytes_each, count, on_host=True)

    def _add(self, bytes_each: int, count: Count, *, on_host: bool) -> None:
        with self._lock:
            self._host_bytes += bytes_each * count.total * on_host
            if len(self._by_frame) == 1:
                self._by_frame[0] += bytes_each * count.total
            else:
                self._undivided.append((bytes_each, count))
            self._check()

    def _check(self) -> None:
        if self._strict and (self._host_bytes > MAX_BYTES or self._has_costly_frame()):
            raise _TooCostlyError
        self._reserve(self._host_bytes)

    def _has_costly_frame(self) -> bool:
        undivided = sum(each * count.total for each, count in self._undivided)
        if max(self._by_frame) + undivided <= MAX_BYTES:
            return False
        while self._undivided:
            each, count = self._undivided.pop()
            self._by_frame = (self._by_frame + each * count.by_frame().astype(np.int64)).tolist()
        return max(self._by_frame) > MAX_BYTES


def _pixel_bytes(frame: Frame) -> int:
    """The pyramid and its class map, and the copy that is made of a view."""
    pixels = frame.pixels
    each = _BYTES_A_COLOUR_PIXEL if pixels.ndim == 3 else _BYTES_A_GREY_PIXEL
    return each * frame.area + (0 if pixels.flags.c_contiguous else pixels.size)
