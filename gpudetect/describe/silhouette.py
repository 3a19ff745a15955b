"""Zini's features of a region's shape (Table 1), other than its moments. Each is (N, D) float32.

Those that need pixels take `Regions.glyph`, so they do not depend on the region's size.
"""

from __future__ import annotations

from typing import Any

from gpudetect.describe import letters
from gpudetect.describe.regions import Regions
from gpudetect.table import Array

_OUTLINE_POINTS = 32


def columns(xp: Any, *values: Array) -> Array:
    """(N,) measures side by side, as float32."""
    return xp.stack(values, axis=1).astype(xp.float32)


def aspect_ratio(regions: Regions) -> Array:
    """The logarithm of the bounding box's width over its height."""
    width, height = regions.size
    return columns(regions.xp, regions.xp.log(width / height))


def occupy_ratio(regions: Regions) -> Array:
    """The share of the bounding box that the region fills."""
    width, height = regions.size
    return columns(regions.xp, regions.table["area"] / (width * height))


def run_length(regions: Regions) -> Array:
    """The mean number of runs in a row and in a column, then their mean lengths in heights.

    All four are logarithms.
    """
    (width, height), (across, down), area = regions.size, _runs(regions), _area(regions)
    values = across / height, down / width, area / (across * height), area / (down * height)
    return regions.xp.log(columns(regions.xp, *values))


def direction_variations(regions: Regions) -> Array:
    """The mean absolute turn, in radians, between 32 equal steps round the contour."""
    xp, outline = regions.xp, regions.outline(_OUTLINE_POINTS)[0]
    step = xp.roll(outline, -1, axis=1) - outline
    after = xp.roll(step, -1, axis=1)
    cross = step[:, :, 0] * after[:, :, 1] - step[:, :, 1] * after[:, :, 0]
    return columns(xp, xp.arctan2(xp.abs(cross), (step * after).sum(axis=2)).mean(axis=1))


def roughness_open(regions: Regions) -> Array:
    """The share of the region that an opening by a 3x3 cross removes (Zhu et al.)."""
    xp, mask = regions.xp, regions.glyph
    opened = 1 - letters.eroded(xp, 1 - letters.eroded(xp, mask), outside=1)
    return columns(xp, 1 - _count(xp, opened) / xp.maximum(_count(xp, mask), 1))


def roughness_close(regions: Regions) -> Array:
    """What a closing by a 3x3 cross adds, over the region's surface."""
    xp, mask = regions.xp, regions.glyph
    closed = letters.eroded(xp, 1 - letters.eroded(xp, 1 - mask, outside=1))
    return columns(xp, _count(xp, closed) / xp.maximum(_count(xp, mask), 1) - 1)


def holes(regions: Regions) -> Array:
    """The number of holes, up to 4: one less the Euler number, pixels - edges + squares."""
    xp, mask = regions.xp, regions.glyph
    across, down = mask[:, :, 1:] & mask[:, :, :-1], mask[:, 1:] & mask[:, :-1]
    squares = across[:, 1:] & across[:, :-1]
    euler = _count(xp, mask) - _count(xp, across) - _count(xp, down) + _count(xp, squares)
    return columns(xp, xp.clip(1 - euler, 0, 4))


def perimeter_length(regions: Regions) -> Array:
    """The logarithm of the perimeter over the root of the surface."""
    xp = regions.xp
    return columns(
        xp, xp.log(xp.maximum(letters.perimeter(regions.table), 1) / xp.sqrt(_area(regions)))
    )


def correlation_mean(regions: Regions) -> Array:
    """The share of pixels unlike the one before them in a row, and in a column: their mean."""
    across, down = _runs(regions)
    return columns(regions.xp, (across + down) / (2 * _area(regions)))


def correlation_min(regions: Regions) -> Array:
    """The lesser of the two shares of `correlation_mean`."""
    return columns(regions.xp, regions.xp.minimum(*_runs(regions)) / _area(regions))


def correlation_lines(regions: Regions) -> Array:
    """The share of pixels that none of the three in the line above them continues."""
    xp, mask = regions.xp, regions.glyph
    above = mask[:, :-1, :-2] | mask[:, :-1, 1:-1] | mask[:, :-1, 2:]
    new = mask[:, 1:, 1:-1] & (1 - above)
    return columns(xp, _count(xp, new) / xp.maximum(_count(xp, mask), 1))


def stroke_width(regions: Regions) -> Array:
    """The mean stroke width in heights, and its deviation over that mean.

    Widths are read along the ridges of `letters.depths`.
    """
    xp, depth = regions.xp, letters.depths(regions)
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
    in_heights = mean * regions.glyph_step / regions.size[1]
    return columns(xp, in_heights, xp.sqrt(xp.maximum(variance, 0)) / mean)


def _area(regions: Regions) -> Array:
    return regions.xp.maximum(regions.table["area"], 1)


def _runs(regions: Regions) -> tuple[Array, Array]:
    """The numbers of horizontal and of vertical runs."""
    xp, table = regions.xp, regions.table
    return xp.maximum(table["runs"], 1), xp.maximum(table["area"] - table["joins"], 1)


def _count(xp: Any, masks: Array) -> Array:
    return masks.sum(axis=(1, 2), dtype=xp.int32)
