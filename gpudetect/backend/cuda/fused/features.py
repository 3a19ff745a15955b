"""Fused forms for descriptors and classifiers: ``shape.cu`` and ``features.cu``."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.fused.rows import by_row, require_float32
from gpudetect.backend.cuda.views import blocks_over, struct, view, words_of
from gpudetect.backend.protocol import REGION_COLUMNS, Primitives
from gpudetect.fusion import UnsuitableError
from gpudetect.table import Array, Table


def shape(device: Device, regions: Any) -> Array:
    """See `describe.shape.shape`."""
    table, channel = regions.table, regions.pyramid.facts["channel"]
    inputs = *_measurements(table), view(channel, len(channel)), len(channel)
    return by_row(device, "describe_shape", (table.capacity, 16), *inputs)


def reach(device: Device, regions: Any, cos: Array, sin: Array) -> Array:
    """See `Regions.reach`."""
    rows = regions.table.capacity
    inputs = *_measurements(regions.table), view(cos, rows), view(sin, rows)
    return by_row(device, "region_reach", (rows,), *inputs, dtype=np.float64)


def looks_of(device: Device, regions: Any) -> Array:
    """See `group.traits.looks_of`."""
    table = regions.table
    inputs = *_measurements(table), view(table["pose"], table.capacity, 6)
    return by_row(device, "region_looks", (table.capacity, 3), *inputs)


def normalised(device: Device, xp: Any, roots: Array, energy: Array) -> Array:
    """See `describe.context.normalised`."""
    rows, width = roots.shape
    inputs = view(roots, rows, width), view(energy, rows), rows, width
    out = device.cupy.empty((rows, width + 1), np.float32)
    device.launch("normalise", blocks_over(out.size), *inputs, out)
    return out


def rectified(device: Device, xp: Any, x: Array, bias: Array) -> Array:
    """See `classifiers.rectified`."""
    require_float32(x, bias)
    rows, width = x.shape
    inputs = view(x, rows, width), view(bias, width), rows, width
    device.launch("rectify", blocks_over(x.size), *inputs)
    return x


def probability(device: Device, ops: Primitives, logit: Array) -> Array:
    """See `classifiers.probability`."""
    require_float32(logit)
    return by_row(device, "logistic", (logit.size,), view(logit, logit.size))


def _measurements(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """A ``Measurements`` of the regions, and the view of their scale."""
    if not all(name in table.columns for name in REGION_COLUMNS):
        raise UnsuitableError
    if any(table[name].dtype != np.int64 for name in (*REGION_COLUMNS, "scale")):
        raise UnsuitableError
    words = [word for name in REGION_COLUMNS for word in words_of(table[name])[:2]]
    return struct(words), view(table["scale"], table.capacity)


FORMS = shape, reach, looks_of, normalised, rectified, probability
