"""Tracking: giving each piece of text one id from frame to frame, and across short gaps.

A track is a rectangle with a constant velocity. Boxes are matched greedily to tracks, by their
overlap with each track's predicted position.
"""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from gpudetect.pipeline.geometry import (
    COS,
    HEIGHT,
    LENGTH,
    SIN,
    X,
    Y,
    columns_of,
    offsets,
    rows_of,
    to_local,
)

if TYPE_CHECKING:
    from gpudetect.detections import Detections

MAX_GAP_SECONDS = 1.0
"""A track ends when it has had no box for this long."""
_MAX_FRAME_INTERVAL = 10.0
"""A track that the previous frame showed is kept for up to this many seconds instead."""
_MARGIN = 0.5
"""Padding of both boxes, in text heights, so that a thin line that moves a little overlaps."""
_MIN_OVERLAP = 0.2
_MAX_HEIGHT_RATIO = 2.2
_MAX_JUMP = 4.0
"""A box without overlap still joins a track of similar size within this many text heights."""
_MIN_SIZE_RATIO = 0.75
_CONFIRMED_BOXES = 10
"""A track's priority grows up to this many boxes, so that a new duplicate cannot take its text."""
_MAX_BRUTE_FORCE_PAIRS = 40_000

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
    """Assigns track ids to the boxes of one video, frame by frame."""

    def __init__(self) -> None:
        self._tracks = np.zeros(0, _TRACK)
        self._next_id, self._time, self._size = 0, 0.0, (0, 0)

    def update(self, found: Detections, time: float) -> tuple[np.ndarray, list[int]]:
        """Match the boxes of the next frame, at ``time`` seconds, to the tracks.

        Returns the (N,) track ids of the boxes, and the ids of the tracks that have ended.
        """
        tracks, size = self._tracks, (found.width, found.height)
        max_age = np.where(tracks["time"] == self._time, _MAX_FRAME_INTERVAL, MAX_GAP_SECONDS)
        alive = (time - tracks["time"] <= max_age) & (size == self._size)
        finished, tracks = tracks["id"][~alive].tolist(), tracks[alive]
        self._time, self._size = time, size

        rect, elapsed = quads_to_rects(found.quads), np.maximum(time - tracks["time"], 1e-3)
        forecast = tracks["rect"].copy()
        forecast[:, :2] += tracks["velocity"] * elapsed[:, None]
        old, new = _match(forecast, tracks["boxes"], rect)

        gain = np.where(tracks["boxes"][old] == 1, 1, 0.5) / elapsed[old]
        tracks["velocity"][old] += gain[:, None] * displacement(forecast[old], rect[new])
        tracks["rect"][old], tracks["time"][old] = rect[new], time
        tracks["boxes"][old] += 1

        ids = np.full(len(rect), -1)
        ids[new] = tracks["id"][old]
        if len(new) < len(rect):
            fresh = ids < 0
            new_tracks = np.zeros(fresh.sum(), _TRACK)
            new_tracks["id"] = ids[fresh] = self._next_id + np.arange(len(new_tracks))
            new_tracks["rect"], new_tracks["time"], new_tracks["boxes"] = rect[fresh], time, 1
            if len(old):  # Most movement is the camera's, so new text starts with that of the rest.
                new_tracks["velocity"] = np.median(tracks["velocity"][old], axis=0)
            self._next_id += len(new_tracks)
            tracks = np.concatenate([tracks, new_tracks])
        self._tracks = tracks
        return ids, finished


def quads_to_rects(quads: np.ndarray) -> np.ndarray:
    """Convert (N, 4, 2) quads to (N, 6) rotated rectangles, directed along their longer sides."""
    across = (quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3]) / 2
    down = (quads[:, 2] + quads[:, 3] - quads[:, 0] - quads[:, 1]) / 2
    width, height = np.hypot(*across.T), np.hypot(*down.T)
    angle = np.arctan2(*np.where((width >= height)[:, None], across, down).T[::-1])
    sides = np.maximum([np.maximum(width, height), np.minimum(width, height)], 1)
    return np.array([*quads.sum(axis=1).T / 4, *sides, np.cos(angle), np.sin(angle)], np.float32).T


