"""The CUDA backend: the kernels of ``kernels/``, driven through CuPy.

Importing this opens no device, and does not need CuPy.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.primitives import CudaPrimitives
from gpudetect.backend.limits import BatchLimit
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Primitives
from gpudetect.backend.threads import occupied

R = TypeVar("R")

_MOST_PIXELS = 2**26
_BYTES_A_PIXEL = 256
"""A generous allowance for two batches, which leaves most of the device to others."""
_ALLOCATION_FAILED = 2
"""The status that CUDA's runtime and its driver both give when they have no memory."""


class CudaBackend:
    """See `Backend`. Each run has a stream to itself, so one run's waits hold up no other.

    Args:
        cupy: The array module, CuPy unless given.
        device: The device's number. The default is the one that is current now.
    """

    name = "cuda"
    concurrency = 2
    """The device works on one batch while the host does the logic of the other."""

    def __init__(self, cupy: Any = None, *, device: int | None = None) -> None:
        self.cupy = import_module("cupy") if cupy is None else cupy
        self.device = Device(self.cupy, device)
        self.limit = BatchLimit(min(self.device.memory // _BYTES_A_PIXEL, _MOST_PIXELS))

    def describe(self) -> str:
        """The device, in words."""
        return self.device.describe()

    def accept(self, frame: Frame) -> Frame:
        """See `Backend.accept`. Device pixels are complete once the current stream gets here."""
        if isinstance(frame.pixels, np.ndarray):
            return frame
        with frame.pixels.device:
            ready = self.cupy.cuda.Event(disable_timing=True)
            ready.record()
        return frame._replace(ready=ready)

    def run(self, job: Callable[[Primitives], R]) -> R:
        """See `Backend.run`."""
        with self.device.spare_stream() as stream:
            return self.run_on(stream, job)

    def run_on(self, stream: Any, job: Callable[[Primitives], R]) -> R:
        """`run` on a given stream, to which any arrays that ``job`` returns then belong."""
        with self.cupy.cuda.Device(self.device.id), stream, occupied():
            ops = CudaPrimitives(self.device, stream)
            try:
                result = job(ops)
                ops.wait()
                return result
            except BaseException as error:
                # Queued work must end before its memory is let go. A device that has failed
                # raises again here, and the first error is the one to report.
                with suppress(RuntimeError):
                    stream.synchronize()
                if not _is_lack_of_memory(error):
                    raise
            # The error is gone by now, and with it the arrays that its traceback held. They go
            # back to the driver, since cuBLAS and other streams cannot take from this one's pool.
            del ops
            self.cupy.get_default_memory_pool().free_all_blocks()
        raise MemoryError(f"GPU {self.device.id} is full: search by regions, or use the CPU")

    def report_failure(self, error: Exception) -> None:
        """A GPU that was asked for by name has nothing to fall back on."""


def _is_lack_of_memory(error: BaseException) -> bool:
    """CuPy's pool raises a `MemoryError`. Pinning memory and loading kernels give a status."""
    return isinstance(error, MemoryError) or getattr(error, "status", None) == _ALLOCATION_FAILED
