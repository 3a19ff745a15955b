"""What to hide: the boxes of one picture, padded."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect import geometry
from gpudetect.geometry import HEIGHT

END_PADDING = 3.0
"""The ends get this many times the padding, since a missed character lies beyond an end."""
_LEAST_PIXELS = 2


class Mask(NamedTuple):
    """One area to hide."""

    outline: np.ndarray
    """(K, 2) corners of a convex polygon, in pixels."""
    height: float
    """The height of the text in it, which sets how coarse a mosaic or blur must be."""


def padded(rect: np.ndarray, padding: float) -> np.ndarray:
    """(N, 4, 2) corners of (N, 6) rectangles with their padding."""
    margin = padding * rect[:, HEIGHT] + _LEAST_PIXELS
    return geometry.corners(np, geometry.grown(np, rect, END_PADDING * margin, margin))


def masks_of(rect: np.ndarray, padding: float) -> list[Mask]:
    """A mask for each rectangle."""
    return list(map(Mask, padded(rect, padding), rect[:, HEIGHT].tolist()))
