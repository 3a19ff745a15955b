"""The measures of single letters that validation averages (Fabrizio, section 5)."""

from __future__ import annotations

from functools import cache

import numpy as np

from gpudetect.describe.regions import Regions
from gpudetect.table import Array

_MASK_SIDE = 32
_EROSIONS = 8
_HULL_POINTS = 48
_HULL_SIDES = 16


def perimeter(regions: Regions) -> Array:
    """The number of pixel edges between each region and its surroundings, holes included."""
    table = regions.table
    return 2 * (table["runs"] + table["area"] - table["joins"])


def thickness(regions: Regions) -> Array:
    """The mean stroke width in the plane's pixels, by successive erosions.

    Across a stroke ``w`` wide, the pixels outlast ``w / 4 + 1 / 2`` erosions on average, their
    own removal included.
    """
    xp, table = regions.xp, regions.table
    step = xp.maximum(table["x1"] - table["x0"], table["y1"] - table["y0"]) / (_MASK_SIDE - 2)
    first = step / 2 + 0.5
    mask = regions.square(table["x0"] - first, table["y0"] - first, step, _MASK_SIDE)
    area = depth = mask.sum(axis=(1, 2), dtype=xp.float32)
    for _ in range(_EROSIONS):
        across = mask[:, 1:-1, :-2] & mask[:, 1:-1, 1:-1] & mask[:, 1:-1, 2:]
        mask = across & mask[:, :-2, 1:-1] & mask[:, 2:, 1:-1]
        depth = depth + mask.sum(axis=(1, 2), dtype=xp.float32)
    return xp.maximum(4 * depth / xp.maximum(area, 1) - 2, 1) * step


def solidity(regions: Regions) -> Array:
    """The surface over that of the convex hull, taken as a polygon of sixteen fixed directions."""
    xp = regions.xp
    outline = regions.outline(_HULL_POINTS)[0]
    normals = regions.ops.constant(_normals())
    # A pixel reaches half its diagonal's projection past its centre.
    support = (outline @ normals).max(axis=1) + xp.abs(normals).sum(axis=0) / 2
    turn = 2 * np.pi / _HULL_SIDES
    beside = xp.roll(support, 1, axis=1) + xp.roll(support, -1, axis=1)
    sides = (beside - 2 * float(np.cos(turn)) * support) / float(np.sin(turn))
    return xp.minimum(regions.table["area"] / xp.maximum((support * sides).sum(axis=1) / 2, 1), 1)


@cache
def _normals() -> np.ndarray:
    angles = np.arange(_HULL_SIDES) * (2 * np.pi / _HULL_SIDES)
    return np.array([np.cos(angles), np.sin(angles)], np.float32)
