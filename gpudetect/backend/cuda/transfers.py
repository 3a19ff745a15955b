"""Packed copies between host and device, through pinned memory."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from gpudetect.backend.cuda.device import Device, blocks_for
from gpudetect.table import Array

_ALIGNMENT = 16
_MOST_BLOCKS_PER_ARRAY = 128


class Transfers:
    """The copies of one run, all on the current stream. Only `download` and `wait` block."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._cupy = device.cupy
        # Pinned memory must not go back to its pool while a queued copy may still use it.
        self._in_flight: list[np.ndarray] = []

    def upload(self, arrays: Sequence[np.ndarray]) -> list[Array]:
        """Contiguous device copies of host arrays, by one transfer."""
        *offsets, size = _offsets(arrays)
        packed = self._cupy.empty(size, np.uint8)
        staging = self._pinned(size)
        for array, offset in zip(arrays, offsets, strict=True):
            _unpack(staging, offset, array)[...] = array
        packed.data.copy_from_host_async(staging.ctypes.data, size)
        return [_unpack(packed, at, array) for array, at in zip(arrays, offsets, strict=True)]

    def download(self, arrays: Sequence[Array]) -> list[np.ndarray]:
        """Host copies of device arrays, by one transfer and one wait.

        They are views of pinned memory, which is scarce: copy what is to be kept.
        """
        arrays = [self._cupy.asarray(array, order="C") for array in arrays]
        *offsets, size = _offsets(arrays)
        parcels = [(a.data.ptr, a.nbytes, at) for a, at in zip(arrays, offsets, strict=True)]
        largest = max((array.nbytes for array in arrays), default=0)
        blocks = min(blocks_for(largest // _ALIGNMENT + 1), _MOST_BLOCKS_PER_ARRAY)
        packed = self._cupy.empty(size, np.uint8)
        (table,) = self.upload([np.array(parcels, np.int64)])
        self._device.launch("pack", blocks * len(arrays), table, blocks, packed)
        staging = self._pinned(size)
        packed.data.copy_to_host_async(staging.ctypes.data, size)
        self.wait()
        return [_unpack(staging, at, array) for array, at in zip(arrays, offsets, strict=True)]

    def wait(self) -> None:
        """Wait for everything on the stream."""
        self._cupy.cuda.get_current_stream().synchronize()
        self._in_flight.clear()

    def _pinned(self, size: int) -> np.ndarray:
        staging = np.frombuffer(self._cupy.cuda.alloc_pinned_memory(size), np.uint8, size)
        self._in_flight.append(staging)
        return staging


def _offsets(arrays: Sequence[Array]) -> list[int]:
    """Where each array starts in a packed buffer, and then the buffer's size, which is never 0."""
    sizes = (-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for array in arrays)
    *offsets, size = accumulate(sizes, initial=0)
    return [*offsets, max(size, _ALIGNMENT)]


def _unpack(packed: Array, offset: int, like: Array) -> Array:
    return packed[offset : offset + like.nbytes].view(like.dtype).reshape(like.shape)
