"""The choice between the CUDA and the NumPy backend. Importing this opens no device."""

from __future__ import annotations

import ctypes
import logging
import os
import re
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from gpudetect.backend.protocol import Backend

ENVIRONMENT_VARIABLE = "GPUDETECT_BACKEND"
GRAPHS_VARIABLE = "GPUDETECT_CUDA_GRAPHS"
_NAME = re.compile(r"auto|numpy|cuda(:[0-9]{1,4})?")
_INSTALL = "install an NVIDIA driver and gpudetect's extra for it, cuda12 or cuda13"
_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_DRIVER_NODE = Path("/dev/nvidiactl")

log = logging.getLogger("gpudetect")


class BackendError(RuntimeError):
    """The backend that was asked for does not exist or cannot run here."""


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


@cache
def _open(name: str) -> tuple[Backend, str]:
    reason = "it was asked for"
    if name == "auto" and find_spec("cupy") is None:
        reason = "CuPy is not installed"
    elif name != "numpy":
        number, graphs = name.partition(":")[2], os.environ.get(GRAPHS_VARIABLE) == "1"
        try:
            if name == "auto" and "cupy" not in sys.modules:
                _require_driver()
            from gpudetect.backend.cuda import CudaBackend

            backend = CudaBackend(device=int(number) if number else None, graphs=graphs)
            return backend, "CuPy found a working device" if name == "auto" else reason
        except RuntimeError as error:
            if name != "auto":
                advice = f"choose another device, or {_INSTALL}" if number else _INSTALL
                raise BackendError(f"the cuda backend cannot run ({error}): {advice}") from error
            reason = f"CuPy is installed, but {error}"
            log.warning("Using the CPU: %s", reason)

    from gpudetect.backend.cpu import NumpyBackend

    return NumpyBackend(), reason


def _require_driver() -> None:
    """Importing CuPy to learn that there is no driver takes longer than the rest of a start."""
    try:
        ctypes.CDLL(_DRIVER)
    except OSError as error:
        if not _DRIVER_NODE.exists():  # Else CuPy may know a place that we do not, as on NixOS.
            raise RuntimeError(f"no CUDA device works: no NVIDIA driver ({_DRIVER})") from error
