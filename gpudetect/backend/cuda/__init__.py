"""The CUDA backend: the kernels of ``kernels/``, driven through CuPy.

Importing this opens no device, and does not need CuPy.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from gpudetect.backend.cuda import labelling, niblack, patches, pyramid, runs, tables, toggle
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.cuda.capacities import Capacities, with_headroom
from gpudetect.backend.cuda.device import Device
from gpudetect.backend.protocol import Primitives, Segmentation
from gpudetect.planes import Planes
from gpudetect.table import Array, Table


class CudaPrimitives(Batch):
    """See `Primitives`."""

    pyramid = pyramid.pyramid
    toggle = toggle.toggle
    niblack = niblack.niblack
    merge_flat = runs.merge_flat
    sample = patches.sample
    hog = patches.hog
    repeat = tables.repeat
    neighbours = tables.neighbours
    components = tables.components
    reduce = tables.reduce

    def label(self, classes: Array, planes: Planes) -> Segmentation:
        """See `Primitives.label`."""
        return labelling.MaskSegmentation(self, classes, planes)


class CudaBackend:
    """See `Backend`. It keeps to the device that is current when it is made.

    A run's work goes on the calling thread's current stream, so it follows whatever made the
    caller's arrays there. ``cupy`` is the array module, CuPy unless given. Raises `RuntimeError`,
    with the cause in one line, if no device works.
    """

    name = "cuda"

    def __init__(self, cupy: Any = None) -> None:
        try:
            self.cupy = import_module("cupy") if cupy is None else cupy
            self._device = Device(self.cupy)
        except Exception as error:  # CuPy and its loaders have no common class of error.
            raise RuntimeError(_cause(error)) from error
        self._capacities = Capacities()

    def describe(self) -> str:
        """The device, in words."""
        return self._device.describe()

    def run(self, job: Callable[[Primitives], dict[str, Table]]) -> dict[str, Table]:
        """See `Backend.run`."""
        minimums: dict[str, int] = {}
        with self.cupy.cuda.Device(self._device.id):
            while True:
                batch = CudaPrimitives(self._device, self._capacities, minimums)
                try:
                    results, demands = batch.finish(job(batch))
                except BaseException:
                    # Queued copies must end before their memory is let go. A device that has
                    # failed raises again here, and the first error is the one to report.
                    with suppress(RuntimeError):
                        batch.synchronize()
                    raise
                needs = {name: rows for name, _, rows in sorted(demands, key=lambda d: d.rows)}
                short = {demand.name for demand in demands if demand.rows > demand.capacity}
                if not short:
                    self._capacities.learn(needs, batch.pixels)
                    return results
                for name in short:
                    minimums[name] = with_headroom(needs[name])


def _cause(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return "CuPy is not installed"
    lines = (line.strip() for line in str(error).splitlines())
    first = next((line for line in lines if any(map(str.isalpha, line))), type(error).__name__)
    return f"no CUDA device works: {first}"