def displacement(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the (N, 2) shifts in x and y between two sets of (N, 6) rectangles.

    If a box has gained or lost a word, its centre has moved but its text has not. The shift is then
    that of the end that moved less.
    """
    half = before[:, LENGTH:COS] / 2
    box = rows_of(to_local(columns_of(after), columns_of(before)))
    start, end = box[:, :2] + half, box[:, 2:] - half
    steadier = np.where(np.abs(start) < np.abs(end), start, end)
    alike = np.abs(end - start) < (1 - _MIN_SIZE_RATIO) * half
    along, down = np.where(alike, (start + end) / 2, steadier).T
    cos, sin = before[:, COS], before[:, SIN]
    return np.stack([along * cos - down * sin, along * sin + down * cos], axis=1)


def _match(forecast: np.ndarray, boxes: np.ndarray, rect: np.ndarray) -> np.ndarray:
    """Return (2, M) indices of matched tracks and boxes, chosen greedily by affinity."""
    old, new = _candidate_pairs(forecast, rect)
    affinity = _affinity(forecast[old], rect[new])
    order = np.argsort(
        -affinity * (1 + np.minimum(boxes[old] / _CONFIRMED_BOXES, 1)), kind="stable"
    )
    order = order[affinity[order] > 0]
    chosen: dict[int, int] = {}
    taken = set()
    for track, box in zip(old[order].tolist(), new[order].tolist(), strict=True):
        if track not in chosen and box not in taken:
            chosen[track] = box
            taken.add(box)
    return np.array([list(chosen), list(chosen.values())], np.int64)


def _candidate_pairs(forecast: np.ndarray, rect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the track and box indices of the pairs that are near enough to compare."""
    reach = 2 * forecast[:, LENGTH] + _MAX_JUMP * forecast[:, HEIGHT]
    if len(forecast) * len(rect) <= _MAX_BRUTE_FORCE_PAIRS:
        across, down = (forecast[:, axis, None] - rect[:, axis] for axis in (X, Y))
        old, new = np.nonzero(np.hypot(across, down) <= reach[:, None])
        return old, new
    from scipy.spatial import KDTree

    lists = KDTree(rect[:, :2]).query_ball_point(forecast[:, :2], reach, return_sorted=True)
    old = np.repeat(np.arange(len(forecast)), np.fromiter(map(len, lists), np.int64))
    return old, np.fromiter(chain.from_iterable(lists), np.int64)


def _affinity(forecast: np.ndarray, rect: np.ndarray) -> np.ndarray:
    """Score pairs from 0, for no match, to 1. Enough overlap always beats mere nearness."""
    height = forecast[:, HEIGHT]
    margin = _MARGIN * height[:, None]
    box = rows_of(to_local(columns_of(rect), columns_of(forecast)))
    half = forecast[:, LENGTH:COS] / 2
    low, high, half = box[:, :2] - margin, box[:, 2:] + margin, half + margin
    shared = (np.minimum(high, half) - np.maximum(low, -half)).clip(0).prod(axis=1)
    overlap = shared / ((high - low).prod(axis=1) + 4 * half.prod(axis=1) - shared)

    ratios = rect[:, LENGTH:COS] / forecast[:, LENGTH:COS]
    similarity = np.minimum(ratios, 1 / ratios)
    along, down = offsets(columns_of(rect), columns_of(forecast))
    distance = np.hypot(along / np.maximum(forecast[:, LENGTH] / _MAX_JUMP, height), down / height)
    jump = (1 - distance / _MAX_JUMP).clip(0) * (similarity.min(axis=1) > _MIN_SIZE_RATIO)
    overlaps = (overlap >= _MIN_OVERLAP) & (similarity[:, 1] > 1 / _MAX_HEIGHT_RATIO)
    return np.where(overlaps, overlap, jump * _MIN_OVERLAP / 2)
