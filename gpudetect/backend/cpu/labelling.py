"""Hysteresis, numbering and statistics of regions, which stay as runs: no label image is made."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.arrays import Features, Rows
from gpudetect.backend.cpu import masks, shapes
from gpudetect.backend.cpu.patches import cuts_for, sampler, voter
from gpudetect.backend.cpu.rows import OFFSET, rows_of
from gpudetect.backend.cpu.runs import CONTRAST, JOINS, KIND, START, STOP, STRONGS, connect, counted
from gpudetect.backend.hog import Grid
from gpudetect.backend.jit import compiled
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import MASK_TILE, REGION, SHAPE_FEATURES, Accountant
from gpudetect.backend.threads import even_cuts, spread, weighted_cuts

_RUNS_PER_THREAD = 10_000
_SHAPES_PER_THREAD = 4000
_TILES_PER_THREAD = 500


class RunSegmentation:
    """See `Segmentation`."""

    def __init__(
        self, classes: np.ndarray, planes: Planes, accountant: Accountant | None = None
    ) -> None:
        self._planes, self._rows = planes, rows_of(planes)
        runs, first, owner = connect(classes, planes, accountant)
        # No region leaves its plane, so the threads share out whole planes.
        tops = self._rows.first
        cuts = weighted_cuts(np.diff(first[tops]), _RUNS_PER_THREAD)
        before = np.zeros(len(tops), np.int64)
        spread(_number, cuts, tops, runs, first, owner, np.zeros(len(runs), bool), before[1:])
        np.cumsum(before, out=before)
        if accountant:
            accountant.regions(counted(before, planes))
        self.regions = np.zeros(before[-1], REGION)
        spread(_measure, cuts, tops, runs, first, owner, before, self.regions)
        self._labels = masks.Labels(self.regions, tops, first, runs, owner)

    def shapes(self, regions: Rows) -> Features:
        """See `Segmentation.shapes`."""
        chosen = np.arange(len(self.regions)) if regions is None else regions
        out = np.empty((len(chosen), SHAPE_FEATURES), np.float32)
        cuts = even_cuts(len(chosen), _SHAPES_PER_THREAD)
        spread(shapes.describe, cuts, self.regions, chosen, self._planes.info, shapes.LOGS, out)
        return Features(out)

    def painted(self, values: np.ndarray) -> np.ndarray:
        """See `Segmentation.painted`."""
        image, rows, labels = np.zeros(self._planes.size, values.dtype), self._rows, self._labels
        runs = labels.runs, labels.first_run, labels.owner
        spread(_paint, rows.cuts, rows.table, *runs, values, image)
        return image

    def sample(self, patches: np.ndarray, points: np.ndarray) -> np.ndarray:
        """See `Segmentation.sample`."""
        out = np.empty((len(patches), len(points)), np.uint8)
        spread(
            masks.sample, cuts_for(patches, (1, len(points))), self._labels, patches, points, out
        )
        return out

    def hog(self, patches: np.ndarray, grid: Grid) -> np.ndarray:
        """See `Segmentation.hog`."""
        out = np.empty((len(patches), grid.size), np.float32)
        tables = sampler(grid.samples), voter(grid)
        spread(masks.hog, cuts_for(patches, grid.samples), self._labels, patches, *tables, out)
        return out

    def tiles(self, corners: np.ndarray) -> np.ndarray:
        """See `Segmentation.tiles`."""
        out = np.zeros((len(corners), MASK_TILE), np.uint16)
        spread(masks.tiles, even_cuts(len(corners), _TILES_PER_THREAD), self._labels, corners, out)
        return out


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
    """Number the regions through the batch, and fill their `REGION` records in ``out``."""
    plane = start
    for row in range(tops[start], tops[stop]):
        plane += row == tops[plane + 1]
        y, base = row - tops[plane], before[plane]
        for run in range(np.uint64(first[row]), np.uint64(first[row + 1])):
            if owner[run] < 0:
                continue
            owner[run] += base
            region = out[np.uint32(owner[run])]
            left, right = np.int64(runs[run, START]), np.int64(runs[run, STOP])
            if region.area == 0:
                region.plane = plane
                region.polarity = runs[run, KIND]
                region.x0 = left
                region.y0 = y
            length = right - left
            sum_x = length * (left + right - 1) >> 1
            squares = np.uint64((length - 1) * length * (2 * length - 1)) // np.uint64(6)
            region.x0, region.x1, region.y1 = min(region.x0, left), max(region.x1, right), y + 1
            region.area += length
            region.runs += 1
            region.joins += runs[run, JOINS]
            region.strong += runs[run, STRONGS]
            region.contrast += runs[run, CONTRAST]
            region.sum_x += sum_x
            region.sum_y += length * y
            region.sum_xx += length * left * (right - 1) + np.int64(squares)
            region.sum_xy += sum_x * y
            region.sum_yy += length * y * y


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
