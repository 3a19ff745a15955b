"""Fused forms for `gpudetect.relations`: ``moves.cu`` and ``aggregate.cu``."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cuda.device import Device, blocks_for
from gpudetect.backend.cuda.moves import move
from gpudetect.backend.cuda.tables import EMPTY_GROUP
from gpudetect.backend.cuda.views import is_viewable, view
from gpudetect.backend.protocol import Primitives
from gpudetect.fusion import UnsuitableError
from gpudetect.table import Array, Table


def take(device: Device, table: Table, rows: Array, count: Array) -> Table:
    """See `relations.take`."""
    if not is_viewable(rows) or rows.ndim != 1 or rows.dtype.kind != "i":
        raise UnsuitableError
    columns, pairs = {}, []
    for name, column in table.columns.items():
        if is_viewable(column) and len(column):
            columns[name] = device.cupy.empty((len(rows), *column.shape[1:]), column.dtype)
            pairs.append((column, columns[name]))
        else:
            columns[name] = column[rows]
    move(device, pairs, rows)
    return Table(columns, count)


def aggregate(
    device: Device, ops: Primitives, how: str, values: Array, group: Array, count: Array, size: int
) -> Array:
    """See `relations.aggregate`."""
    width = values.shape[1] if values.ndim == 2 else 1
    totals = _totals(device, f"gather_{how}", how, values, group, count, (size, width))
    return _finished(device, "finish_aggregate", totals, (size, *values.shape[1:]))


def mean_by(
    device: Device, ops: Primitives, values: Array, group: Array, count: Array, size: int
) -> Array:
    """See `relations.mean_by`."""
    width = values.shape[1]
    totals = _totals(device, "gather_mean", "sum", values, group, count, (size, width + 1))
    return _finished(device, "finish_mean", totals, (size, width), width)


def enclosing(
    device: Device, ops: Primitives, boxes: Array, group: Array, count: Array, size: int
) -> Array:
    """See `relations.enclosing`."""
    if boxes.shape[1:] != (4,):
        raise UnsuitableError
    totals = _totals(device, "gather_enclosing", "max", boxes, group, count, (size, 4))
    return _finished(device, "finish_enclosing", totals, (size, 4))


def best_by(
    device: Device, ops: Primitives, rank: Array, group: Array, count: Array, size: int
) -> Array:
    """See `relations.best_by`."""
    return _totals(device, "gather_best", "max", rank, group, count, (size, 1))[:, 0] & 0xFFFFFFFF


def _totals(
    device: Device,
    kernel: str,
    how: str,
    values: Array,
    group: Array,
    count: Array,
    shape: tuple[int, int],
) -> Array:
    """Each group's int64 totals."""
    (size, width), rows = shape, len(values)
    inputs = view(values, *values.shape), view(group, rows), count, rows
    totals = device.cupy.full(shape, EMPTY_GROUP[how], np.int64)
    device.launch(kernel, blocks_for(rows * width), *inputs, width, size, totals)
    return totals


def _finished(
    device: Device, kernel: str, totals: Array, shape: tuple[int, ...], *more: int
) -> Array:
    out = device.cupy.empty(shape, np.float32)
    device.launch(kernel, blocks_for(out.size), totals, *more, out.size, out)
    return out


FORMS = take, aggregate, mean_by, enclosing, best_by
