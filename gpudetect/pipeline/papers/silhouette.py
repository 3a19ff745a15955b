"""Zini's features of a region's shape (Table 1), other than its moments. Each is (N, D) float32.

Those that need pixels take `Shapes.glyph`, so they do not depend on the region's size, and are
worked out on the backend. The others follow from its record or its outline, on the host.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.pipeline.papers import letters
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.regions import perimeter

_OUTLINE_POINTS = 32


def columns(xp: Any, *values: Array) -> Array:
    """(N,) measures side by side, as float32."""
    return xp.stack(values, axis=1).astype(xp.float32)


def aspect_ratio(shapes: Shapes) -> Array:
    """The logarithm of the bounding box's width over its height."""
    width, height = shapes.size
    return columns(np, np.log(width / height))


def occupy_ratio(shapes: Shapes) -> Array:
    """The share of the bounding box that the region fills."""
    width, height = shapes.size
    return columns(np, shapes.table["area"] / (width * height))


def run_length(shapes: Shapes) -> Array:
    """The mean number of runs in a row and in a column, then their mean lengths in heights.

    All four are logarithms.
    """
    (width, height), (across, down), area = shapes.size, _runs(shapes), shapes.table["area"]
    values = across / height, down / width, area / (across * height), area / (down * height)
    return np.log(columns(np, *values))


def direction_variations(shapes: Shapes) -> Array:
    """The mean absolute turn, in radians, between 32 equal steps round the contour."""
    outline = shapes.outline(_OUTLINE_POINTS)
    step = np.roll(outline, -1, axis=1) - outline
    after = np.roll(step, -1, axis=1)
    cross = step[:, :, 0] * after[:, :, 1] - step[:, :, 1] * after[:, :, 0]
    return columns(np, np.arctan2(np.abs(cross), (step * after).sum(axis=2)).mean(axis=1))


def roughness_open(shapes: Shapes) -> Array:
    """The share of the region that an opening by a 3x3 cross removes (Zhu et al.)."""
    xp, mask = shapes.xp, shapes.glyph
    opened = 1 - letters.eroded(xp, 1 - letters.eroded(xp, mask), outside=1)
    return columns(xp, 1 - _count(xp, opened) / xp.maximum(_count(xp, mask), 1))


def roughness_close(shapes: Shapes) -> Array:
    """What a closing by a 3x3 cross adds, over the region's surface."""
    xp, mask = shapes.xp, shapes.glyph
    closed = letters.eroded(xp, 1 - letters.eroded(xp, 1 - mask, outside=1))
    return columns(xp, _count(xp, closed) / xp.maximum(_count(xp, mask), 1) - 1)


def holes(shapes: Shapes) -> Array:
    """The number of holes, up to 4: one less the Euler number, pixels - edges + squares."""
    xp, mask = shapes.xp, shapes.glyph
    across, down = mask[:, :, 1:] & mask[:, :, :-1], mask[:, 1:] & mask[:, :-1]
    squares = across[:, 1:] & across[:, :-1]
    euler = _count(xp, mask) - _count(xp, across) - _count(xp, down) + _count(xp, squares)
    return columns(xp, xp.clip(1 - euler, 0, 4))


def perimeter_length(shapes: Shapes) -> Array:
    """The logarithm of the perimeter over the root of the surface."""
    return columns(np, np.log(perimeter(shapes.table) / np.sqrt(shapes.table["area"])))


def correlation_mean(shapes: Shapes) -> Array:
    """The share of pixels unlike the one before them in a row, and in a column: their mean."""
    across, down = _runs(shapes)
    return columns(np, (across + down) / (2 * shapes.table["area"]))


def correlation_min(shapes: Shapes) -> Array:
    """The lesser of the two shares of `correlation_mean`."""
    return columns(np, np.minimum(*_runs(shapes)) / shapes.table["area"])


def correlation_lines(shapes: Shapes) -> Array:
    """The share of pixels that none of the three in the line above them continues."""
    xp, mask = shapes.xp, shapes.glyph
    above = mask[:, :-1, :-2] | mask[:, :-1, 1:-1] | mask[:, :-1, 2:]
    new = mask[:, 1:, 1:-1] & (1 - above)
    return columns(xp, _count(xp, new) / xp.maximum(_count(xp, mask), 1))


def stroke_width(shapes: Shapes) -> Array:
    """The mean stroke width in heights, and its deviation over that mean.

    Widths are read along the ridges of `letters.depths`.
    """
    xp, depth = shapes.xp, letters.depths(shapes)
    middle = depth[:, 1:-1, 1:-1]
    around = xp.maximum(
        xp.maximum(depth[:, :-2, 1:-1], depth[:, 2:, 1:-1]),
        xp.maximum(depth[:, 1:-1, :-2], depth[:, 1:-1, 2:]),
    )
    ridge = (middle >= around) & (middle > 0)
    widths = (2 * middle - ridge) * ridge
    length = xp.maximum(_count(xp, ridge), 1)
    mean = xp.maximum(_count(xp, widths) / length, 1)
    variance = _count(xp, xp.square(widths.astype(xp.uint16))) / length - mean * mean
    in_heights = mean * shapes.ops.upload(shapes.glyph_step / shapes.size[1])
    return columns(xp, in_heights, xp.sqrt(xp.maximum(variance, 0)) / mean)


def _runs(shapes: Shapes) -> tuple[Array, Array]:
    """The numbers of horizontal and of vertical runs."""
    return shapes.table["runs"], shapes.table["area"] - shapes.table["joins"]


def _count(xp: Any, masks: Array) -> Array:
    return masks.sum(axis=(1, 2), dtype=xp.int32)
