"""Removal of text found twice: on two levels, in two channels, or in both polarities."""

from __future__ import annotations

from gpudetect import geometry
from gpudetect.backend.protocol import Primitives
from gpudetect.relations import aggregate
from gpudetect.table import Array, Table

_SMALL_PRINT = 0.35
_WEIGHT_IF_SURE = 2 / 3


def unrivalled(
    ops: Primitives, table: Table, rank: Array, limit: float, name: str, sure: Array | None = None
) -> Array:
    """Which rectangles have at most ``limit`` of their area under better ones of their frame.

    A better one that lies inside a rectangle hides it too, at a lower weight. One that is itself
    beaten hides nothing, so the question is asked three times: first of all rivals, then of those
    that the last answer left standing. Ties go to the earlier row.

    A line's box has room for other text, as between its descenders. So more of it is needed to
    hide a line that is ``sure``, and it does not hide one that is also far smaller.
    """
    xp, rect = ops.xp, table["rect"]
    pairs = ops.neighbours(geometry.bounds(xp, rect), table["frame"], table.count, name)
    a, b = pairs["a"], pairs["b"]
    first_wins = rank[a] >= rank[b]
    winner, loser = xp.where(first_wins, a, b), xp.where(first_wins, b, a)
    hidden = geometry.share_inside(xp, rect[loser], rect[winner])
    if sure is not None:
        small = rect[loser, geometry.HEIGHT] < _SMALL_PRINT * rect[winner, geometry.HEIGHT]
        hidden = xp.where(sure[loser], xp.where(small, 0, hidden * _WEIGHT_IF_SURE), hidden)
    hidden = xp.maximum(hidden, geometry.share_inside(xp, rect[winner], rect[loser]) * 0.6)
    standing = xp.ones(table.capacity, bool)
    for _ in range(3):
        shares = hidden * standing[winner]
        standing = aggregate(ops, "sum", shares, loser, pairs.count, table.capacity) <= limit
    return standing
