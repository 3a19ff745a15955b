"""Many arrays moved as one: up through pinned memory, or gathered by ``kernels/pack.cu``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from gpudetect.backend.cuda.device import Device, blocks_for
from gpudetect.table import Array

_ALIGNMENT = 16
_MOST_BLOCKS_PER_ARRAY = 256


class Packing:
    """Where some arrays lie in one buffer, whose ``size`` is never 0."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._forms = [(array.nbytes, array.dtype, array.shape) for array in arrays]
        sizes = (-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for array in arrays)
        *self.offsets, size = accumulate(sizes, initial=0)
        self.size = max(size, _ALIGNMENT)

    def views(self, buffer: Array) -> list[Array]:
        """The arrays, in a uint8 buffer on the host or the device."""
        return [
            buffer[offset : offset + size].view(dtype).reshape(shape)
            for offset, (size, dtype, shape) in zip(self.offsets, self._forms, strict=True)
        ]


class Upload:
    """Contiguous device copies of host arrays, by one transfer on the current stream.

    Keep this until the transfer is done, or its pinned memory would be handed out again.
    """

    def __init__(self, device: Device, arrays: Sequence[np.ndarray]) -> None:
        packing = Packing(arrays)
        packed = device.cupy.empty(packing.size, np.uint8)
        self._staging = pinned(device, packing.size)
        for staged, array in zip(packing.views(self._staging), arrays, strict=True):
            staged[...] = array
        packed.data.copy_from_host_async(self._staging.ctypes.data, packing.size)
        self.arrays = packing.views(packed)


class Parcels:
    """Contiguous device arrays that one launch copies into one buffer.

    Where an array has a count, a one-element int32 array, only that many of its rows are copied.
    """

    def __init__(
        self,
        device: Device,
        arrays: Sequence[Array],
        counts: Sequence[Array | None],
        upload: Callable[[np.ndarray], Array],
    ) -> None:
        self.packing = Packing(arrays)
        self._device, self._sources, self._blocks = device, (arrays, counts), 0
        rows = []
        for array, count, offset in zip(arrays, counts, self.packing.offsets, strict=True):
            blocks = min(blocks_for(array.nbytes // _ALIGNMENT + 1), _MOST_BLOCKS_PER_ARRAY)
            source = array.data.ptr, 0 if count is None else count.data.ptr
            extent = len(array), array.nbytes // max(len(array), 1)
            rows.append((self._blocks, blocks, *source, *extent, offset))
            self._blocks += blocks
        self._table = upload(np.array(rows, np.int64).reshape(-1, 7))

    def send(self, address: int) -> None:
        """Queue the copy to a buffer of ``packing.size`` bytes that the device can address."""
        self._device.launch("pack", self._blocks, self._table, len(self._table), address)


def pinned(device: Device, size: int) -> np.ndarray:
    """Bytes from CuPy's pool of pinned host memory."""
    return np.frombuffer(device.cupy.cuda.alloc_pinned_memory(size), np.uint8, size)
