"""The measures of single letters that validation averages (Fabrizio, section 5)."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from gpudetect.describe.regions import Regions
from gpudetect.table import Array, Table

_EROSIONS = 8
_HULL_POINTS = 48
_HULL_SIDES = 16


def perimeter(table: Table) -> Array:
    """The number of pixel edges between each region and its surroundings, holes included."""
    return 2 * (table["runs"] + table["area"] - table["joins"])


def thickness(regions: Regions) -> Array:
    """The mean stroke width in the plane's pixels, by successive erosions.

    Across a stroke ``w`` wide, the pixels outlast ``w / 4 + 1 / 2`` erosions on average, their
    own removal included.
    """
    xp = regions.xp
    area, depth = (x.sum(axis=(1, 2), dtype=xp.float32) for x in (regions.glyph, depths(regions)))
    return xp.maximum(4 * depth / xp.maximum(area, 1) - 2, 1) * regions.glyph_step


def depths(regions: Regions) -> Array:
    """How many erosions it takes to remove each pixel of `Regions.glyph`, up to nine."""
    mask = depth = regions.glyph
    for _ in range(_EROSIONS):
        mask = eroded(regions.xp, mask)
        depth = depth + mask
    return depth


def eroded(xp: Any, masks: Array, outside: int = 0) -> Array:
    """(N, H, W) masks eroded by a 3x3 cross. Their outermost pixels become ``outside``."""
    # Taken as one long row, the masks need four shifts and no short inner loops.
    flat, width = masks.reshape(-1), masks.shape[2]
    out = xp.array(flat)
    for shift in (1, width):
        out[shift:] &= flat[:-shift]
        out[:-shift] &= flat[shift:]
    out = out.reshape(masks.shape)
    out[:, :: masks.shape[1] - 1] = outside
    out[:, :, :: width - 1] = outside
    return out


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
