"""A batch as one list of pixel rows, which is what the threads divide."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpudetect.backend.planes import Planes
from gpudetect.backend.threads import weighted_cuts

PIXELS_PER_THREAD = 100_000
OFFSET, PITCH, WIDTH, HEIGHT, Y = range(5)


class Rows(NamedTuple):
    """Every row of every plane, in the buffer's order."""

    table: np.ndarray
    """(R, 5) int64: the row's offset, its plane's pitch, width and height, and its y."""
    first: np.ndarray
    """(P + 1,) the index of each plane's top row, and then the number of rows."""
    cuts: list[int]
    widest: int


@lru_cache(maxsize=8)
def rows_of(planes: Planes) -> Rows:
    """The rows of a batch."""
    heights = planes.info["height"]
    plane = np.repeat(np.arange(len(heights)), heights)
    first = np.append(0, np.cumsum(heights))
    table = np.empty((len(plane), 5), np.int64)
    for column, name in enumerate(("offset", "pitch", "width", "height")):
        table[:, column] = planes.info[name][plane]
    table[:, Y] = np.arange(len(plane)) - first[plane]
    table[:, OFFSET] += table[:, Y] * table[:, PITCH]
    cuts = weighted_cuts(table[:, WIDTH], PIXELS_PER_THREAD)
    return Rows(table, first, cuts, int(planes.info["width"].max()))
