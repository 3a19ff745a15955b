"""One id for each piece of text, from frame to frame and across short gaps.

A track is a rectangle with a velocity. Each box goes to the track whose forecast it overlaps most.
"""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from gpudetect import geometry
from gpudetect.geometry import COS, HEIGHT, LENGTH, SIN, X, Y

if TYPE_CHECKING:
    from gpudetect.detections import Detections

GAP = 1.0
"""Seconds for which a track outlives its last box."""
_LONGEST_STEP = 10.0
"""A track has a chance in the very next picture, unless that comes this many seconds later."""
_MARGIN = 0.5
"""Heights added round both boxes, so that a thin line that moves a little still overlaps."""
_LEAST_OVERLAP = 0.2
_HEIGHT_RATIO = 2.2
_JUMP = 4.0
"""A box without overlap still joins a track this many heights away, if it has that one's shape."""
_LIKE_SHAPE = 0.75
_SETTLED = 10
"""Boxes after which a track has its full claim, so that a stray twin does not take its text."""
_FEW_PAIRS = 40_000

_TRACK = np.dtype(
    [
        ("id", np.int64),
        ("rect", np.float32, 6),
        ("velocity", np.float32, 2),
        ("time", np.float64),
        ("boxes", np.int64),
    ]
)


class Tracker:
    """Follows the text of one video."""

    def __init__(self) -> None:
        self._tracks = np.zeros(0, _TRACK)
        self._next_id, self._time, self._size = 0, 0.0, (0, 0)

    def update(self, found: Detections, time: float) -> tuple[np.ndarray, list[int]]:
        """The track of each box in the next picture, and the ids of the tracks that are over."""
        tracks, size = self._tracks, (found.width, found.height)
        patience = np.where(tracks["time"] == self._time, _LONGEST_STEP, GAP)
        alive = (time - tracks["time"] <= patience) & (size == self._size)
        finished, tracks = tracks["id"][~alive].tolist(), tracks[alive]
        self._time, self._size = time, size

        rect, elapsed = rectangles_of(found.quads), np.maximum(time - tracks["time"], 1e-3)
        forecast = tracks["rect"].copy()
        forecast[:, :2] += tracks["velocity"] * elapsed[:, None]
        old, new = _match(forecast, tracks["boxes"], rect)

        gain = np.where(tracks["boxes"][old] == 1, 1, 0.5) / elapsed[old]
        tracks["velocity"][old] += gain[:, None] * movement(forecast[old], rect[new])
        tracks["rect"][old], tracks["time"][old] = rect[new], time
        tracks["boxes"][old] += 1

        ids = np.full(len(rect), -1)
        ids[new] = tracks["id"][old]
        if len(new) < len(rect):
            fresh = ids < 0
            born = np.zeros(fresh.sum(), _TRACK)
            born["id"] = ids[fresh] = self._next_id + np.arange(len(born))
            born["rect"], born["time"], born["boxes"] = rect[fresh], time, 1
            if len(old):  # Most movement is the camera's, so new text starts with that of the rest.
                born["velocity"] = np.median(tracks["velocity"][old], axis=0)
            self._next_id += len(born)
            tracks = np.concatenate([tracks, born])
        self._tracks = tracks
        return ids, finished


def rectangles_of(quads: np.ndarray) -> np.ndarray:
    """(N, 6) rectangles that lie along the longer sides of (N, 4, 2) quads."""
    across = (quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3]) / 2
    down = (quads[:, 2] + quads[:, 3] - quads[:, 0] - quads[:, 1]) / 2
    width, height = np.hypot(*across.T), np.hypot(*down.T)
    angle = np.arctan2(*np.where((width >= height)[:, None], across, down).T[::-1])
    sides = np.maximum([np.maximum(width, height), np.minimum(width, height)], 1)
    return np.array([*quads.sum(axis=1).T / 4, *sides, np.cos(angle), np.sin(angle)], np.float32).T


def movement(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(N, 2) shifts between rectangles.

    A box that has gained or lost a word has moved as its other end did, and not as its centre.
    """
    half = before[:, LENGTH:COS] / 2
    box = geometry.extents(np, after, before)
    start, end = box[:, :2] + half, box[:, 2:] - half
    steadier = np.where(np.abs(start) < np.abs(end), start, end)
    alike = np.abs(end - start) < (1 - _LIKE_SHAPE) * half
    along, down = np.where(alike, (start + end) / 2, steadier).T
    cos, sin = before[:, COS], before[:, SIN]
    return np.stack([along * cos - down * sin, along * sin + down * cos], axis=1)


def _match(forecast: np.ndarray, boxes: np.ndarray, rect: np.ndarray) -> np.ndarray:
    """(2, M) indices of the tracks and boxes that go together, the likeliest chosen first."""
    old, new = _near(forecast, rect)
    affinity = _affinity(forecast[old], rect[new])
    order = np.argsort(-affinity * (1 + np.minimum(boxes[old] / _SETTLED, 1)), kind="stable")
    order = order[affinity[order] > 0]
    chosen: dict[int, int] = {}
    taken = set()
    for track, box in zip(old[order].tolist(), new[order].tolist(), strict=True):
        if track not in chosen and box not in taken:
            chosen[track] = box
            taken.add(box)
    return np.array([list(chosen), list(chosen.values())], np.int64)


def _near(forecast: np.ndarray, rect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs worth comparing. Trying them all is the quickest way, unless they are many."""
    reach = 2 * forecast[:, LENGTH] + _JUMP * forecast[:, HEIGHT]
    if len(forecast) * len(rect) <= _FEW_PAIRS:
        across, down = (forecast[:, axis, None] - rect[:, axis] for axis in (X, Y))
        old, new = np.nonzero(np.hypot(across, down) <= reach[:, None])
        return old, new
    from scipy.spatial import KDTree

    lists = KDTree(rect[:, :2]).query_ball_point(forecast[:, :2], reach, return_sorted=True)
    old = np.repeat(np.arange(len(forecast)), np.fromiter(map(len, lists), np.int64))
    return old, np.fromiter(chain.from_iterable(lists), np.int64)


def _affinity(forecast: np.ndarray, rect: np.ndarray) -> np.ndarray:
    """From 0, for no match, to 1. Any overlap that counts beats any jump."""
    height = forecast[:, HEIGHT]
    margin = _MARGIN * height[:, None]
    box, half = geometry.extents(np, rect, forecast), forecast[:, LENGTH:COS] / 2
    low, high, half = box[:, :2] - margin, box[:, 2:] + margin, half + margin
    shared = (np.minimum(high, half) - np.maximum(low, -half)).clip(0).prod(axis=1)
    overlap = shared / ((high - low).prod(axis=1) + 4 * half.prod(axis=1) - shared)

    ratios = rect[:, LENGTH:COS] / forecast[:, LENGTH:COS]
    likeness = np.minimum(ratios, 1 / ratios)
    along, down = geometry.offsets(rect, forecast)
    distance = np.hypot(along / np.maximum(forecast[:, LENGTH] / _JUMP, height), down / height)
    jump = (1 - distance / _JUMP).clip(0) * (likeness.min(axis=1) > _LIKE_SHAPE)
    overlaps = (overlap >= _LEAST_OVERLAP) & (likeness[:, 1] > 1 / _HEIGHT_RATIO)
    return np.where(overlaps, overlap, jump * _LEAST_OVERLAP / 2)
