"""Connected components of horizontal runs, by union-find."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.backend.cpu.loops import compiled
from gpudetect.backend.cpu.rows import OFFSET, WIDTH, Rows, Y
from gpudetect.backend.cpu.threads import Scratch, spread
from gpudetect.backend.protocol import CLASS_BITS, CONTRAST_SHIFT, STRONG

START, STOP, KIND, JOINS, STRONGS, CONTRAST = range(6)

_BYTES = np.arange(256, dtype=np.int64)
_TALLY = (_BYTES & STRONG > 0).astype(np.int64) << 32 | _BYTES >> CONTRAST_SHIFT
"""A pixel's two contributions to its run in one word, so that one running sum serves both."""


class Runs(NamedTuple):
    """Maximal runs of one class, in raster order."""

    table: np.ndarray
    """(N, 6) int32: x range, class, pixels below its own class, strong pixels, contrast."""
    first: np.ndarray
    """(R + 1,) the first run of each row."""
    parent: np.ndarray
    """(N,) int32: an earlier run of the same component, or the run itself if it is the first."""


def connect(classes: np.ndarray, rows: Rows, lowest: int, highest: int) -> Runs:
    """The runs of the classes ``lowest`` to ``highest``, joined where they share an edge."""
    first = np.zeros(len(rows.table) + 1, np.int64)
    spread(_count, rows.cuts, rows.table, classes, lowest, highest, first[1:])
    np.cumsum(first, out=first)
    runs = Runs(np.empty((first[-1], 6), np.int32), first, np.empty(first[-1], np.int32))
    scratch = Scratch(rows.widest + 1, np.uint32), Scratch(rows.widest + 1, np.int64)
    spread(_extract, rows.cuts, rows.table, classes, lowest, highest, _TALLY, *runs, *scratch)
    for seam in rows.cuts[1:-1]:
        if rows.table[seam, Y]:
            _join(seam, *runs)
    return runs


@compiled
def unite(parent: np.ndarray, a: int, b: int) -> None:
    """Merge two sets under the smaller of their roots, halving the paths on the way."""
    a, b = np.uint32(a), np.uint32(b)  # type: ignore[assignment]
    while parent[a] != a:
        parent[a] = parent[np.uint32(parent[a])]
        a = np.uint32(parent[a])  # type: ignore[assignment]
    while parent[b] != b:
        parent[b] = parent[np.uint32(parent[b])]
        b = np.uint32(parent[b])  # type: ignore[assignment]
    parent[max(a, b)] = min(a, b)


@compiled
def flatten(parent: np.ndarray) -> None:
    """Point every node at its root. One pass is enough, as parents come before their children."""
    for node in range(len(parent)):
        parent[node] = parent[np.uint32(parent[node])]


@compiled
def _count(
    start: int, stop: int, rows: np.ndarray, classes: np.ndarray, lowest: int, highest: int,
    counts: np.ndarray,
) -> None:  # fmt: skip
    u8 = np.uint8
    for row in range(start, stop):
        line = classes[rows[row, OFFSET] :]
        after = line[1:]
        total = np.int32(lowest <= line[0] & CLASS_BITS <= highest)
        for x in range(rows[row, WIDTH] - 1):
            kind = u8(after[x] & CLASS_BITS)
            wanted = u8(kind - u8(lowest)) <= u8(highest - lowest)
            total = np.int32(total + (wanted & (kind != u8(line[x] & CLASS_BITS))))
        counts[row] = total


@compiled
def _extract(
    start: int, stop: int, rows: np.ndarray, classes: np.ndarray, lowest: int, highest: int,
    tally: np.ndarray, table: np.ndarray, first: np.ndarray, parent: np.ndarray,
    edges: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    u64 = np.uint64
    for row in range(start, stop):
        if first[row] == first[row + 1]:
            continue
        line, width = classes[rows[row, OFFSET] :], rows[row, WIDTH]
        # Both loops store first and then decide whether to advance: branches would be mispredicted.
        found, total, previous = u64(0), 0, -1
        for x in range(width):
            edges[found], sums[found] = x, total
            kind = line[x] & CLASS_BITS
            found += u64(kind != previous)
            previous = kind
            total += tally[line[x]]
        edges[found], sums[found] = width, total
        run, edge = u64(first[row]), u64(0)
        while run < u64(first[row + 1]):
            kind, after = line[edges[edge]] & CLASS_BITS, edge + u64(1)
            total = sums[after] - sums[edge]
            table[run, START], table[run, STOP] = edges[edge], edges[after]
            table[run, KIND], table[run, JOINS] = kind, 0
            table[run, STRONGS], table[run, CONTRAST] = total >> 32, total & 0xFFFFFFFF
            parent[run] = run
            run += u64((kind >= lowest) & (kind <= highest))
            edge = after
        if row > start and rows[row, Y]:
            _join(row, table, first, parent)


@compiled
def _join(row: int, table: np.ndarray, first: np.ndarray, parent: np.ndarray) -> None:
    """Unite the runs of a row with those that they touch in the row above."""
    u64 = np.uint64
    upper, lower, middle, end = (
        u64(first[row - 1]),
        u64(first[row]),
        u64(first[row]),
        u64(first[row + 1]),
    )
    while upper < middle and lower < end:
        upper_stop, lower_stop = table[upper, STOP], table[lower, STOP]
        shared = min(upper_stop, lower_stop) - max(table[upper, START], table[lower, START])
        if (shared > 0) & (table[upper, KIND] == table[lower, KIND]):
            if table[lower, JOINS] == 0 and parent[lower] == lower:
                parent[lower] = parent[upper]
            else:
                unite(parent, upper, lower)  # type: ignore[arg-type]
            table[lower, JOINS] += shared
        upper += u64(upper_stop <= lower_stop)
        lower += u64(lower_stop <= upper_stop)
