"""The launch that most fused forms share."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from gpudetect.backend.cuda.device import Device, blocks_for
from gpudetect.backend.cuda.views import view
from gpudetect.fusion import UnsuitableError
from gpudetect.table import Array


def by_row(
    device: Device,
    kernel: str,
    shape: tuple[int, ...],
    *arguments: Array,
    dtype: DTypeLike = np.float32,
) -> Array:
    """A new array, each row of which a thread fills. The kernel's last parameters are for it."""
    out = device.cupy.empty(shape, dtype)
    device.launch(kernel, blocks_for(len(out)), *arguments, len(out), out)
    return out


def rectangles(*arrays: Array) -> list[np.ndarray]:
    """The views of arrays of as many rectangles each."""
    require_float32(*arrays)
    return [view(array, len(arrays[0]), 6) for array in arrays]


def require_float32(*arrays: Array) -> None:
    """Decline arrays for which the array form's result would not be float32."""
    if any(getattr(array, "dtype", None) != np.float32 for array in arrays):
        raise UnsuitableError
