"""Operations on tables: ``repeat.cu``, ``neighbours.cu``, ``components.cu`` and ``reduce.cu``."""

from __future__ import annotations

from typing import Literal

import numpy as np

from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.cuda.device import blocks_for
from gpudetect.table import Array, Table

EMPTY_GROUP = {"sum": 0, "min": 2**62, "max": -(2**62)}


def repeat(batch: Batch, counts: Array, count: Array, name: str) -> Table:
    """See `Primitives.repeat`."""
    if counts.dtype == bool:
        scan = batch.scan(batch.dense(counts, bool).view(np.uint8), count, name, len(counts))
    else:
        scan = batch.scan(batch.dense(counts, np.int64), count, name)
    row, step = (batch.xp.empty(scan.capacity, np.int64) for _ in range(2))
    source, target = (scan.starts, count, len(counts)), (scan.count, scan.capacity, row, step)
    batch.launch("repeat_rows", blocks_for(scan.capacity), *source, *target)
    return Table({"row": row, "step": step}, scan.count)


def neighbours(batch: Batch, boxes: Array, group: Array, count: Array, name: str) -> Table:
    """See `Primitives.neighbours`."""
    xp, size = batch.xp, len(boxes)
    blocks, buckets = blocks_for(size), 1 << size.bit_length()
    grid = batch.dense(boxes, np.int64), batch.dense(group, np.int64), count, size, buckets

    # A last, empty bucket gives the one before it an end.
    loads, levels = xp.zeros(buckets + 1, np.int64), xp.zeros(1, np.uint32)
    arrivals, filed = xp.empty(size, np.int32), xp.empty(size, np.int32)
    entries = xp.empty((size, 6), np.int32)
    batch.launch("count_boxes", blocks, *grid, loads, levels, arrivals)
    starts = batch.scan(loads, None).starts
    batch.launch("file_boxes", blocks, *grid, starts, arrivals, filed)
    batch.launch("order_boxes", blocks, *grid, starts, filed, entries)

    search = *grid, starts, entries, levels
    partners = xp.empty(size, np.int64)
    batch.launch("count_pairs", blocks, *search, partners)
    scan = batch.scan(partners, count, name)
    pairs = xp.zeros((2, scan.capacity), np.int64)
    batch.launch("list_pairs", blocks, *search, scan.starts, scan.capacity, pairs[0], pairs[1])
    return Table({"a": pairs[0], "b": pairs[1]}, scan.count)


def components(batch: Batch, pairs: Table, linked: Array, size: int) -> Array:
    """See `Primitives.components`."""
    parent, roots = batch.xp.arange(size, dtype=np.int32), batch.xp.empty(size, np.int64)
    ends = batch.dense(pairs["a"], np.int64), batch.dense(pairs["b"], np.int64)
    links = *ends, batch.dense(linked, bool), pairs.count, len(linked)
    batch.launch("join_pairs", blocks_for(len(linked)), *links, size, parent)
    batch.launch("find_roots", blocks_for(size), parent, size, roots)
    return roots


def reduce(
    batch: Batch,
    how: Literal["sum", "min", "max"],
    values: Array,
    group: Array,
    count: Array,
    size: int,
) -> Array:
    """See `Primitives.reduce`."""
    out = batch.xp.full((size, values.shape[1]), EMPTY_GROUP[how], np.int64)
    rows = batch.dense(values, np.int64), batch.dense(group, np.int64), count, *values.shape
    batch.launch(f"reduce_{how}", blocks_for(values.size), *rows, size, out)
    return out
