"""One run on one stream: its launches, and the memory through which it talks to the host."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from gpudetect.backend.arrays import Array, Rows
from gpudetect.backend.cuda.device import Device
from gpudetect.backend.planes import Planes
from gpudetect.backend.threads import blocks_of

R = TypeVar("R")

TILE_WIDTH, TILE_HEIGHT = 128, 32
_MOST_READ_IN_PLACE = 2**18
"""A kernel reads an argument of up to this many bytes from the host's memory, sparing a copy."""
_BLOCKS_A_DEVICE = 32
"""A block of descriptors may take one part in this many of the device's memory."""


class Layout(NamedTuple):
    """A batch's planes as the kernels see them: see ``kernels/tiles.cuh``."""

    table: Array
    tiles: int


class Batch:
    """The primitives that move data and wait. The device and ``stream`` must be current."""

    def __init__(self, device: Device, stream: Any) -> None:
        self.device, self.stream, self.xp = device, stream, device.cupy
        self._held: list[object] = []
        """What queued work needs, and nothing else keeps alive until the next wait."""
        self._has_launched = False
        self._layouts: dict[Planes, Layout] = {}

    def constant(self, array: np.ndarray) -> Array:
        """See `Primitives.constant`."""
        self._held.append(array)  # Should the caller drop it, its copy must outlive queued work.
        return self.device.constant(array)

    def upload(self, array: np.ndarray) -> Array:
        """See `Primitives.upload`."""
        staged = self.pinned(array.shape, array.dtype)
        staged[...] = array
        return self.copy_from_pinned(staged)

    def download(self, array: Array) -> np.ndarray:
        """See `Primitives.download`."""
        array, host = self.xp.ascontiguousarray(array), self.pinned(array.shape, array.dtype)
        if host.size:
            array.data.copy_to_host_async(host.ctypes.data, host.nbytes)
        return host

    def wait(self) -> None:
        """See `Primitives.wait`. It is skipped if no copy or kernel of ours has been queued."""
        if self._held or self._has_launched:
            self.stream.synchronize()
            self._held.clear()
            self._has_launched = False

    def in_blocks(self, function: Callable[[slice], R], sizes: np.ndarray) -> list[R]:
        """See `Primitives.in_blocks`. One block holds all but the densest batches."""
        return list(map(function, blocks_of(sizes, self.device.memory // _BLOCKS_A_DEVICE)))

    def where_selected(
        self, select: Callable[[], np.ndarray], compute: Callable[[Rows], list[np.ndarray]]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """See `Primitives.where_selected`."""
        results = compute(None)
        self.wait()
        rows = select()
        return rows, [result.take(rows, 0) for result in results]

    def pinned(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """An array from CuPy's pool of pinned host memory, which lasts until the next wait."""
        size = math.prod(shape)
        memory = self.xp.cuda.alloc_pinned_memory(max(size * np.dtype(dtype).itemsize, 1))
        self._held.append(memory)
        return np.frombuffer(memory, dtype, size).reshape(shape)

    def copy_from_pinned(self, array: np.ndarray) -> Array:
        """A contiguous pinned array on the device, by a copy that the host does not wait for."""
        copy = self.xp.empty(array.shape, array.dtype)
        if array.size:
            self._held.append(array)
            copy.data.copy_from_host_async(array.ctypes.data, array.nbytes)
        return copy

    def address(self, pinned: np.ndarray) -> int:
        """Where kernels find a `pinned` array."""
        return self.xp.cuda.runtime.pointerGetAttributes(pinned.ctypes.data).devicePointer

    def argument(self, array: np.ndarray) -> Array | int:
        """Host data of 64-bit words, or records of them, that a kernel is to read once."""
        words = np.ascontiguousarray(array).view(np.int64)
        words = words.reshape(len(array), array.itemsize // 8) if array.dtype.names else words
        staged = self.pinned(words.shape, np.int64)
        staged[...] = words
        in_place = staged.nbytes <= _MOST_READ_IN_PLACE
        return self.address(staged) if in_place else self.copy_from_pinned(staged)

    def layout(self, planes: Planes) -> Layout:
        """The table of planes, uploaded on first use."""
        if planes not in self._layouts:
            tiles = np.append(0, tiles_of(planes).cumsum())
            words = planes.info.view(np.int64).reshape(len(planes.info), -1)
            table = self.upload(np.column_stack([words, tiles[:-1]]))
            self._layouts[planes] = Layout(table, int(tiles[-1]))
        return self._layouts[planes]

    def launch(self, kernel: str, blocks: int, *arguments: Array | int | None) -> None:
        """See `Device.launch`."""
        self._has_launched |= blocks > 0
        self.device.launch(kernel, blocks, *arguments)

    def launch_tiles(self, kernel: str, planes: Planes, *arguments: Array | int | None) -> None:
        """Launch a block for each tile of each plane."""
        table, tiles = self.layout(planes)
        self.launch(kernel, tiles, table, len(table), *arguments)


def tiles_of(planes: Planes) -> np.ndarray:
    """How many tiles cover each plane."""
    return -(-planes.info["width"] // TILE_WIDTH) * -(-planes.info["height"] // TILE_HEIGHT)
