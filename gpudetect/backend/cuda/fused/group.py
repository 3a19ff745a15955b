"""Fused forms for `gpudetect.group`: ``chains.cu``, ``features.cu`` and ``geometry.cu``."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpudetect.backend.cuda.device import Device, blocks_for
from gpudetect.backend.cuda.fused.rows import by_row, rectangles, require_float32
from gpudetect.backend.cuda.views import view
from gpudetect.backend.protocol import Primitives
from gpudetect.fusion import UnsuitableError
from gpudetect.table import Array, Table

WARP = 32
_CHAIN_SUMS = 8
_OUTLINE_POINTS = 32


def axes(
    device: Device,
    ops: Primitives,
    rect: Array,
    weight: Array,
    count: Array,
    chain: Array,
    chains: Table,
) -> Table:
    """See `links._axes`."""
    require_float32(weight)
    rows, size, (poses,) = len(rect), chains.capacity, rectangles(rect)
    members = poses, view(chain, rows), count, rows, size, view(weight, rows)
    first = view(chains["first"], size)
    sums = device.cupy.zeros((size, _CHAIN_SUMS), np.int64)
    device.launch("gather_moments", blocks_for(rows), *members, first, sums)
    axis = by_row(device, "finish_moments", (size, 6), poses, rows, first, sums)
    device.launch("gather_scatter", blocks_for(rows), *members, axis, sums)
    out = by_row(device, "finish_scatter", (size, 3), sums)
    return chains.assign(rect=axis, evidence=out[:, 0], sureness=out[:, 1], scatter=out[:, 2])


def stretched(
    device: Device, ops: Primitives, rect: Array, count: Array, chain: Array, chains: Table
) -> Table:
    """See `links._stretched`."""
    rows, size, (axis,) = len(rect), chains.capacity, rectangles(chains["rect"])
    members = *rectangles(rect), view(chain, rows), count, rows, size
    ends = device.cupy.zeros((size, 2), np.int64)
    device.launch("gather_ends", blocks_for(rows), *members, axis, ends)
    return chains.assign(rect=by_row(device, "finish_ends", (size, 6), axis, ends))


def windows(device: Device, strips: Any, cell: Array, half: int) -> Array:
    """See `Strips._windows`."""
    parts = strips.roots, strips._energy, strips._down, strips._along
    require_float32(*parts)
    rows, cells = len(cell), len(strips.roots)
    if cells <= 2 * half:
        raise UnsuitableError
    widths = roots, down, along = [part.shape[1] for part in parts if part.ndim == 2]
    inputs = view(cell, rows), *map(device.cupy.ascontiguousarray, parts)
    width = (2 * half + 1) * (roots + down) + 1 + 2 * along
    out, sizes = device.cupy.empty((rows, width), np.float32), (cells, half, *widths, rows)
    device.launch("strip_windows", blocks_for(rows * WARP), *inputs, *sizes, out)
    return out


def tight_boxes(device: Device, parts: Any, axis: Array) -> Array:
    """See `characters._tight_boxes`."""
    inputs = *rectangles(parts.table["rect"], axis), view(parts.table["scale"], len(axis))
    outline = device.cupy.ascontiguousarray(parts.outline(_OUTLINE_POINTS)[0])
    return by_row(device, "outline_boxes", (len(axis), 4), *inputs, outline, _OUTLINE_POINTS)


FORMS = axes, stretched, windows, tight_boxes
