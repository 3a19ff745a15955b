"""Selection and aggregation of tables, written once on the backend's primitives."""

from __future__ import annotations

from typing import Literal

from gpudetect.backend.protocol import Primitives
from gpudetect.fusion import fusable
from gpudetect.table import Array, Table

_UNIT = 2.0**16
_LIMIT = 2.0**40


@fusable
def take(table: Table, rows: Array, count: Array) -> Table:
    """The given rows of every column."""
    return Table({name: column[rows] for name, column in table.columns.items()}, count)


def keep(ops: Primitives, table: Table, wanted: Array, name: str) -> Table:
    """The rows where ``wanted``, in order."""
    kept = ops.repeat(wanted, table.count, name)
    return take(table, kept["row"], kept.count)


def renumber(ops: Primitives, wanted: Array) -> Array:
    """Each row's position after `keep`, or -1 where it is dropped."""
    return ops.xp.where(wanted, ops.xp.cumsum(wanted) - 1, -1)


@fusable
def aggregate(
    ops: Primitives,
    how: Literal["sum", "min", "max"],
    values: Array,
    group: Array,
    count: Array,
    size: int,
) -> Array:
    """float32 reductions of (N,) or (N, K) values by group, skipping groups below zero.

    Values are summed in fixed point, so the result does not depend on their order. An empty
    group gives 0 for a sum, and a huge number of the losing sign for a minimum or maximum.
    """
    xp = ops.xp
    columns = values[:, None] if values.ndim == 1 else values
    fixed = xp.rint(xp.clip(columns.astype(xp.float32) * _UNIT, -_LIMIT * _UNIT, _LIMIT * _UNIT))
    out = ops.reduce(how, fixed.astype(xp.int64), group, count, size).astype(xp.float32) / _UNIT
    return out[:, 0] if values.ndim == 1 else out


@fusable
def mean_by(ops: Primitives, values: Array, group: Array, count: Array, size: int) -> Array:
    """(size, K) means of (N, K) values by group. An empty group gives 0."""
    xp = ops.xp
    with_ones = xp.concatenate([values, xp.ones_like(values[:, :1])], axis=1)
    sums = aggregate(ops, "sum", with_ones, group, count, size)
    return sums[:, :-1] / xp.maximum(sums[:, -1:], 1)


@fusable
def enclosing(ops: Primitives, boxes: Array, group: Array, count: Array, size: int) -> Array:
    """(size, 4) float32: the box round each group's (N, 4) boxes, or zeros if it has none."""
    xp = ops.xp
    outward = xp.concatenate([-boxes[:, :2], boxes[:, 2:]], axis=1)
    reach = aggregate(ops, "max", outward, group, count, size)
    reach = xp.where(reach < -_LIMIT, 0, reach)
    return xp.concatenate([-reach[:, :2], reach[:, 2:]], axis=1)


@fusable
def best_by(ops: Primitives, rank: Array, group: Array, count: Array, size: int) -> Array:
    """(size,) each group's row of highest rank, from 0 to 2**20: the last, among equals."""
    xp = ops.xp
    keys = (xp.clip(rank, 0, 2**20) * 1024).astype(xp.int64) << 32 | xp.arange(len(rank))
    return ops.reduce("max", keys[:, None], group, count, size)[:, 0] & 0xFFFFFFFF


def stretches(ops: Primitives, table: Table, starts: Array, name: str) -> tuple[Array, Table]:
    """Cut a table before its first row and wherever ``starts``.

    Returns each row's stretch, and a table with each stretch's ``first`` row.
    """
    xp = ops.xp
    starts = starts | (xp.arange(table.capacity) == 0)
    found = ops.repeat(starts, table.count, name)
    stretch = xp.minimum(xp.cumsum(starts), found.capacity) - 1
    return stretch, Table({"first": found["row"]}, found.count)


def previous(ops: Primitives, column: Array) -> Array:
    """Each row's predecessor. The first row is its own."""
    return ops.xp.concatenate([column[:1], column[:-1]])


def degree(ops: Primitives, pairs: Table, wanted: Array, size: int) -> Array:
    """(size,) the number of wanted pairs that each node is in."""
    ones = wanted[:, None].astype(ops.xp.int64)
    return sum(ops.reduce("sum", ones, pairs[end], pairs.count, size) for end in "ab")[:, 0]  # type: ignore[index]


def clusters(
    ops: Primitives, nodes: Table, pairs: Table, linked: Array, name: str, min_size: int = 1
) -> tuple[Array, Table]:
    """The connected components of at least ``min_size`` nodes, ordered by their first node.

    Returns each node's component, or -1, and a table with each one's ``first`` node and ``size``.
    """
    xp = ops.xp
    root = ops.components(pairs, linked, nodes.capacity)
    size = ops.reduce("sum", xp.ones_like(root)[:, None], root, nodes.count, nodes.capacity)[:, 0]
    wanted = size >= min_size
    found = ops.repeat(wanted, nodes.count, name)
    table = Table({"first": found["row"], "size": size[found["row"]]}, found.count)
    return xp.minimum(renumber(ops, wanted), table.capacity - 1)[root], table
