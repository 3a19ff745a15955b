"""Connected components of horizontal runs, by union-find."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.backend.cpu.bits import (
    LIGHT,
    STARTS,
    WANTED,
    accumulate,
    before,
    first_bit,
    mask,
    ones,
)
from gpudetect.backend.cpu.rows import OFFSET, PITCH, WIDTH, Y, rows_of
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import BRIGHT, CLASS_BITS, DARK, FLAT, Accountant, Count
from gpudetect.backend.threads import spread
from gpudetect.backend.union_find import unite

START, STOP, KIND, JOINS, STRONGS, CONTRAST = range(6)


class Runs(NamedTuple):
    """Maximal runs of one class, in raster order."""

    table: np.ndarray
    """(N, 6) int32: x range, class, pixels below its own class, strong pixels, contrast."""
    first: np.ndarray
    """(R + 1,) the first run of each row."""
    parent: np.ndarray
    """(N,) int32: an earlier run of the same component, or the run itself if it is the first."""


def connect(
    classes: np.ndarray, planes: Planes, accountant: Accountant | None, *, flat: bool = False
) -> Runs:
    """The DARK and BRIGHT runs, or else the FLAT ones, joined where they share an edge."""
    rows = rows_of(planes)
    first, words = np.zeros(len(rows.table) + 1, np.int64), classes.view(np.uint64)
    spread(_count, rows.cuts, rows.table, classes, flat, first[1:])
    np.cumsum(first, out=first)
    if accountant:
        accountant.runs(counted(first[rows.first], planes))
    runs = Runs(np.empty((first[-1], 6), np.int32), first, np.empty(first[-1], np.int32))
    spread(_extract, rows.cuts, rows.table, words, flat, rows.widest, *runs)
    if len(rows.cuts) > 2:
        _sew(np.array(rows.cuts[1:-1]), rows.table, words, flat, rows.widest, first, runs.parent)
    return runs


def counted(before: np.ndarray, planes: Planes) -> Count:
    """A count, from how many come before each plane and then how many there are."""
    return Count(int(before[-1]), lambda: np.diff(before[planes.first_of_frames()]))


@jitable
def _scratch(widest: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for the bit masks of two rows, and for the pairs of runs that `_join` puts off."""
    return np.empty((2, 3, widest // 64 + 2), np.uint64), np.empty((widest + 1, 2), np.uint32)


@compiled
def _count(
    start: int, stop: int, rows: np.ndarray, classes: np.ndarray, flat: int, counts: np.ndarray
) -> None:
    u8 = np.uint8
    lowest, others = u8(FLAT if flat else DARK), u8(0 if flat else BRIGHT - DARK)
    for row in range(start, stop):
        line = classes[rows[row, OFFSET] :]
        after = line[1:]
        total = np.int32(u8(u8(line[0] & CLASS_BITS) - lowest) <= others)
        for x in range(rows[row, WIDTH] - 1):
            kind = u8(after[x] & CLASS_BITS)
            wanted = u8(kind - lowest) <= others
            total = np.int32(total + (wanted & (kind != u8(line[x] & CLASS_BITS))))
        counts[row] = total


@compiled
def _extract(
    start: int, stop: int, rows: np.ndarray, words: np.ndarray, flat: int, widest: int,
    table: np.ndarray, first: np.ndarray, parent: np.ndarray,
) -> None:  # fmt: skip
    u64, (masks, late) = np.uint64, _scratch(widest)
    sums = np.empty((widest // 8 + 2, 4), np.uint64)
    for row in range(start, stop):
        if first[row] == first[row + 1]:
            continue
        own, line = masks[row & 1], words[rows[row, OFFSET] >> 3 :]
        spans = mask(rows[row], words, flat, own)
        begun, ended, last = u64(first[row]), u64(first[row]), u64(0)
        for span in range(spans):
            bits, wanted = own[STARTS, span], own[WANTED, span]
            stops = ((wanted << u64(1)) | last) & (bits | ~wanted)
            last = wanted >> u64(63)
            while bits:
                table[begun, START], parent[begun] = 64 * span + first_bit(bits), begun
                bits, begun = bits & (bits - u64(1)), begun + u64(1)
            while stops:
                table[ended, STOP] = 64 * span + first_bit(stops)
                stops, ended = stops & (stops - u64(1)), ended + u64(1)

        above = words[(rows[row, OFFSET] - rows[row, PITCH] * (rows[row, Y] > 0)) >> 3 :]
        accumulate(line, above, rows[row, Y] > 0, (rows[row, WIDTH] + 7) >> 3, sums)
        for run in range(u64(first[row]), ended):
            left, right = np.uint32(table[run, START]), np.uint32(table[run, STOP])
            to_left, to_right = before(sums, left), before(sums, right)
            table[run, KIND] = (line[left >> 3] >> u64(8 * (left & 7))) & u64(CLASS_BITS)
            table[run, CONTRAST] = to_right[0] - to_left[0]
            table[run, STRONGS] = to_right[1] - to_left[1]
            table[run, JOINS] = to_right[2] - to_left[2]
        if row > start and rows[row, Y] and first[row - 1] < first[row]:
            _join(masks[~row & 1], own, spans, first[row - 1], first[row], parent, late)


@compiled
def _sew(
    seams: np.ndarray, rows: np.ndarray, words: np.ndarray, flat: int, widest: int,
    first: np.ndarray, parent: np.ndarray,
) -> None:  # fmt: skip
    """Join the first row of each thread's part to the last of the part before."""
    masks, late = _scratch(widest)
    for row in seams:
        if rows[row, Y]:
            mask(rows[row - 1], words, flat, masks[0])
            spans = mask(rows[row], words, flat, masks[1])
            _join(masks[0], masks[1], spans, first[row - 1], first[row], parent, late)


@jitable
def _join(
    upper: np.ndarray, lower: np.ndarray, spans: int, first_upper: int, first_lower: int,
    parent: np.ndarray, late: np.ndarray,
) -> None:  # fmt: skip
    """Unite the runs of two rows, given their masks, wherever they begin to touch."""
    u64, waiting = np.uint64, np.uint64(0)
    for span in range(spans):
        upper_starts, lower_starts = upper[STARTS, span], lower[STARTS, span]
        alike = ~(upper[LIGHT, span] ^ lower[LIGHT, span])
        bits = upper[WANTED, span] & lower[WANTED, span] & alike & (upper_starts | lower_starts)
        while bits:
            so_far = bits ^ (bits - u64(1))
            a = u64(first_upper + ones(upper_starts & so_far) - 1)
            b = u64(first_lower + ones(lower_starts & so_far) - 1)
            # A run's first neighbour gives it a parent. The others are few, and wait for a union.
            held = parent[b]
            parent[b] = parent[a] if held == np.int32(b) else held
            late[waiting, 0], late[waiting, 1] = a, b
            waiting += u64(held != np.int32(b))
            bits &= bits - u64(1)
        first_upper += ones(upper_starts)
        first_lower += ones(lower_starts)
    for pair in range(waiting):
        unite(parent, late[pair, 0], late[pair, 1])
