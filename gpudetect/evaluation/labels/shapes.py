"""Tests of whether points outline something, for rows whose numbers can be read in two ways."""

from __future__ import annotations

import cv2
import numpy as np


def crosses_itself(points: np.ndarray) -> bool:
    """Whether two sides of the polygon with these (N, 2) points cross. Touching does not count."""
    sides = _sides(points)
    apart = points[None] - points[:, None]
    # Entry (i, j) says on which hand of side i the point j lies.
    hand = np.sign(sides[:, None, 0] * apart[..., 1] - sides[:, None, 1] * apart[..., 0])
    straddles = hand * np.roll(hand, -1, axis=1) < 0
    return bool((straddles & straddles.T).any())


def is_spike(points: np.ndarray, index: int) -> bool:
    """Whether a point is much further from both of its neighbours than they are from each other."""
    before, point, after = points.take([index - 1, index, index + 1], axis=0, mode="wrap")
    shorter_side = np.linalg.norm([point - before, point - after], axis=1).min()
    return bool(shorter_side > 2 * np.linalg.norm(after - before))


def is_parallelogram(quad: np.ndarray, tolerance: float) -> bool:
    """Whether opposite sides differ by at most ``tolerance`` times the shortest side."""
    sides = _sides(quad)
    shortest = np.linalg.norm(sides, axis=1).min()
    return bool(np.linalg.norm(sides[0] + sides[2]) <= tolerance * shortest)


def longest_side(points: np.ndarray) -> float:
    """Return the length of a polygon's longest side."""
    return float(np.linalg.norm(_sides(points), axis=1).max())


def box_area(points: np.ndarray) -> float:
    """Return the area of the tightest rectangle round the points."""
    width, height = cv2.minAreaRect(points.astype(np.float32))[1]
    return width * height


def _sides(points: np.ndarray) -> np.ndarray:
    return np.roll(points, -1, axis=0) - points
