"""Oriented rectangles.

Coordinates are a frame's, with pixel ``i`` spanning ``i`` to ``i + 1``. A rectangle is stored as a
row of six float32: see `Rect`. Each function here serves compiled loops, where a `Rect` holds
numbers, and NumPy code, where it holds whole columns.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpudetect.backend.jit import jitable

X, Y, LENGTH, HEIGHT, COS, SIN = range(6)
RECT_FIELD = "rect", np.float32, (6,)
"""A rectangle as a field of a record."""


class Rect(NamedTuple):
    """A centre, a size and a direction.

    The length lies along (cos, sin), and the height along (-sin, cos), which points down for
    level text.
    """

    x: Any
    y: Any
    length: Any
    height: Any
    cos: Any
    sin: Any


class Box(NamedTuple):
    """An upright box: in the frame, or in the local axes of a rectangle, from its centre."""

    left: Any
    top: Any
    right: Any
    bottom: Any


def columns_of(rects: np.ndarray) -> Rect:
    """(..., 6) rows as a `Rect` of columns."""
    return Rect(*np.moveaxis(rects, -1, 0))


def rows_of(columns: Rect | Box) -> np.ndarray:
    """A `Rect` or `Box` of columns as float32 rows."""
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


@jitable
def load(row: np.ndarray) -> Rect:
    """One stored rectangle, in double precision."""
    f64 = np.float64
    return Rect(f64(row[0]), f64(row[1]), f64(row[2]), f64(row[3]), f64(row[4]), f64(row[5]))


@jitable
def store(row: np.ndarray, values: Rect | Box) -> None:
    """Write one rectangle or box into a row."""
    for index in range(len(values)):
        row[index] = values[index]


@jitable
def upright(box: Box) -> Rect:
    """The level rectangle that a box in the frame is."""
    x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    return Rect(x, y, box.right - box.left, box.bottom - box.top, 1.0, 0.0)


@jitable
def bounds(rect: Rect) -> Box:
    """The upright box that holds a rectangle."""
    return to_local(rect, Rect(0.0, 0.0, 0.0, 0.0, 1.0, 0.0))


@jitable
def offsets(rect: Rect, frame: Rect) -> tuple[Any, Any]:
    """Where the centre of ``rect`` is from that of ``frame``: along it, and down it."""
    dx, dy = rect.x - frame.x, rect.y - frame.y
    return dx * frame.cos + dy * frame.sin, dy * frame.cos - dx * frame.sin


@jitable
def to_local(rect: Rect, frame: Rect) -> Box:
    """The box that holds ``rect``, in the axes of ``frame``."""
    u, v = offsets(rect, frame)
    cos = abs(rect.cos * frame.cos + rect.sin * frame.sin)
    sin = abs(rect.sin * frame.cos - rect.cos * frame.sin)
    du = (rect.length * cos + rect.height * sin) / 2
    dv = (rect.length * sin + rect.height * cos) / 2
    return Box(u - du, v - dv, u + du, v + dv)


@jitable
def from_local(frame: Rect, box: Box) -> Rect:
    """The rectangle that a box in the axes of ``frame`` is: the inverse of `to_local`."""
    u, v = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    x, y = frame.x + u * frame.cos - v * frame.sin, frame.y + u * frame.sin + v * frame.cos
    return Rect(x, y, box.right - box.left, box.bottom - box.top, frame.cos, frame.sin)


@jitable
def scaled(box: Box, factor: Any) -> Box:
    """A box with all four sides multiplied."""
    return Box(box.left * factor, box.top * factor, box.right * factor, box.bottom * factor)


@jitable
def share_inside(rect: Rect, frame: Rect) -> Any:
    """The share of ``rect`` that lies in ``frame``: exact where their sides are parallel."""
    box = to_local(rect, frame)
    along = _share_within(box.left, box.right, frame.length / 2)
    return along * _share_within(box.top, box.bottom, frame.height / 2)


@jitable
def _share_within(start: Any, stop: Any, half: Any) -> Any:
    inside = np.minimum(stop, half) - np.maximum(start, -half)
    return np.maximum(inside, 0.0) / np.maximum(stop - start, 1e-3)


@jitable
def grown(rect: Rect, along: Any, down: Any) -> Rect:
    """The rectangle with this much added at each end, and above and below."""
    return Rect(rect.x, rect.y, rect.length + 2 * along, rect.height + 2 * down, rect.cos, rect.sin)


@jitable
def sloped(rect: Rect, slope: Any) -> Rect:
    """The rectangle turned about its centre, to run downhill by this slope."""
    norm = np.sqrt(1 + slope * slope)
    cos, sin = (rect.cos - slope * rect.sin) / norm, (rect.sin + slope * rect.cos) / norm
    return Rect(rect.x, rect.y, rect.length, rect.height, cos, sin)


@jitable
def direction(angle: Any) -> tuple[Any, Any]:
    """The cosine and sine of a line at this angle, pointing right."""
    cos, sin = np.cos(angle), np.sin(angle)
    return abs(cos), sin * (1 - 2 * (cos < 0))


@jitable
def corner(rect: Rect, number: int) -> tuple[Any, Any]:
    """The x and y of corner 0 to 3, clockwise from the start of the top side."""
    u = rect.length * (0.5 if 0 < number < 3 else -0.5)
    v = rect.height * (0.5 if number > 1 else -0.5)
    return rect.x + u * rect.cos - v * rect.sin, rect.y + u * rect.sin + v * rect.cos


def corners(rect: Rect) -> np.ndarray:
    """(N, 4, 2): every `corner` of a `Rect` of columns."""
    return np.stack([np.stack(corner(rect, number), axis=-1) for number in range(4)], axis=-2)


@jitable
def empty_box() -> Box:
    """The box that adds nothing to a `union`."""
    return Box(np.inf, np.inf, -np.inf, -np.inf)


@jitable
def union(a: Box, b: Box) -> Box:
    """The box that holds two single boxes."""
    return Box(
        min(a.left, b.left), min(a.top, b.top), max(a.right, b.right), max(a.bottom, b.bottom)
    )


@jitable
def load_box(row: np.ndarray) -> Box:
    """One stored box, in double precision."""
    return Box(np.float64(row[0]), np.float64(row[1]), np.float64(row[2]), np.float64(row[3]))
