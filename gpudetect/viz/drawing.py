"""Pictures made from an image and its boxes."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from gpudetect.threads import thread_count
from gpudetect.viz.straightening import sides_of, straightened

Colour = tuple[int, int, int]

GREEN: Colour = (0, 230, 80)
RED: Colour = (255, 60, 60)
YELLOW: Colour = (255, 210, 0)
GREY: Colour = (170, 170, 170)

_SUBPIXEL_BITS = 4
_WIDEST_SMOOTHED = 3
_HEIGHTS_A_WIDTH, _NEVER_TOO_WIDE = 8, 3
_BAND_BYTES = 2**23


def draw(pixels: np.ndarray, quads: np.ndarray, tracks: np.ndarray | None) -> np.ndarray:
    """A copy of RGB pixels with (N, 4, 2) quads outlined, and numbered if they have tracks."""
    canvas = _copied(pixels)
    width = line_width(canvas)
    # A wide outline round small text would hide the lines beside it.
    heights = np.linalg.norm(sides_of(quads), axis=2).min(axis=1)
    widths = np.minimum(np.maximum(heights // _HEIGHTS_A_WIDTH, _NEVER_TOO_WIDE), width).astype(int)
    for each in set(widths.tolist()):
        outline(canvas, _grown(quads[widths == each], each + 1), GREEN, each)
    if tracks is not None:
        for track, quad in zip(tracks, quads, strict=True):
            _label(canvas, str(track), quad[0] - (width + 1, 2 * width + 4), width)
    return canvas


def crops(pixels: np.ndarray, quads: np.ndarray, margin: float) -> list[np.ndarray]:
    """Each box cut out and straightened. Past the border, the last pixels are repeated."""
    if not 0 <= margin < np.inf:
        raise ValueError(f"margin must be 0 or more, not {margin}")
    return straightened(pixels, quads, margin)


def outline(canvas: np.ndarray, quads: np.ndarray, colour: Colour, width: int = 1) -> None:
    """Draw (N, 4, 2) quads on ``canvas``."""
    corners = np.rint((quads - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    # Smoothing is most of the cost, and does not show on a wide line.
    edges = cv2.LINE_AA if width <= _WIDEST_SMOOTHED else cv2.LINE_8
    cv2.polylines(canvas, list(corners), True, colour, width, edges, _SUBPIXEL_BITS)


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
    sides = sides_of(quads)
    sides = sides / np.maximum(np.linalg.norm(sides, axis=2, keepdims=True), 1e-6)
    return quads + pixels * (np.roll(sides, 1, axis=1) - sides)


def _copied(pixels: np.ndarray) -> np.ndarray:
    """One core cannot fill the memory's bandwidth, so a large copy is shared out in bands."""
    bands = min(pixels.size // _BAND_BYTES, thread_count())
    if bands < 2:
        return pixels.copy()
    copy = np.empty(pixels.shape, pixels.dtype)
    with ThreadPoolExecutor(bands) as pool:
        list(pool.map(np.copyto, np.array_split(copy, bands), np.array_split(pixels, bands)))
    return copy
