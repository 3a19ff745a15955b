"""Oriented rectangles, as (N, 6) float32 rows of centre, size and direction.

Coordinates are a frame's, with pixel ``i`` spanning ``i`` to ``i + 1``. The length lies along
the direction (cos, sin), and the height along (-sin, cos), which points down for level text.
"""

from __future__ import annotations

from typing import Any

from gpudetect.backend.protocol import FIXED_BITS
from gpudetect.fusion import fusable
from gpudetect.table import Array

X, Y, LENGTH, HEIGHT, COS, SIN = range(6)


def rectangles(xp: Any, *columns: Array) -> Array:
    """Rectangles from their six columns."""
    return xp.stack(columns, axis=1).astype(xp.float32, copy=False)


@fusable
def upright(xp: Any, boxes: Array) -> Array:
    """Rectangles from (N, 4) boxes: left, top, right, bottom."""
    x0, y0, x1, y1 = (boxes[:, i] for i in range(4))
    zero = xp.zeros_like(x0)
    return rectangles(xp, (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, zero + 1, zero)


def corners(xp: Any, rect: Array) -> Array:
    """(N, 4, 2) corners, clockwise from the start of the top side."""
    centre, direction = rect[:, :2], rect[:, COS:]
    along = direction * rect[:, LENGTH, None] / 2
    down = xp.stack([-rect[:, SIN], rect[:, COS]], axis=1) * rect[:, HEIGHT, None] / 2
    start, end = centre - along, centre + along
    return xp.stack([start - down, end - down, end + down, start + down], axis=1)


@fusable
def bounds(xp: Any, rect: Array) -> Array:
    """(N, 4) int64 upright boxes that hold the rectangles, never empty."""
    size, turn = rect[:, LENGTH:COS], xp.abs(rect[:, COS:])
    reach = (size * turn[:, :1] + size[:, ::-1] * turn[:, 1:]) / 2
    boxes = xp.concatenate([rect[:, :2] - reach, rect[:, :2] + reach + 1], axis=1)
    return xp.floor(boxes).astype(xp.int64)


@fusable
def offsets(rect: Array, frame: Array) -> tuple[Array, Array]:
    """Where the centres of ``rect`` are from those of ``frame``: along it, and down it."""
    dx, dy = rect[:, X] - frame[:, X], rect[:, Y] - frame[:, Y]
    return dx * frame[:, COS] + dy * frame[:, SIN], dy * frame[:, COS] - dx * frame[:, SIN]


@fusable
def extents(xp: Any, rect: Array, frame: Array) -> Array:
    """(N, 4) boxes that hold ``rect``, in the axes of ``frame``."""
    u, v = offsets(rect, frame)
    cos = xp.abs(rect[:, COS] * frame[:, COS] + rect[:, SIN] * frame[:, SIN])
    sin = xp.abs(rect[:, SIN] * frame[:, COS] - rect[:, COS] * frame[:, SIN])
    du = (rect[:, LENGTH] * cos + rect[:, HEIGHT] * sin) / 2
    dv = (rect[:, LENGTH] * sin + rect[:, HEIGHT] * cos) / 2
    return xp.stack([u - du, v - dv, u + du, v + dv], axis=1)


@fusable
def within(xp: Any, frame: Array, boxes: Array) -> Array:
    """Rectangles from (N, 4) boxes in the axes of ``frame``: the inverse of `extents`."""
    u, v = (boxes[:, 0] + boxes[:, 2]) / 2, (boxes[:, 1] + boxes[:, 3]) / 2
    cos, sin = frame[:, COS], frame[:, SIN]
    x, y = frame[:, X] + u * cos - v * sin, frame[:, Y] + u * sin + v * cos
    return rectangles(xp, x, y, boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1], cos, sin)


@fusable
def share_inside(xp: Any, rect: Array, frame: Array) -> Array:
    """The share of each ``rect`` that lies in ``frame``: exact where their sides are parallel."""
    box, half = extents(xp, rect, frame), frame[:, LENGTH:COS] / 2
    inside = xp.maximum(xp.minimum(box[:, 2:], half) - xp.maximum(box[:, :2], -half), 0)
    share = inside / xp.maximum(box[:, 2:] - box[:, :2], 1e-3)
    return share[:, 0] * share[:, 1]


@fusable
def grown(xp: Any, rect: Array, along: Array | float, down: Array | float) -> Array:
    """The rectangles with this much added on each side."""
    out = xp.array(rect)
    out[:, LENGTH] += 2 * along
    out[:, HEIGHT] += 2 * down
    return out


@fusable
def sloped(xp: Any, rect: Array, slope: Array) -> Array:
    """The rectangles turned about their centres, to run downhill by this slope."""
    norm = xp.sqrt(1 + slope * slope)
    out = xp.array(rect)
    out[:, COS] = (rect[:, COS] - slope * rect[:, SIN]) / norm
    out[:, SIN] = (rect[:, SIN] + slope * rect[:, COS]) / norm
    return out


def fixed_point(xp: Any, *columns: Array) -> Array:
    """Columns of pixel coordinates as the int64 matrix that the sampling primitives take."""
    return xp.rint(xp.stack(columns, axis=1) * float(1 << FIXED_BITS)).astype(xp.int64)


@fusable
def sampling_grid(xp: Any, rect: Array, scale: Array, shape: tuple[int, int]) -> Array:
    """Affine maps that cut rectangles into ``shape`` cells, on planes ``scale`` times smaller."""
    rows, columns = shape
    across, down = rect[:, LENGTH] / (scale * columns), rect[:, HEIGHT] / (scale * rows)
    xu, yu = across * rect[:, COS], across * rect[:, SIN]
    xv, yv = -down * rect[:, SIN], down * rect[:, COS]
    u, v = (columns - 1) / 2, (rows - 1) / 2
    x0 = rect[:, X] / scale - 0.5 - u * xu - v * xv
    y0 = rect[:, Y] / scale - 0.5 - u * yu - v * yv
    return fixed_point(xp, x0, xu, xv, y0, yu, yv)
