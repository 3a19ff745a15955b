"""A batch as one list of pixel rows, which is what the threads divide."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpudetect.backend.cpu.threads import weighted_cuts
from gpudetect.planes import Planes

PIXELS_PER_THREAD = 100_000
OFFSET, PITCH, WIDTH, HEIGHT, PLANE, Y = range(6)


class Rows(NamedTuple):
    """Every row of every plane, in the buffer's order."""

    table: np.ndarray
    """(R, 6) int64: the row's offset, its plane's pitch, width, height and index, and its y."""
    first: np.ndarray
    """(P,) the index of each plane's top row."""
    cuts: list[int]
    widest: int


@lru_cache(maxsize=8)
def rows_of(planes: Planes) -> Rows:
    """The rows of a batch."""
    layout = planes.as_array()
    heights = layout[:, HEIGHT]
    plane = np.repeat(np.arange(len(layout)), heights)
    first = np.cumsum(heights) - heights
    table = np.column_stack([layout[plane, :PLANE], plane, np.arange(len(plane)) - first[plane]])
    table[:, OFFSET] += table[:, Y] * table[:, PITCH]
    cuts = weighted_cuts(table[:, WIDTH], PIXELS_PER_THREAD)
    return Rows(table, first, cuts, int(layout[:, WIDTH].max()))
