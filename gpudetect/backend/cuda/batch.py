"""The state of one attempt at one batch, which the primitives share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpudetect.backend.cuda.capacities import ROW_LIMIT
from gpudetect.backend.cuda.device import Device, blocks_for
from gpudetect.backend.cuda.moves import Namespace
from gpudetect.backend.cuda.transfers import Upload
from gpudetect.planes import Plane, Planes
from gpudetect.table import Array, Table

TILE_WIDTH, TILE_HEIGHT = 128, 32
_SCAN_ROWS_PER_THREAD = 4
_MOST_SCAN_BLOCKS = 1024


class Layout(NamedTuple):
    """A batch's planes as the kernels see them: see ``kernels/tiles.cuh``."""

    table: Array
    tiles: int


class Scan(NamedTuple):
    """Where each row's items start in a new table, and that table's count and capacity."""

    starts: Array
    count: Array
    capacity: int


class Demand(NamedTuple):
    """The rows that a named table was given, and those that it needed."""

    name: str
    capacity: int
    rows: Array


class Batch:
    """Memory, launches and the sizes of tables.

    ``guess`` takes a table's name and the batch's pixels to a capacity. Keep the batch until its
    work is done: it holds what queued copies and kernels still need.
    """

    def __init__(self, device: Device, guess: Callable[[str, int], int]) -> None:
        self.xp: Any = Namespace(device)
        self.device = device
        self.launch = device.launch
        self.pixels = 0
        self.guesses: dict[str, int] = {}
        self.demands: list[Demand] = []
        self.held: list[object] = []
        self._guess = guess
        self._layouts: dict[int, tuple[Planes, Layout]] = {}

    def constant(self, array: np.ndarray) -> Array:
        """See `Primitives.constant`."""
        # Should the caller drop the array, its copy must still outlive the queued work.
        self.held.append(array)
        return self.device.constant(array)

    def upload(self, array: np.ndarray) -> Array:
        """See `Primitives.upload`."""
        self.held.append(upload := Upload(self.device, [array]))
        return upload.arrays[0]

    def synchronize(self) -> None:
        """See `Primitives.synchronize`."""
        self.device.current_stream().synchronize()

    def by_rows(self, function: Callable[..., Array], *arrays: Array) -> Array:
        """See `Primitives.by_rows`."""
        return function(*arrays)

    def in_parts(self, function: Callable[[Table], Table], table: Table, rows: int) -> Table:
        """See `Primitives.in_parts`."""
        return function(table)

    def dense(self, array: Array, dtype: DTypeLike) -> Array:
        """The array as a kernel can take it: contiguous, and of this type."""
        return self.xp.ascontiguousarray(array, dtype)

    def layout(self, planes: Planes) -> Layout:
        """The table of planes, uploaded on first use."""
        if id(planes) not in self._layouts:
            tiles = np.cumsum([0, *map(tiles_of, planes.planes)])
            table = self.upload(np.column_stack([planes.as_array(), tiles[:-1]]))
            self._layouts[id(planes)] = planes, Layout(table, int(tiles[-1]))
            self.pixels = max(self.pixels, planes.size)
        return self._layouts[id(planes)][1]

    def launch_tiles(self, kernel: str, layout: Layout, *arguments: Array | int | None) -> None:
        """Launch a block for each tile of each plane."""
        self.launch(kernel, layout.tiles, layout.table, len(layout.table), *arguments)

    def scan(
        self, counts: Array, count: Array | None, name: str | None = None, most: int = ROW_LIMIT - 1
    ) -> Scan:
        """Lay out a table that has ``counts[row]`` rows for each real row, and ``most`` at most.

        ``counts`` is contiguous uint8 or int64. With a ``name``, the capacity is a guess that
        is checked afterwards.
        """
        capacity = max(most, 1)
        outcome = self.xp.empty(2, np.int32)
        if name is not None:
            if name not in self.guesses:
                self.guesses[name] = self._guess(name, self.pixels)
            capacity = min(capacity, self.guesses[name])
            self.demands.append(Demand(name, capacity, outcome[1:]))
        blocks = min(blocks_for(len(counts) // _SCAN_ROWS_PER_THREAD + 1), _MOST_SCAN_BLOCKS)
        starts = self.xp.empty(len(counts), np.int32)
        spans = counts, count, len(counts), self.xp.empty(blocks, np.int64)
        self.launch(f"total_{counts.dtype.name}", blocks, *spans)
        self.launch(f"scan_{counts.dtype.name}", blocks, *spans, capacity, starts, outcome)
        return Scan(starts, outcome[:1], capacity)


def tiles_of(plane: Plane) -> int:
    """How many tiles cover a plane."""
    return -(-plane.width // TILE_WIDTH) * -(-plane.height // TILE_HEIGHT)
