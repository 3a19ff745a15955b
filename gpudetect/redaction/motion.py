"""Following boxes from one frame to the next, by the median of their points' optical flow."""

from __future__ import annotations

from typing import Any, NamedTuple

import cv2
import numpy as np

from gpudetect.pipeline.geometry import COS, HEIGHT, LENGTH, SIN

_LONGEST_SIDE = 960
_GRID = np.array([(u, v) for u in (-0.45, -0.15, 0.15, 0.45) for v in (-0.4, 0.4)], np.float32)
"""The points of a box, in its lengths and heights."""
_LUCAS_KANADE: dict[str, Any] = {
    "winSize": (15, 15),
    "maxLevel": 4,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03),
    "flags": cv2.OPTFLOW_USE_INITIAL_FLOW,
    "minEigThreshold": 1e-6,  # Low enough for dim video.
}
_MOST_ROWS = 32_000
"""Of a map that OpenCV takes."""
_MAX_ZOOM = 1.1
_LEAST_LENGTH_TO_ZOOM = 20
_PATCH = np.mgrid[-0.6:0.6:16j, -0.7:0.7:8j].reshape(2, -1).T
_LEAST_CORRELATION = 0.6
"""A motion is believed if the samples of `_PATCH` before it and after it are this much alike."""


class Motion(NamedTuple):
    """How each of N boxes moved."""

    shift: np.ndarray
    """(N, 2) in the frame's pixels."""
    zoom: np.ndarray
    followed: np.ndarray
    """False where the picture changed too much, or is too plain, to tell."""


def motion_picture(pixels: np.ndarray) -> np.ndarray:
    """The small grey copy of a grey or RGB frame on which `follow` works."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    (height, width), factor = grey.shape, -(-max(grey.shape) // _LONGEST_SIDE)
    size = -(-width // factor), -(-height // factor)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def follow(
    before: np.ndarray, after: np.ndarray, rects: np.ndarray, guess: np.ndarray, scale: np.ndarray
) -> Motion:
    """The motion of (N, 6) rectangles between two `motion_picture`s of one size.

    ``guess`` is the expected (N, 2) shift, and ``scale`` takes a frame's x and y to the picture's.
    """
    centres, arms = rects[:, None, :2] * scale - 0.5, _arms(rects, _GRID) * scale
    start = centres + arms
    first = start.reshape(-1, 2).astype(np.float32)
    end = (start + guess[:, None] * scale).reshape(-1, 2).astype(np.float32)
    end = cv2.calcOpticalFlowPyrLK(before, after, first, end, **_LUCAS_KANADE)[0]
    flow = end.reshape(start.shape) - start

    # Opposite points lie either side of the centre, so their difference shows the zoom alone.
    stretch = ((flow - flow[:, ::-1]) * arms).sum(axis=2) / (2 * arms * arms).sum(axis=2)
    zoom = (1 + np.median(stretch, axis=1)).clip(1 / _MAX_ZOOM, _MAX_ZOOM)
    zoom[rects[:, LENGTH] * scale[0] < _LEAST_LENGTH_TO_ZOOM] = 1
    flow -= (zoom - 1)[:, None, None] * arms
    shift = np.median(flow, axis=1)
    patch = _arms(rects, _PATCH) * scale
    old = _sampled(before, centres + patch)
    new = _sampled(after, centres + shift[:, None] + patch * zoom[:, None, None])
    energy = np.sqrt((old * old).sum(axis=1) * (new * new).sum(axis=1))
    return Motion(shift / scale, zoom, (old * new).sum(axis=1) > _LEAST_CORRELATION * energy)


def _arms(rects: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, K, 2): the offsets from each rectangle's centre of points in its lengths and heights."""
    u, v = points[:, 0] * rects[:, LENGTH, None], points[:, 1] * rects[:, HEIGHT, None]
    cos, sin = rects[:, COS, None], rects[:, SIN, None]
    return np.stack([u * cos - v * sin, u * sin + v * cos], axis=2)


def _sampled(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, K): the grey levels at (N, K, 2) points, less each row's mean."""
    parts = np.array_split(points.astype(np.float32), len(points) // _MOST_ROWS + 1)
    options: dict[str, Any] = {
        "interpolation": cv2.INTER_LINEAR,
        "borderMode": cv2.BORDER_REPLICATE,
    }
    levels = np.concatenate([cv2.remap(picture, part, None, **options) for part in parts])
    return levels - levels.mean(axis=1, keepdims=True)
