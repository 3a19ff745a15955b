"""The CPU backend: NumPy arrays, with OpenCV and Numba for the loops over pixels."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gpudetect.backend.cpu import (
    blas,
    labelling,
    merging,
    niblack,
    patches,
    pyramid,
    tables,
    threads,
    toggle,
)
from gpudetect.backend.protocol import Primitives
from gpudetect.table import Table


class NumpyBackend:
    """See `Backend` and `Primitives`. Runs share no state, so this one object is both."""

    name = "numpy"
    xp = np

    by_rows = staticmethod(threads.by_rows)
    in_parts = staticmethod(tables.in_parts)
    pyramid = staticmethod(pyramid.pyramid)
    toggle = staticmethod(toggle.toggle)
    niblack = staticmethod(niblack.niblack)
    merge_flat = staticmethod(merging.merge_flat)
    label = staticmethod(labelling.RunSegmentation)
    sample = staticmethod(patches.sample)
    hog = staticmethod(patches.hog)
    repeat = staticmethod(tables.repeat)
    neighbours = staticmethod(tables.neighbours)
    components = staticmethod(tables.components)
    reduce = staticmethod(tables.reduce)

    def describe(self) -> str:
        """The device, in words."""
        return f"CPU, {threads.workers()} threads"

    def run(self, job: Callable[[Primitives], dict[str, Table]]) -> dict[str, Table]:
        """Call ``job``, whose tables are on the host already."""
        with blas.serial(), threads.occupied():
            return job(self)

    def constant(self, array: np.ndarray) -> np.ndarray:
        """The array itself."""
        return array

    upload = constant

    def synchronize(self) -> None:
        """Nothing is pending on the CPU."""
