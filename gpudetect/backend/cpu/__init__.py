"""The CPU backend: NumPy arrays, and loops that Numba compiles."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from gpudetect.backend import threads
from gpudetect.backend.arrays import Rows
from gpudetect.backend.cpu import (
    labelling,
    merging,
    networks,
    niblack,
    patches,
    pyramid,
    strips,
    toggle,
)
from gpudetect.backend.limits import BatchLimit
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Primitives
from gpudetect.threads import thread_count

R = TypeVar("R")

_BATCH_PIXELS = 2**18
"""Only thumbnails gain from sharing a batch."""
_BLOCK_BYTES = 2**21
_LEAST_SHARED_BYTES = 2**19
"""Less work than this is done sooner than another thread is woken."""


class NumpyBackend:
    """See `Backend` and `Primitives`. Runs share no state, so this one object is both."""

    name = "numpy"
    xp = np

    subsample = staticmethod(pyramid.subsample)
    pyramid = staticmethod(pyramid.pyramid)
    toggle = staticmethod(toggle.toggle)
    niblack = staticmethod(niblack.niblack)
    merge_flat = staticmethod(merging.merge_flat)
    label = staticmethod(labelling.RunSegmentation)
    sample = staticmethod(patches.sample)
    hog = staticmethod(patches.hog)
    slices = staticmethod(strips.slices)
    strip_columns = staticmethod(strips.strip_columns)
    windows = staticmethod(strips.windows)
    predict = staticmethod(networks.predict)
    pool = staticmethod(networks.pool)
    product = staticmethod(networks.product)

    def __init__(self) -> None:
        self.limit = BatchLimit(_BATCH_PIXELS)

    @property
    def concurrency(self) -> int:
        """A batch for each core, as far as memory and the GIL make that worth while."""
        return min(threads.workers(), thread_count())

    def describe(self) -> str:
        """The device, in words."""
        return f"CPU, {threads.workers()} threads"

    def accept(self, frame: Frame) -> Frame:
        """See `Backend.accept`."""
        return pyramid.on_host(frame)

    def run(self, job: Callable[[Primitives], R]) -> R:
        """See `Backend.run`."""
        with threads.occupied():
            return job(self)

    def report_failure(self, error: Exception) -> None:
        """There is nothing to fall back on."""

    def constant(self, array: np.ndarray) -> np.ndarray:
        """The array itself."""
        return array

    upload = constant

    def download(self, array: np.ndarray) -> np.ndarray:
        """See `Primitives.download`."""
        return np.ascontiguousarray(array)

    def wait(self) -> None:
        """Nothing is ever pending on the CPU."""

    def in_blocks(self, function: Callable[[slice], R], sizes: np.ndarray) -> list[R]:
        """See `Primitives.in_blocks`."""
        parts = min(threads.idle_workers(), int(sizes.sum()) // _LEAST_SHARED_BYTES + 1)
        return threads.share(function, threads.blocks_of(sizes, _BLOCK_BYTES, parts))

    def where_selected(
        self, select: Callable[[], np.ndarray], compute: Callable[[Rows], list[np.ndarray]]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """See `Primitives.where_selected`."""
        rows = select()
        return rows, compute(rows)


CPU = NumpyBackend()
