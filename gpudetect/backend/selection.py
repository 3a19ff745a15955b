"""The choice between the CUDA and the NumPy backend."""

from __future__ import annotations

import ctypes
import logging
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TypeVar

from gpudetect.backend.limits import BatchLimit
from gpudetect.backend.messages import first_line
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Backend, BackendError, Primitives

R = TypeVar("R")

ENVIRONMENT_VARIABLE = "GPUDETECT_BACKEND"
_NAME = re.compile(r"auto|numpy|cuda(:[0-9]{1,4})?")
_INSTALL = "install an NVIDIA driver, and in the clone run pip install '.[cuda12]' or '.[cuda13]'"
_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_DRIVER_NODE = Path("/dev/nvidiactl")

log = logging.getLogger("gpudetect")


def check_name(name: str) -> str:
    """The backend that ``name`` asks for, once the environment has had its say on ``auto``."""
    origin = "backend"
    if name == "auto":
        name, origin = os.environ.get(ENVIRONMENT_VARIABLE) or "auto", ENVIRONMENT_VARIABLE
    if not _NAME.fullmatch(name):
        raise BackendError(f"{origin} must be one of auto, numpy, cuda, cuda:N, not {name!r}")
    return name


def choose(name: str = "auto") -> tuple[Backend, str]:
    """Open a backend, and say why it is that one."""
    wanted = check_name(name)
    backend, reason = _open(wanted)
    return backend, reason if wanted == name else f"{ENVIRONMENT_VARIABLE} is {wanted}"


class AutoBackend:
    """A GPU that gives way to the CPU if it fails at first use. See `Backend`.

    CuPy loads libraries and compiles kernels only when they are needed, so a first use may come
    late. But once the GPU has worked, a lack of memory or a fault of the device is an error.
    """

    def __init__(self, gpu: Backend) -> None:
        self._gpu = self._active = gpu
        self._has_worked, self._lock = False, Lock()

    @property
    def name(self) -> str:
        """See `Backend.name`."""
        return self._active.name

    @property
    def limit(self) -> BatchLimit:
        """See `Backend.limit`."""
        return self._active.limit

    @property
    def concurrency(self) -> int:
        """See `Backend.concurrency`."""
        return self._active.concurrency

    def describe(self) -> str:
        """See `Backend.describe`."""
        return self._active.describe()

    def accept(self, frame: Frame) -> Frame:
        """See `Backend.accept`."""
        return self._gpu.accept(frame)

    def run(self, job: Callable[[Primitives], R]) -> R:
        """See `Backend.run`. A job that the CPU refuses too is bad input, and changes nothing."""
        if self._active is not self._gpu:
            return self._active.run(job)
        try:
            result = self._gpu.run(job)
        except MemoryError:
            raise  # A smaller batch may fit. If none does, `report_failure` is told.
        except Exception as error:
            if self._has_worked and hasattr(error, "status"):  # As CUDA's own errors have.
                raise
            result = _open("numpy")[0].run(job)
            self._give_way(error)
        else:
            self._has_worked = True
        return result

    def report_failure(self, error: Exception) -> None:
        """See `Backend.report_failure`."""
        if isinstance(error, MemoryError) and not self._has_worked:
            self._give_way(error)

    def _give_way(self, error: Exception) -> None:
        with self._lock:
            if self._active is self._gpu:
                self._active = _open("numpy")[0]
                log.warning("Using the CPU: the GPU failed at first use (%s)", first_line(error))


@cache
def _open(name: str) -> tuple[Backend, str]:
    reason = "it was asked for"
    if name == "auto" and find_spec("cupy") is None:
        reason = "CuPy is not installed"
    elif name != "numpy":
        number = name.partition(":")[2]
        try:
            if name == "auto" and "cupy" not in sys.modules:
                _require_driver()
            from gpudetect.backend.cuda import CudaBackend

            gpu = CudaBackend(device=int(number) if number else None)
        except Exception as error:  # CuPy and its loaders have no common class of error.
            cause = _cause(error, number)
            if name != "auto":
                advice = f"choose another device, or {_INSTALL}" if number else _INSTALL
                raise BackendError(f"the cuda backend cannot run ({cause}): {advice}") from error
            reason = f"CuPy is installed, but {cause}"
            log.warning("Using the CPU: %s", reason)
        else:
            return (AutoBackend(gpu), "CuPy found a device") if name == "auto" else (gpu, reason)

    from gpudetect.backend.cpu import NumpyBackend

    return NumpyBackend(), reason


def _cause(error: Exception, number: str) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return "CuPy is not installed"
    fault = f"CUDA device {number} does not work" if number else "no CUDA device works"
    return f"{fault}: {first_line(error)}"


def _require_driver() -> None:
    """Importing CuPy to learn that there is no driver takes longer than the rest of a start."""
    try:
        ctypes.CDLL(_DRIVER)
    except OSError as error:
        if not _DRIVER_NODE.exists():  # Else CuPy may know a place that we do not, as on NixOS.
            raise RuntimeError(f"no NVIDIA driver ({_DRIVER})") from error
