"""The CUDA backend: the kernels of ``kernels/``, driven through CuPy.

Importing this opens no device, and does not need CuPy.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

from gpudetect.backend.batches import Tables, Work
from gpudetect.backend.cuda.capacities import Capacities
from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.feed import BatchLimit, Feed
from gpudetect.backend.cuda.graphs import Graphs
from gpudetect.backend.cuda.run import Job, Run, Runner
from gpudetect.planes import Frame


class CudaBackend:
    """See `Backend`. Its work goes on the calling thread's current stream on its device.

    Args:
        cupy: The array module, CuPy unless given.
        device: The device's number. The default is the one that is current now.
        graphs: Whether batches of a recurring shape are replayed from CUDA graphs.

    Raises:
        RuntimeError: The device does not work. The message is the cause, in one line.
    """

    name = "cuda"

    def __init__(
        self, cupy: Any = None, *, device: int | None = None, graphs: bool = False
    ) -> None:
        try:
            self.cupy = import_module("cupy") if cupy is None else cupy
            self.device = Device(self.cupy, device)
        except Exception as error:  # CuPy and its loaders have no common class of error.
            raise RuntimeError(_cause(error, device)) from error
        self.runner = (Graphs if graphs else Runner)(self.device, Capacities())
        self.limit = BatchLimit(self.device.memory)

    def describe(self) -> str:
        """The device, in words."""
        return self.device.describe() + (", CUDA graphs" if isinstance(self.runner, Graphs) else "")

    def run(self, job: Job) -> Tables:
        """See `Backend.run`."""
        with self.device.working_on(self.device.current_stream()):
            return Run(self.device, self.runner.capacities, job).finish().tables

    def run_batches(self, work: Work, frames: Iterable[Frame]) -> Iterator[tuple[int, Tables]]:
        """See `gpudetect.backend.batches.run_batches`."""
        return iter(Feed(self.runner, self.limit, work, frames))


def _cause(error: Exception, device: int | None) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return "CuPy is not installed"
    lines = (line.strip() for line in str(error).splitlines())
    first = next((line for line in lines if any(map(str.isalpha, line))), type(error).__name__)
    fault = "no CUDA device works" if device is None else f"CUDA device {device} does not work"
    return f"{fault}: {first}"
