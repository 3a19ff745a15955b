"""Overwriting the pixels under masks with a fill, a mosaic or a blur."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from gpudetect.redaction.masks import Mask
from gpudetect.redaction.settings import Style

CELL = 1.25
"""The side of a mosaic's cell in text heights, so that each holds more than a character."""
_MIN_CELL = 8
_SUBPIXEL_BITS = 4
_MEASURED_PIXELS = 2**21


def cover(
    pixels: np.ndarray,
    masks: Iterable[Mask],
    style: Style,
    fill: float | Sequence[float] = 0,
    scale: float = 1.0,
) -> None:
    """Overwrite the masked parts of an (H, W) or (H, W, C) array of any type, in place.

    A blur is a smoothed mosaic, so it keeps no more than the mosaic does, and no filter can undo
    it. ``fill`` is the pixel value of the style of that name. ``scale`` multiplies the masks'
    coordinates, as for a subsampled chroma plane.
    """
    limits = pixels.shape[1::-1]
    # The coarsest come last, so that no finer mask shows more of what they hide.
    for outline, height in sorted(masks, key=lambda mask: mask.height):
        corners = outline * scale
        left, top = np.clip(np.floor(corners.min(axis=0)), 0, limits).astype(int)
        right, bottom = np.clip(np.ceil(corners.max(axis=0)), 0, limits).astype(int)
        part = pixels[top:bottom, left:right]
        if not part.size:
            continue
        inside = np.zeros(part.shape[:2], np.uint8)
        points = np.rint((corners - (left, top) - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillConvexPoly(inside, points, 1, cv2.LINE_8, _SUBPIXEL_BITS)
        cell = max(CELL * height, _MIN_CELL) * scale
        new = np.asarray(fill) if style == "fill" else _pixelate(part, cell, style)
        where = inside.view(bool).reshape(inside.shape + (1,) * (part.ndim - 2))
        np.copyto(part, new, "unsafe", where)


def covered_share(masks: Sequence[Mask], size: tuple[int, int]) -> float:
    """Return the share of a picture of this (width, height) that the masks hide."""
    if not masks:
        return 0.0
    scale = min((_MEASURED_PIXELS / (size[0] * size[1])) ** 0.5, 1)
    hidden = np.zeros((math.ceil(size[1] * scale), math.ceil(size[0] * scale)), np.uint8)
    cover(hidden, masks, "fill", 1, scale)
    return cv2.countNonZero(hidden) / hidden.size


def _pixelate(part: np.ndarray, cell: float, style: Style) -> np.ndarray:
    height, width = part.shape[:2]
    cells = max(int(width / cell), 1), max(int(height / cell), 1)
    means = cv2.resize(part.astype(np.float32), cells, interpolation=cv2.INTER_AREA)
    interpolation = cv2.INTER_LINEAR if style == "blur" else cv2.INTER_NEAREST_EXACT
    coarse = cv2.resize(means, (width, height), interpolation=interpolation).reshape(part.shape)
    return coarse if part.dtype.kind == "f" else np.rint(coarse, out=coarse)
