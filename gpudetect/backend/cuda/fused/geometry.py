"""Fused forms for `gpudetect.geometry`, `gpudetect.pose` and the pyramid: ``geometry.cu``."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.fused.rows import by_row, rectangles, require_float32
from gpudetect.backend.cuda.views import struct, view, words_of
from gpudetect.table import Array


def upright(device: Device, xp: Any, boxes: Array) -> Array:
    """See `geometry.upright`."""
    return by_row(device, "rect_upright", (len(boxes), 6), view(boxes, len(boxes), 4))


def bounds(device: Device, xp: Any, rect: Array) -> Array:
    """See `geometry.bounds`."""
    return by_row(device, "rect_bounds", (len(rect), 4), *rectangles(rect), dtype=np.int64)


def offsets(device: Device, rect: Array, frame: Array) -> tuple[Array, Array]:
    """See `geometry.offsets`."""
    out = by_row(device, "rect_offsets", (len(rect), 2), *rectangles(rect, frame))
    return out[:, 0], out[:, 1]


def extents(device: Device, xp: Any, rect: Array, frame: Array) -> Array:
    """See `geometry.extents`."""
    return by_row(device, "rect_extents", (len(rect), 4), *rectangles(rect, frame))


def share_inside(device: Device, xp: Any, rect: Array, frame: Array) -> Array:
    """See `geometry.share_inside`."""
    return by_row(device, "rect_share_inside", (len(rect),), *rectangles(rect, frame))


def within(device: Device, xp: Any, frame: Array, boxes: Array) -> Array:
    """See `geometry.within`."""
    inputs = *rectangles(frame), view(boxes, len(frame), 4)
    return by_row(device, "rect_within", frame.shape, *inputs)


def grown(device: Device, xp: Any, rect: Array, along: Array, down: Array) -> Array:
    """See `geometry.grown`."""
    inputs = *rectangles(rect), view(along, len(rect)), view(down, len(rect))
    return by_row(device, "rect_grown", rect.shape, *inputs)


def sloped(device: Device, xp: Any, rect: Array, slope: Array) -> Array:
    """See `geometry.sloped`."""
    return by_row(device, "rect_sloped", rect.shape, *rectangles(rect), view(slope, len(rect)))


def sampling_grid(
    device: Device, xp: Any, rect: Array, scale: Array, shape: tuple[int, int]
) -> Array:
    """See `geometry.sampling_grid`."""
    inputs = *rectangles(rect), view(scale, len(rect))
    return by_row(device, "sampling_grid", rect.shape, *inputs, *shape, dtype=np.int64)


def squared(device: Device, xp: Any, rect: Array) -> Array:
    """See `pose._squared`."""
    return by_row(device, "pose_squared", rect.shape, *rectangles(rect))


def changed(device: Device, xp: Any, pose: Array, change: Array) -> Array:
    """See `pose.changed`."""
    inputs = *rectangles(pose), view(change, len(pose), 5)
    return by_row(device, "pose_changed", pose.shape, *inputs)


def direction(device: Device, xp: Any, angle: Array) -> tuple[Array, Array]:
    """See `pose.direction`."""
    require_float32(angle)
    out = by_row(device, "pose_direction", (angle.size, 2), view(angle, angle.size))
    return out[:, 0], out[:, 1]


def plane_at(device: Device, pyramid: Any, plane: Array, scale: Array) -> Array:
    """See `Pyramid.plane_at`."""
    rows = len(plane)
    inputs = _levels(pyramid), view(plane, rows), view(scale, rows)
    return by_row(device, "plane_at", (rows,), *inputs, dtype=np.int64)


def placed(
    device: Device, pyramid: Any, plane: Array, rect: Array, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """See `Pyramid._placed`."""
    inputs = _levels(pyramid), view(plane, len(rect)), *rectangles(rect)
    chosen = device.cupy.empty(len(rect), np.int64)
    grid = by_row(device, "place_patches", rect.shape, *inputs, *shape, chosen, dtype=np.int64)
    return chosen, grid


def _levels(pyramid: Any) -> np.ndarray:
    facts = [pyramid.facts[name] for name in ("scale", "first", "last")]
    return struct([*(word for fact in facts for word in words_of(fact)), len(facts[0])])


FORMS = (
    upright, bounds, offsets, extents, share_inside, within, grown, sloped, sampling_grid,
    squared, changed, direction, plane_at, placed,
)  # fmt: skip
