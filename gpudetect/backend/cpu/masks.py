"""A region's own pixels: sampled at given points, as a HOG, or cut into tiles."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpudetect.backend.cpu.patches import Sampler, Voter, vote, voting_scratch
from gpudetect.backend.cpu.runs import START, STOP
from gpudetect.backend.hog import MASK_LEVEL
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.protocol import FIXED_BITS, MASK_TILE

_HALF = 1 << (FIXED_BITS - 1)


class Labels(NamedTuple):
    """The way from a region to its pixels."""

    regions: np.ndarray
    top_row: np.ndarray
    """Each plane's first row, among the rows of the whole batch."""
    first_run: np.ndarray
    """Each of those rows' first run."""
    runs: np.ndarray
    owner: np.ndarray
    """Each run's region, or -1."""


@compiled
def sample(
    start: int, stop: int, labels: Labels, patches: np.ndarray, points: np.ndarray, out: np.ndarray
) -> None:
    """See `Segmentation.sample`."""
    canvas = _canvas_for(labels, patches[start:stop])
    for row in range(start, stop):
        patch = patches[row]
        region = _paint(labels, patch.source, canvas)
        for point in range(len(points)):
            u, v = points[point, 0], points[point, 1]
            x = patch.x0 + ((patch.xu * u + patch.xv * v) >> FIXED_BITS)
            y = patch.y0 + ((patch.yu * u + patch.yv * v) >> FIXED_BITS)
            out[row, point] = canvas[_nearest(region, x, y)]


@compiled
def hog(
    start: int, stop: int, labels: Labels, patches: np.ndarray, sampler: Sampler, voter: Voter,
    out: np.ndarray,
) -> None:  # fmt: skip
    """See `Segmentation.hog`."""
    canvas, grey = _canvas_for(labels, patches[start:stop]), np.empty(len(sampler.u), np.uint8)
    keys, sums = voting_scratch(voter)
    for row in range(start, stop):
        patch, histograms = patches[row], out[row]
        region = _paint(labels, patch.source, canvas)
        for at in range(len(grey)):
            x = patch.x0 + patch.xu * sampler.u[at] + patch.xv * sampler.v[at]
            y = patch.y0 + patch.yu * sampler.u[at] + patch.yv * sampler.v[at]
            grey[at] = canvas[_nearest(region, x, y)] * MASK_LEVEL
        vote(grey, voter, keys, sums, histograms)
        for slot in range(len(histograms)):
            histograms[slot] = np.sqrt(histograms[slot])


@compiled
def tiles(start: int, stop: int, labels: Labels, corners: np.ndarray, out: np.ndarray) -> None:
    """See `Segmentation.tiles`. ``out`` is zero at first."""
    runs, owner, first_run = labels.runs, labels.owner, labels.first_run
    for tile in range(start, stop):
        number, left, top = corners[tile, 0], corners[tile, 1], corners[tile, 2]
        region = labels.regions[number]
        for y in range(max(top, region.y0), min(top + MASK_TILE, region.y1)):
            row = labels.top_row[region.plane] + y
            run, end = _run_at(runs, first_run[row], first_run[row + 1], left), first_run[row + 1]
            while run < end and runs[run, START] < left + MASK_TILE:
                if owner[run] == number and runs[run, STOP] > left:
                    first, last = max(runs[run, START] - left, 0), runs[run, STOP] - left
                    out[tile, y - top] |= (1 << min(last, MASK_TILE)) - (1 << first)
                run += 1


@jitable
def _run_at(runs: np.ndarray, first: int, end: int, x: int) -> int:
    """The last run from ``first`` to ``end`` that starts at or before ``x``, or else the first."""
    span = end - first
    while span > 1:
        half = span >> 1
        first += half * (runs[np.uint64(first + half), START] <= x)
        span -= half
    return first


@jitable
def _canvas_for(labels: Labels, patches: np.ndarray) -> np.ndarray:
    size = 0
    for row in range(len(patches)):
        region = labels.regions[patches[row].source]
        size = max(size, (region.x1 - region.x0 + 2) * (region.y1 - region.y0 + 2))
    return np.empty(size, np.uint8)


@jitable
def _paint(labels: Labels, number: int, canvas: np.ndarray) -> tuple[int, int, int, int]:
    """Put a region on the canvas, with an empty border of one pixel.

    Returns the x and y of the canvas's first pixel in the plane, and its width and height.
    """
    region = labels.regions[number]
    runs = labels.runs
    owner = labels.owner
    first_run = labels.first_run
    left, top = region.x0 - 1, region.y0 - 1
    width, height = region.x1 - left + 1, region.y1 - top + 1
    for at in range(width * height):
        canvas[at] = 0
    for y in range(region.y0, region.y1):
        row = labels.top_row[region.plane] + y
        run, end = _run_at(runs, first_run[row], first_run[row + 1], left + 1), first_run[row + 1]
        while run < end and runs[run, START] < region.x1:
            if owner[run] == number:
                for x in range(runs[run, START], runs[run, STOP]):
                    canvas[np.uint64((y - top) * width + x - left)] = 1
            run += 1
    return left, top, width, height


@jitable
def _nearest(canvas: tuple[int, int, int, int], x: int, y: int) -> Any:
    """The index on a painted canvas of the pixel nearest to a fixed-point position."""
    left, top, width, height = canvas
    x, y = ((x + _HALF) >> FIXED_BITS) - left, ((y + _HALF) >> FIXED_BITS) - top
    return np.uint64(min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1))
