"""Hysteresis, numbering and statistics of regions, which stay as runs: no label image is made."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpudetect.backend.cpu import shapes
from gpudetect.backend.cpu.loops import compiled
from gpudetect.backend.cpu.rows import OFFSET, rows_of
from gpudetect.backend.cpu.runs import CONTRAST, JOINS, KIND, START, STOP, STRONGS, connect
from gpudetect.backend.cpu.tables import host_table
from gpudetect.backend.cpu.threads import Scratch, even_cuts, spread, weighted_cuts
from gpudetect.backend.protocol import REGION_COLUMNS
from gpudetect.planes import Planes

_REGIONS_PER_THREAD = 64
_RUNS_PER_THREAD = 10_000


class RunSegmentation:
    """See `Segmentation`."""

    def __init__(self, classes: np.ndarray, planes: Planes) -> None:
        self._size = planes.size
        self._rows = rows_of(planes)
        self._runs, self._first, self._owner = connect(classes, self._rows)
        # No region leaves its plane, so the threads share out whole planes.
        tops = np.append(self._rows.first, len(self._rows.table))
        cuts = weighted_cuts(np.diff(self._first[tops]), _RUNS_PER_THREAD)
        runs, before = (tops, self._runs, self._first, self._owner), np.zeros_like(tops)
        spread(_number, cuts, *runs, np.zeros(len(self._runs), bool), before[1:])
        np.cumsum(before, out=before)
        measured = np.zeros((before[-1], len(REGION_COLUMNS)), np.int64)
        spread(_measure, cuts, *runs, before, measured)
        self.regions = host_table(**dict(zip(REGION_COLUMNS, measured.T, strict=True)))

    def labels(self) -> np.ndarray:
        """See `Segmentation.labels`."""
        return self.painted(np.arange(1, self.regions.capacity + 1, dtype=np.int32))

    def painted(self, values: np.ndarray) -> np.ndarray:
        """See `Segmentation.painted`."""
        image, rows = np.zeros(self._size, values.dtype), self._rows
        runs = self._runs, self._first, self._owner
        spread(_paint, rows.cuts, rows.table, *runs, np.ascontiguousarray(values), image)
        return image

    def sample(
        self, region: np.ndarray, affine: np.ndarray, points: np.ndarray, count: np.ndarray
    ) -> np.ndarray:
        """See `Segmentation.sample`."""
        out = np.zeros((len(region), len(points)), np.uint8)
        cuts = even_cuts(int(count[0]), _REGIONS_PER_THREAD)
        spread(shapes.sample, cuts, *self._shapes(region), affine.copy(), points.copy(), out)
        return out

    def outlines(
        self, region: np.ndarray, points: int, count: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `Segmentation.outlines`."""
        out = np.zeros((len(region), points, 2), np.float32)
        lengths = np.zeros(len(region), np.int64)
        cuts = even_cuts(int(count[0]), _REGIONS_PER_THREAD)
        *painted, canvas = self._shapes(region)
        steps = Scratch(4 * canvas.shape, np.uint8)
        spread(shapes.outline, cuts, *painted, canvas, steps, out, lengths)
        return out, lengths

    def _shapes(self, region: np.ndarray) -> tuple[Any, ...]:
        """The arguments from which `shapes` paints these regions."""
        x0, y0, x1, y1, plane = (self.regions[n][region] for n in ("x0", "y0", "x1", "y1", "plane"))
        boxes = np.column_stack([region, self._rows.first[plane] + y0, x0, y0, x1 - x0, y1 - y0])
        canvas = Scratch(int(((x1 - x0 + 2) * (y1 - y0 + 2)).max(initial=0)), np.uint8)
        return boxes, self._runs, self._first, self._owner, canvas


@compiled
def _number(
    start: int, stop: int, tops: np.ndarray, runs: np.ndarray, first: np.ndarray,
    parent: np.ndarray, strong: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """Replace each run's parent with its region's number in its plane, or -1 if none is strong."""
    for plane in range(start, stop):
        begin, end = np.uint32(first[tops[plane]]), np.uint32(first[tops[plane + 1]])
        for run in range(begin, end):
            root = np.uint32(parent[np.uint32(parent[run])])
            parent[run] = root
            strong[root] |= runs[run, STRONGS] > 0
        regions = 0
        for run in range(begin, end):
            root, founds = np.uint32(parent[run]), strong[run]
            parent[run] = regions if founds else -1
            parent[run] = parent[root]
            regions += founds
        counts[plane] = regions


@compiled
def _measure(
    start: int, stop: int, tops: np.ndarray, runs: np.ndarray, first: np.ndarray,
    owner: np.ndarray, before: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Number the regions through the batch, and fill ``out``: its columns are `REGION_COLUMNS`."""
    plane = start
    for row in range(tops[start], tops[stop]):
        plane += row == tops[plane + 1]
        y, base = row - tops[plane], before[plane]
        for run in range(np.uint64(first[row]), np.uint64(first[row + 1])):
            if owner[run] < 0:
                continue
            region = np.uint32(owner[run] + base)
            owner[run] = region
            left, right = np.int64(runs[run, START]), np.int64(runs[run, STOP])
            if out[region, 7] == 0:
                out[region, 0], out[region, 1] = plane, runs[run, KIND]
                out[region, 2], out[region, 3], out[region, 4] = left, left, y
            length = right - left
            sum_x = length * (left + right - 1) >> 1
            out[region, 3] = min(out[region, 3], left)
            out[region, 5] = max(out[region, 5], right)
            out[region, 6] = y + 1
            out[region, 7] += length
            out[region, 8] += sum_x
            out[region, 9] += length * y
            squares = np.uint64((length - 1) * length * (2 * length - 1)) // np.uint64(6)
            out[region, 10] += length * left * (right - 1) + np.int64(squares)
            out[region, 11] += sum_x * y
            out[region, 12] += length * y * y
            out[region, 13] += 1
            out[region, 14] += runs[run, JOINS]
            out[region, 15] += runs[run, STRONGS]
            out[region, 16] += runs[run, CONTRAST]


@compiled
def _paint(
    start: int, stop: int, rows: np.ndarray, runs: np.ndarray, first: np.ndarray,
    owner: np.ndarray, values: np.ndarray, image: np.ndarray,
) -> None:  # fmt: skip
    for row in range(start, stop):
        line = image[rows[row, OFFSET] :]
        for run in range(first[row], first[row + 1]):
            if owner[run] >= 0:
                value = values[owner[run]]
                for x in range(np.uint32(runs[run, START]), np.uint32(runs[run, STOP])):
                    line[x] = value
