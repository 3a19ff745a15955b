"""A region's pose: its estimate of the line that it is in, as a square on that line's middle.

The first estimate is the region's own box. Layers of the cascade look at the picture through the
pose and correct it, so later layers see the text level and at one size, however it was segmented.
"""

from __future__ import annotations

from typing import Any

from gpudetect import geometry
from gpudetect.fusion import fusable
from gpudetect.geometry import COS, HEIGHT, LENGTH, SIN, X, Y
from gpudetect.table import Array, Table

_LEAST_HEIGHT = 6


def of(xp: Any, regions: Table) -> Array:
    """(N, 6) the regions' current poses."""
    return regions["pose"] if "pose" in regions.columns else _squared(xp, regions["rect"])


@fusable
def _squared(xp: Any, rect: Array) -> Array:
    side = xp.maximum(xp.maximum(rect[:, HEIGHT], rect[:, LENGTH] / 4), _LEAST_HEIGHT)
    return geometry.rectangles(xp, rect[:, X], rect[:, Y], side, side, rect[:, COS], rect[:, SIN])


@fusable
def changed(xp: Any, pose: Array, change: Array) -> Array:
    """Poses after (N, 5) changes, as `change_to` defines them."""
    change = xp.clip(change, -1.5, 1.5)
    u, v = change[:, 0] * pose[:, HEIGHT], change[:, 1] * pose[:, HEIGHT]
    cos, sin = pose[:, COS], pose[:, SIN]
    x, y = pose[:, X] + u * cos - v * sin, pose[:, Y] + u * sin + v * cos
    side = xp.maximum(pose[:, HEIGHT] * xp.exp(change[:, 2]), _LEAST_HEIGHT)
    angle = xp.arctan2(sin, cos) + xp.arctan2(change[:, 4], change[:, 3]) / 2
    return geometry.rectangles(xp, x, y, side, side, *direction(xp, angle))


def change_to(xp: Any, pose: Array, line: Array) -> Array:
    """(N, 5): what takes each pose to the nearest point of its line's middle.

    The columns are the move along and down the pose in its heights, the logarithm of the change
    of height, and the cosine and sine of twice the turn, since a line has no arrow.
    """
    off_line = geometry.offsets(pose, line)[1] / pose[:, HEIGHT]
    cos = line[:, COS] * pose[:, COS] + line[:, SIN] * pose[:, SIN]
    sin = line[:, SIN] * pose[:, COS] - line[:, COS] * pose[:, SIN]
    growth = xp.log(line[:, HEIGHT] / pose[:, HEIGHT])
    parts = off_line * sin, -off_line * cos, growth, cos * cos - sin * sin, 2 * sin * cos
    return xp.stack(parts, axis=1)


@fusable
def direction(xp: Any, angle: Array) -> tuple[Array, Array]:
    """The cosine and sine of a line at this angle, pointing right."""
    cos, sin = xp.cos(angle), xp.sin(angle)
    return xp.abs(cos), xp.where(cos < 0, -sin, sin)
