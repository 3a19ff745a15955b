"""Zini's features of the grey levels in and round a region (Table 1). Each is (N, 1) float32."""

from __future__ import annotations

from typing import Any

from gpudetect.backend.arrays import Array
from gpudetect.backend.hog import Grid
from gpudetect.pipeline import geometry
from gpudetect.pipeline.describe.patches import histograms
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.papers.silhouette import columns

_LEAST_EDGE = 6
_BOX = 12
"""The samples across a bounding box."""
_WIDER = 3


def edge_contrast(shapes: Shapes) -> Array:
    """The share of the region's border that lies on an edge of the image (Zhu et al.).

    An edge is a step between neighbouring samples of an eighth of their range and six levels more.
    """
    xp, (grey, mask) = shapes.xp, shapes.surroundings(_BOX, 1)
    grey, border, on_edge = grey.astype(xp.int16), 0, 0
    edge = _LEAST_EDGE + (grey.max(axis=(1, 2)) - grey.min(axis=(1, 2)))[:, None, None] // 8
    for patch, inside in ((grey, mask), (grey.transpose(0, 2, 1), mask.transpose(0, 2, 1))):
        crossing = inside[:, 1:] != inside[:, :-1]
        sharp = xp.abs(patch[:, 1:] - patch[:, :-1]) >= edge
        border += crossing.sum(axis=(1, 2), dtype=xp.int32)
        on_edge += (crossing & sharp).sum(axis=(1, 2), dtype=xp.int32)
    return columns(xp, on_edge / xp.maximum(border, 1))


def homogeneity(shapes: Shapes) -> Array:
    """The variance of the region's grey levels over that of its bounding box's, up to 2."""
    return _variance_ratio(shapes.xp, *shapes.surroundings(_BOX, 0))


def homogeneity_wide(shapes: Shapes) -> Array:
    """`homogeneity` against a box half as large again, for letters like I that fill their own."""
    return _variance_ratio(shapes.xp, *shapes.surroundings(_BOX, _WIDER))


def edge_symmetry(shapes: Shapes) -> Array:
    """The share of gradient that an opposite gradient matches, as a stroke's two sides do."""
    xp, cutouts = shapes.xp, shapes.regions.cutouts(shapes.ids)
    rect = geometry.columns_of(cutouts["rect"])
    cutouts["rect"] = geometry.rows_of(geometry.grown(rect, rect.height / 8, rect.height / 8))
    by_direction = histograms(shapes.regions.pyramid, cutouts, Grid(1, 1, 16, 16))
    matched = 2 * xp.minimum(by_direction[:, :8], by_direction[:, 8:]).sum(axis=1)
    return columns(xp, matched / xp.maximum(by_direction.sum(axis=1), 1e-3))


def _variance_ratio(xp: Any, grey: Array, mask: Array) -> Array:
    grey, mask = grey.astype(xp.float32), mask.astype(xp.float32)
    weights = mask / xp.maximum(mask.sum(axis=(1, 2), keepdims=True), 1)
    own = xp.square(grey - (grey * weights).sum(axis=(1, 2), keepdims=True)) * weights
    return columns(xp, xp.minimum(own.sum(axis=(1, 2)) / (grey.var(axis=(1, 2)) + 1), 2))
