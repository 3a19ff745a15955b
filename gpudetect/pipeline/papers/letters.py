"""The measures of single letters that validation averages (Fabrizio, section 5)."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.pipeline.papers.shapes import Shapes

_EROSIONS = 8
_HULL_POINTS = 48
_HULL_SIDES = 16


def thickness(shapes: Shapes) -> np.ndarray:
    """The mean stroke width in the plane's pixels, by successive erosions.

    Across a stroke ``w`` wide, the pixels outlast ``w / 4 + 1 / 2`` erosions on average, their
    own removal included.
    """
    xp = shapes.xp
    area, depth = (x.sum(axis=(1, 2), dtype=xp.float32) for x in (shapes.glyph, depths(shapes)))
    in_glyph = shapes.ops.download(xp.maximum(4 * depth / xp.maximum(area, 1) - 2, 1))
    shapes.ops.wait()
    return in_glyph * shapes.glyph_step


def depths(shapes: Shapes) -> Array:
    """How many erosions it takes to remove each pixel of `Shapes.glyph`, up to nine."""
    mask = depth = shapes.glyph
    for _ in range(_EROSIONS):
        mask = eroded(shapes.xp, mask)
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


def solidity(shapes: Shapes) -> np.ndarray:
    """The surface over that of the convex hull, taken as a polygon of sixteen fixed directions."""
    outline, normals = shapes.outline(_HULL_POINTS), _normals()
    # A pixel reaches half its diagonal's projection past its centre.
    support = (outline @ normals).max(axis=1) + np.abs(normals).sum(axis=0) / 2
    turn = 2 * np.pi / _HULL_SIDES
    beside = np.roll(support, 1, axis=1) + np.roll(support, -1, axis=1)
    sides = (beside - 2 * np.cos(turn) * support) / np.sin(turn)
    return np.minimum(shapes.table["area"] / np.maximum((support * sides).sum(axis=1) / 2, 1), 1)


@cache
def _normals() -> np.ndarray:
    angles = np.arange(_HULL_SIDES) * (2 * np.pi / _HULL_SIDES)
    return np.array([np.cos(angles), np.sin(angles)], np.float32)
