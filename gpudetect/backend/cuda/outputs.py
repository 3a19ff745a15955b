"""A batch's one download: its tables without their padding, and the rows that each needed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.backend.batches import Tables
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.cuda.transfers import Parcels, pinned
from gpudetect.table import Array, Table


class Results(NamedTuple):
    """What an attempt at a batch gave, on the host."""

    tables: Tables
    pixels: int
    guesses: dict[str, int]
    """The capacity that was allowed to each named table."""
    needs: dict[str, int]
    short: set[str]
    """The tables that were too small. If there are any, `tables` is incomplete."""


class Outputs:
    """A job's tables on the device, ready to be downloaded any number of times."""

    def __init__(self, batch: Batch, tables: Tables) -> None:
        self.batch = batch
        self._names = {name: list(table.columns) for name, table in tables.items()}
        arrays = [demand.rows for demand in batch.demands]
        counts: list[Array | None] = [None] * len(arrays)
        for table in tables.values():
            count = batch.dense(table.count, np.int32)
            arrays += [count, *(batch.dense(a, a.dtype) for a in table.columns.values())]
            counts += [None] + [count] * len(table.columns)
        self._parcels = Parcels(batch.device, arrays, counts, batch.upload)

    def download(self) -> Download:
        """Queue the download on the current stream.

        Only the device knows how many rows are real, so a kernel writes them straight into pinned
        memory. A copy would have to take the padding too, or wait for the counts first.
        """
        device = self.batch.device
        buffer = pinned(device, self._parcels.packing.size)
        attributes = device.cupy.cuda.runtime.pointerGetAttributes(buffer.ctypes.data)
        self._parcels.send(attributes.devicePointer)
        return Download(self, buffer)

    def read(self, buffer: np.ndarray) -> Results:
        """Copies of what a download left in a buffer."""
        fetched = iter(self._parcels.packing.views(buffer))
        needs: dict[str, int] = {}
        short = set()
        for name, capacity, _ in self.batch.demands:
            rows = int(next(fetched)[0])
            needs[name] = max(rows, needs.get(name, 0))
            if rows > capacity:
                short.add(name)
        tables = {}
        for name, columns in self._names.items():
            count = next(fetched).copy()
            tables[name] = Table({key: next(fetched)[: count[0]].copy() for key in columns}, count)
        return Results(tables, self.batch.pixels, self.batch.guesses, needs, short)


class Download:
    """A download that is queued. It keeps alive everything that its batch uses."""

    def __init__(self, outputs: Outputs, buffer: np.ndarray) -> None:
        self._outputs, self._buffer = outputs, buffer
        self.done = outputs.batch.device.mark()
        self.held: list[object] = []

    def wait(self) -> Results:
        """Wait for the batch, but not for anything queued after it."""
        self.done.synchronize()
        return self._outputs.read(self._buffer)
