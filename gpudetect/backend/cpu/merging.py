"""Merging of small homogeneous regions into the region that bounds them."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cpu.rows import HEIGHT, OFFSET, PITCH, WIDTH, Y, rows_of
from gpudetect.backend.cpu.runs import START, STOP, connect
from gpudetect.backend.jit import compiled
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import BRIGHT, CLASS_BITS, DARK, MIDDLE, Accountant


def merge_flat(
    classes: np.ndarray, planes: Planes, max_area: int, accountant: Accountant | None = None
) -> None:
    """See `Primitives.merge_flat`."""
    rows = rows_of(planes)
    runs = connect(classes, planes, accountant, flat=True)
    area, bounding = np.zeros(len(runs.parent), np.int64), np.zeros(len(runs.parent), np.uint8)
    _merge(rows.table, classes, max_area, *runs, area, bounding)


@compiled
def _merge(
    rows: np.ndarray, classes: np.ndarray, max_area: int,
    table: np.ndarray, first: np.ndarray, root: np.ndarray, area: np.ndarray, bounding: np.ndarray,
) -> None:  # fmt: skip
    for run in range(len(root)):
        root[run] = root[root[run]]  # One pass is enough, as parents come before their children.
        area[root[run]] += table[run, STOP] - table[run, START]

    # FLAT is 0 and MIDDLE is DARK | BRIGHT, so the OR of the neighbours says whether they agree.
    for row in range(len(rows)):
        offset, pitch, y = rows[row, OFFSET], rows[row, PITCH], rows[row, Y]
        for run in range(first[row], first[row + 1]):
            start, stop = table[run, START], table[run, STOP]
            on_edge = y in (0, rows[row, HEIGHT] - 1) or start == 0 or stop == rows[row, WIDTH]
            if on_edge or area[root[run]] > max_area:
                bounding[root[run]] = MIDDLE
                continue
            seen = classes[offset + start - 1] | classes[offset + stop]
            for at in range(offset + start, offset + stop):
                seen |= classes[at - pitch] | classes[at + pitch]
            bounding[root[run]] |= seen & CLASS_BITS

    for row in range(len(rows)):
        for run in range(first[row], first[row + 1]):
            if bounding[root[run]] in (DARK, BRIGHT):
                for x in range(table[run, START], table[run, STOP]):
                    classes[rows[row, OFFSET] + x] |= bounding[root[run]]
