"""Pictures made from an image and its boxes."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gpudetect.io import ImageLike, load_rgb
from gpudetect.threads import thread_count

if TYPE_CHECKING:
    from gpudetect.detections import Detections

Colour = tuple[int, int, int]

GREEN: Colour = (0, 230, 80)
RED: Colour = (255, 60, 60)
YELLOW: Colour = (255, 210, 0)
GREY: Colour = (170, 170, 170)

_SUBPIXEL_BITS = 4
_BAND_BYTES = 2**23
_TILE = 2048
"""Crops are sampled in tiles, since `cv2.remap` takes no side over 32,766 pixels."""


def draw(found: Detections, image: ImageLike, *, channels: str = "rgb") -> np.ndarray:
    """An RGB copy of the image with the boxes outlined, and numbered if they have tracks."""
    canvas = _copied(_pixels(found, image, channels))
    width = line_width(canvas)
    outline(canvas, _grown(found.quads, width + 1), GREEN, width)
    if found.tracks is not None:
        for track, quad in zip(found.tracks, found.quads, strict=True):
            _label(canvas, str(track), quad[0] - (width + 1, 2 * width + 4), width)
    return canvas


def crops(
    found: Detections, image: ImageLike, *, margin: float = 0.1, channels: str = "rgb"
) -> list[np.ndarray]:
    """Each box cut out and straightened. Past the border, the last pixels are repeated."""
    if not margin >= 0:
        raise ValueError(f"margin must be 0 or more, not {margin}")
    pixels = _pixels(found, image, channels)
    return [_crop(pixels, quad, margin) for quad in found.quads.astype(np.float64)]


def outline(canvas: np.ndarray, quads: np.ndarray, colour: Colour, width: int = 1) -> None:
    """Draw (N, 4, 2) quads on ``canvas``."""
    corners = np.rint((quads - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(canvas, list(corners), True, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)


def line_width(canvas: np.ndarray) -> int:
    """A width of outline that still shows when the whole picture is fitted to a screen."""
    return max(round(float(np.sqrt(canvas.shape[0] * canvas.shape[1])) / 450), 1)


def _label(canvas: np.ndarray, text: str, corner: np.ndarray, width: int) -> None:
    """Write on a green tab whose bottom left is at ``corner``, or as near as the picture allows."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.15 + 0.2 * width
    (across, down), _ = cv2.getTextSize(text, font, scale, 1)
    x, y = max(int(corner[0]), 0), max(int(corner[1]), down)
    cv2.rectangle(canvas, (x, y - down), (x + across, y + width), GREEN, cv2.FILLED)
    cv2.putText(canvas, text, (x, y), font, scale, (0, 0, 0), 1, cv2.LINE_AA)


def _grown(quads: np.ndarray, pixels: int) -> np.ndarray:
    """Quads with their sides moved outwards, so that an outline hides no text."""
    sides = np.roll(quads, -1, axis=1) - quads
    sides = sides / np.maximum(np.linalg.norm(sides, axis=2, keepdims=True), 1e-6)
    return quads + pixels * (np.roll(sides, 1, axis=1) - sides)


def _pixels(found: Detections, image: ImageLike, channels: str) -> np.ndarray:
    pixels = load_rgb(image, channels)
    height, width = pixels.shape[:2]
    if (width, height) != (found.width, found.height):
        raise ValueError(
            f"the boxes were found in a {found.width}x{found.height} image, "
            f"and this one is {width}x{height}"
        )
    return pixels


def _copied(pixels: np.ndarray) -> np.ndarray:
    """One core cannot fill the memory's bandwidth, so a large copy is shared out in bands."""
    bands = min(pixels.size // _BAND_BYTES, thread_count())
    if bands < 2:
        return pixels.copy()
    copy = np.empty(pixels.shape, pixels.dtype)
    with ThreadPoolExecutor(bands) as pool:
        list(pool.map(np.copyto, np.array_split(copy, bands), np.array_split(pixels, bands)))
    return copy


def _crop(pixels: np.ndarray, quad: np.ndarray, margin: float) -> np.ndarray:
    top, right, bottom, left = np.linalg.norm(np.roll(quad, -1, axis=0) - quad, axis=1)
    width, height = max(round(max(top, bottom)), 1), max(round(max(left, right)), 1)
    pad = round(margin * min(width, height))
    across = (np.arange(-pad, width + pad) + 0.5) / width
    down = (np.arange(-pad, height + pad) + 0.5) / height
    upper = quad[0] + across[:, None] * (quad[1] - quad[0])
    lower = quad[3] + across[:, None] * (quad[2] - quad[3])

    crop = np.empty((len(down), len(across), 3), np.uint8)
    for y, x in product(range(0, len(down), _TILE), range(0, len(across), _TILE)):
        rows, columns = slice(y, y + _TILE), slice(x, x + _TILE)
        points = upper[columns] + down[rows, None, None] * (lower - upper)[columns]
        crop[rows, columns] = _sample(pixels, points - 0.5)
    return crop


def _sample(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The image at (H, W, 2) positions, given only the part of it that they touch."""
    points = np.clip(points, 0, (pixels.shape[1] - 1, pixels.shape[0] - 1))
    x, y = points[..., 0], points[..., 1]
    left, top = int(x.min()), int(y.min())
    part = pixels[top : int(y.max()) + 2, left : int(x.max()) + 2]
    x, y = (x - left).astype(np.float32), (y - top).astype(np.float32)
    return cv2.remap(part, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
