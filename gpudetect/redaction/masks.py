"""Masks: the areas to hide, made by padding the detected boxes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import HEIGHT

END_PADDING = 3.0
"""The ends get this many times the padding, since a missed character lies beyond an end."""
_MIN_PIXELS = 2


class Mask(NamedTuple):
    """One area to hide."""

    outline: np.ndarray
    """(K, 2) corners of a convex polygon, in pixels."""
    height: float
    """The height of the text in it, which sets how coarse a mosaic or blur must be."""


def padded(rects: np.ndarray, padding: float) -> geometry.Rect:
    """Return (N, 6) rectangles as columns, padded by ``padding`` text heights."""
    margin = padding * rects[:, HEIGHT] + _MIN_PIXELS
    return geometry.grown(geometry.columns_of(rects), END_PADDING * margin, margin)


def masks_from_rects(rects: np.ndarray, padding: float) -> list[Mask]:
    """Return a padded mask for each of (N, 6) rectangles."""
    return list(map(Mask, geometry.corners(padded(rects, padding)), rects[:, HEIGHT].tolist()))
