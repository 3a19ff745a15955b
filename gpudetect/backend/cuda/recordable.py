"""Primitives whose array code a CUDA graph can record.

While a stream is captured, CuPy refuses cuBLAS, which its matrix products call.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np

from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.primitives import CudaPrimitives
from gpudetect.table import Array

PRODUCT_TILE = 64

_weight_types: WeakKeyDictionary[Device, type] = WeakKeyDictionary()


class RecordablePrimitives(CudaPrimitives):
    """See `Primitives`. A product with a constant, ``x @ constant``, runs ``product.cu``."""

    def __init__(self, device: Device, guess: Callable[[str, int], int]) -> None:
        super().__init__(device, guess)
        if device not in _weight_types:
            _weight_types[device] = weight_type(device.cupy, partial(product, proxy(device)))

    def constant(self, array: np.ndarray) -> Array:
        """See `Primitives.constant`."""
        return super().constant(array).view(_weight_types[self.device])


def weight_type(cupy: Any, multiply: Callable[[Array, Array], Array]) -> type:
    """A kind of array for which ``@`` is ``multiply``, on whichever side it stands."""

    class Weights(cupy.ndarray):  # type: ignore[misc]
        def __matmul__(self, other: Array) -> Array:
            return multiply(self, other)

        def __rmatmul__(self, other: Array) -> Array:
            return multiply(other, self)

    return Weights


def product(device: Device, a: Array, b: Array) -> Array:
    """``a @ b``. It is left to CuPy unless both are float32, and one of them is no stack."""
    cupy = device.cupy
    if a.dtype != np.float32 or b.dtype != np.float32 or (b.ndim > 2 and a.ndim != 2):
        return cupy.matmul(a, b)
    if b.ndim > 2:
        return product(device, b.swapaxes(-1, -2), a.T).swapaxes(-1, -2)
    if a.shape[-1] != len(b):
        raise ValueError(f"arrays of shapes {a.shape} and {b.shape} cannot be multiplied")
    out = cupy.empty(a.shape[:-1] + b.shape[1:], np.float32)
    columns = b.shape[1] if b.ndim == 2 else 1
    rows = out.size // max(columns, 1)
    tiles = -(-rows // PRODUCT_TILE) * -(-columns // PRODUCT_TILE)
    factors = cupy.ascontiguousarray(a), cupy.ascontiguousarray(b)
    device.launch("matrix_product", tiles, *factors, rows, len(b), columns, out)
    return out
