"""A HOG of each region's surroundings, which say more of text than its own shape does."""

from __future__ import annotations

from typing import Any

from gpudetect import geometry, pose
from gpudetect.describe.hog import histograms
from gpudetect.describe.regions import Regions
from gpudetect.fusion import fusable
from gpudetect.geometry import HEIGHT
from gpudetect.table import Array

BINS = 8
CELL = 4
_NOISE = 0.25
"""Added to a patch's mean gradient by direction, so that flat patches are not amplified."""


def context(regions: Regions, rows: int, columns: int, cells_a_height: float) -> Array:
    """(N, rows * columns * 8 + 1): a grid of histograms centred on the pose, and its contrast."""
    return around(regions, pose.of(regions.xp, regions.table), rows, columns, cells_a_height)


def around(
    regions: Regions, square: Array, rows: int, columns: int, cells_a_height: float
) -> Array:
    """`context`, centred on the given squares."""
    xp, side = regions.xp, square[:, HEIGHT]
    along, down = (side * (cells / cells_a_height - 1) / 2 for cells in (columns, rows))
    rect = geometry.grown(xp, square, along, down)
    grid = histograms(regions.pyramid, regions.table, rect, (rows, columns), CELL, BINS)

    def normalise(flat: Array) -> Array:
        return normalised(xp, xp.sqrt(flat), flat.mean(axis=1))

    return regions.ops.by_rows(normalise, grid.reshape(len(grid), rows * columns * BINS))


@fusable
def normalised(xp: Any, roots: Array, energy: Array) -> Array:
    """Square roots of histograms over that of their mean, ``energy``, then its logarithm."""
    energy = energy[:, None] + _NOISE
    out = xp.empty((len(roots), roots.shape[1] + 1), xp.float32)
    xp.multiply(roots, 1 / xp.sqrt(energy), out=out[:, :-1])
    out[:, -1:] = xp.log(energy)
    return out
