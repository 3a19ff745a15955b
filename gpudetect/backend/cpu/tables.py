"""Operations on tables: compaction, neighbour search, graph components, reductions by group."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from gpudetect.backend.cpu.loops import compiled
from gpudetect.backend.cpu.runs import flatten, unite
from gpudetect.backend.cpu.threads import blocks_of, share
from gpudetect.table import Table

_REDUCTIONS = {"sum": (0, 0), "min": (1, 2**62), "max": (2, -(2**62))}


def host_table(**columns: np.ndarray) -> Table:
    """A table without padding."""
    return Table(columns, np.array([len(next(iter(columns.values())))], np.int32))


def in_parts(function: Callable[[Table], Table], table: Table, rows: int) -> Table:
    """See `Primitives.in_parts`."""
    blocks = blocks_of(table.capacity, rows)
    if len(blocks) == 1:
        return function(table)
    cut = [host_table(**{name: x[own] for name, x in table.columns.items()}) for own in blocks]
    parts = share(function, cut)
    return host_table(**{n: np.concatenate([part[n] for part in parts]) for n in parts[0].columns})


def repeat(counts: np.ndarray, count: np.ndarray, name: str) -> Table:
    """See `Primitives.repeat`."""
    counts = counts[: count[0]]
    if counts.dtype == bool:
        row = np.flatnonzero(counts)
        return host_table(row=row, step=np.zeros_like(row))
    row = np.repeat(np.arange(len(counts)), counts)
    return host_table(row=row, step=np.arange(len(row)) - (np.cumsum(counts) - counts)[row])


def neighbours(boxes: np.ndarray, group: np.ndarray, count: np.ndarray, name: str) -> Table:
    """See `Primitives.neighbours`. Sweeps each group along the axis that the boxes spread over."""
    boxes, group = boxes[: count[0]], group[: count[0]]
    x0, y0, x1, y1 = boxes.T
    if len(boxes) and (y1 - y0).sum() / (np.ptp(y0) + 1) < (x1 - x0).sum() / (np.ptp(x0) + 1):
        x0, y0, x1, y1 = y0, x0, y1, x1
    starts, stops = (group << 32) + x0, (group << 32) + x1
    order = np.argsort(starts, kind="stable")
    ends = np.searchsorted(starts[order], stops[order])
    sweep = order, ends, y0[order], y1[order]
    pairs, total = np.empty((2, 16 * len(boxes)), np.int64), np.zeros(1, np.int64)
    _sweep(*sweep, pairs, total)
    if (found := total[0]) > pairs.shape[1]:
        pairs = np.empty((2, found), np.int64)
        _sweep(*sweep, pairs, total)
    return host_table(a=pairs[0, :found], b=pairs[1, :found])


def components(pairs: Table, linked: np.ndarray, size: int) -> np.ndarray:
    """See `Primitives.components`."""
    parent = np.arange(size, dtype=np.int32)
    rows = np.flatnonzero(linked[: pairs.count[0]])
    _unite_all(parent, pairs["a"][rows], pairs["b"][rows])
    flatten(parent)
    return parent.astype(np.int64)


def reduce(
    how: Literal["sum", "min", "max"],
    values: np.ndarray,
    group: np.ndarray,
    count: np.ndarray,
    size: int,
) -> np.ndarray:
    """See `Primitives.reduce`."""
    operation, empty = _REDUCTIONS[how]
    out = np.full((size, values.shape[1]), empty, np.int64)
    _reduce(operation, np.ascontiguousarray(values), np.ascontiguousarray(group[: count[0]]), out)
    return out


@compiled
def _sweep(
    order: np.ndarray, ends: np.ndarray, low: np.ndarray, high: np.ndarray, pairs: np.ndarray,
    total: np.ndarray,
) -> None:  # fmt: skip
    """Count the overlapping pairs in ``total``, and store those that fit."""
    found = 0
    for i in range(len(order)):
        for j in range(i + 1, ends[i]):
            if (low[j] < high[i]) & (low[i] < high[j]):
                if found < pairs.shape[1]:
                    pairs[0, found] = min(order[i], order[j])
                    pairs[1, found] = max(order[i], order[j])
                found += 1
    total[0] = found


@compiled
def _unite_all(parent: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for pair in range(len(a)):
        unite(parent, np.uint64(a[pair]), np.uint64(b[pair]))  # type: ignore[arg-type]


@compiled
def _reduce(operation: int, values: np.ndarray, group: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(group)):
        if 0 <= group[row] < len(out):
            for column in range(values.shape[1]):
                old, new = out[group[row], column], values[row, column]
                best = min(old, new) if operation == 1 else max(old, new)
                out[group[row], column] = best if operation else old + new
