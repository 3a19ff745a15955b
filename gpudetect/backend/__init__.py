"""Whatever touches pixels, on the CPU or on CUDA. Importing this opens no device."""

from gpudetect.backend.protocol import BackendError
from gpudetect.backend.selection import check_name, choose

__all__ = ["BackendError", "check_name", "choose"]
