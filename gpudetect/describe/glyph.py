"""A HOG of each region's own mask, which tells a letter whatever lies round it."""

from __future__ import annotations

from gpudetect.describe.context import BINS, CELL
from gpudetect.describe.hog import of_patches
from gpudetect.describe.regions import Regions
from gpudetect.table import Array

_NARROWEST = 0.4
"""A mask is stretched to a square, but a thin bar stays a bar."""


def glyph(regions: Regions, cells: int) -> Array:
    """(N, cells * cells * 8): the roots of histograms over the mask, stretched to fill them."""
    ops, xp, table, side = regions.ops, regions.xp, regions.table, cells * CELL + 2
    width, height = regions.size
    across = xp.maximum(width, _NARROWEST * height) / (side - 3)
    down = xp.maximum(height, _NARROWEST * width) / (side - 3)
    x0 = table["x0"] + (width - 1 - across * (side - 1)) / 2
    y0 = table["y0"] + (height - 1 - down * (side - 1)) / 2
    masks = regions.upright(x0, y0, across, down, side) * 16
    grid = of_patches(ops, masks, table.count, CELL, BINS)
    return xp.sqrt(grid.reshape(len(grid), cells * cells * BINS))
