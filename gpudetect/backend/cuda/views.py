"""Arrays of any strides and of several types, as kernel arguments: see ``kernels/views.cuh``."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from gpudetect.backend.cuda.device import blocks_for
from gpudetect.fusion import UnsuitableError
from gpudetect.table import Array

FLOAT32, FLOAT64, INT32, INT64, BYTE = range(5)
TYPES = {
    np.dtype(np.float32): FLOAT32,
    np.dtype(np.float64): FLOAT64,
    np.dtype(np.int32): INT32,
    np.dtype(np.int64): INT64,
    np.dtype(np.uint8): BYTE,
    np.dtype(bool): BYTE,
}
_ITEMS_PER_THREAD = 8


def is_viewable(array: Array) -> bool:
    """Whether this is a device array of one or two dimensions, of a type that a view reads."""
    return (
        not isinstance(array, np.ndarray | float | int)
        and array.ndim in (1, 2)
        and array.dtype in TYPES
    )


def words_of(array: Array) -> tuple[int, int, int, int]:
    """The fields of an array's ``View``. One of a single dimension is a column."""
    if not is_viewable(array):
        raise UnsuitableError
    row_step, column_step = (*array.strides, 0)[:2]
    return array.data.ptr, row_step, column_step, TYPES[array.dtype]


def view(array: Array, *shape: int) -> np.ndarray:
    """The array's ``View``. The kernel will take it to have this shape, so it must."""
    words = words_of(array)
    if array.shape != shape:
        raise UnsuitableError
    return struct(words)


def struct(words: Sequence[int]) -> np.ndarray:
    """A struct of 64-bit fields. CuPy passes a host array of one element by value."""
    return np.array(words, np.int64).view(_record(len(words)))


def blocks_over(items: int) -> int:
    """The blocks for a kernel whose threads stride over this many items."""
    return blocks_for(-(-items // _ITEMS_PER_THREAD))


@cache
def _record(words: int) -> np.dtype:
    return np.dtype([("words", np.int64, (words,))])
