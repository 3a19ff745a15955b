"""Exact areas of quads, of their intersections, and of the part that other quads cover.

Quads are (N, 4, 2) and may be concave. Each is cut into two triangles, which are clipped by
half-planes, so every piece on the way is convex.
"""

from __future__ import annotations

import numpy as np
from numba import njit

_MIN_AREA = 1e-9


def bounds(quads: np.ndarray) -> np.ndarray:
    """Return the (N, 4) axis-aligned boxes of quads: left, top, right, bottom."""
    return np.concatenate([quads.min(axis=1), quads.max(axis=1)], axis=1)


def areas(quads: np.ndarray) -> np.ndarray:
    """Return the (N,) areas of quads: half the cross product of their diagonals."""
    quads = _as_quads(quads)
    one, other = quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]
    return np.abs(one[:, 0] * other[:, 1] - one[:, 1] * other[:, 0]) / 2


def intersections(quads: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the (N, M) areas that each of ``quads`` shares with each of ``others``."""
    return _intersections(_as_quads(quads), _as_quads(others))


def covered_fractions(quads: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """Return the (N,) fraction of each quad's area that lies under the union of ``cover``."""
    return fraction(_covered(_as_quads(quads), _as_quads(cover)), areas(quads))


def fraction(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Return ``part / whole``, or 0 where ``whole`` is 0, rounded so that an exact half is 0.5."""
    return np.round(part / np.where(whole > 0, whole, np.inf), 9)


def _as_quads(quads: np.ndarray) -> np.ndarray:
    return np.array(quads, np.float64, order="C").reshape(-1, 4, 2)


@njit(cache=True)
def _intersections(quads: np.ndarray, others: np.ndarray) -> np.ndarray:
    out = np.zeros((len(quads), len(others)))
    for i in range(len(quads)):
        for j in range(len(others)):
            if _bounds_overlap(quads[i], others[j]):
                out[i, j] = _covered(quads[i : i + 1], others[j : j + 1])[0]
    return out


@njit(cache=True)
def _covered(quads: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """Return the (N,) area of each quad that lies under the union of ``cover``."""
    out = np.zeros(len(quads))
    for i in range(len(quads)):
        uncovered = _triangles(quads[i])
        for j in range(len(cover)):
            if not _bounds_overlap(quads[i], cover[j]):
                continue
            for triangle in _triangles(cover[j]):
                pieces, uncovered = uncovered, uncovered[:0]
                for piece in pieces:
                    inside = piece
                    for k in range(3):
                        inside = _clip(inside, triangle[k - 1], triangle[k])
                    if _area(inside) <= _MIN_AREA:
                        uncovered.append(piece)
                        continue
                    out[i] += _area(inside)
                    inside = piece
                    for k in range(3):
                        outside = _clip(inside, triangle[k], triangle[k - 1])
                        if _area(outside) > _MIN_AREA:
                            uncovered.append(outside)
                        inside = _clip(inside, triangle[k - 1], triangle[k])
    return out


@njit(cache=True)
def _bounds_overlap(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether the upright boxes around two quads overlap."""
    for axis in range(2):
        a, b = one[:, axis], other[:, axis]
        if max(a[0], a[1], a[2], a[3]) <= min(b[0], b[1], b[2], b[3]):
            return False
        if max(b[0], b[1], b[2], b[3]) <= min(a[0], a[1], a[2], a[3]):
            return False
    return True


@njit(cache=True)
def _triangles(quad: np.ndarray) -> list[np.ndarray]:
    """Split a quad along an inner diagonal into clockwise triangles, leaving out flat ones."""
    start = int(_side(quad[0], quad[2], quad[1]) * _side(quad[0], quad[2], quad[3]) > 0)
    halves = []
    for first in (start, start + 2):
        turn = _side(quad[first], quad[(first + 1) % 4], quad[(first + 2) % 4])
        if abs(turn) > _MIN_AREA:
            half = np.empty((3, 2))
            for k in range(3):
                corner = quad[(first + (k if turn > 0 else 2 - k)) % 4]
                half[k, 0], half[k, 1] = corner[0], corner[1]
            halves.append(half)
    return halves


@njit(cache=True)
def _side(a: np.ndarray, b: np.ndarray, point: np.ndarray) -> float:
    """Twice the area of the triangle: positive if it is clockwise, with y pointing down."""
    return float((b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0]))


@njit(cache=True)
def _area(polygon: np.ndarray) -> float:
    total = 0.0
    for k in range(2, len(polygon)):
        total += _side(polygon[0], polygon[k - 1], polygon[k])
    return total / 2


@njit(cache=True)
def _clip(polygon: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The part of a convex polygon on the positive side of the line from ``a`` to ``b``."""
    out, count = np.empty((2 * len(polygon), 2)), 0
    for k in range(len(polygon)):
        last, point = polygon[k - 1], polygon[k]
        before, after = _side(a, b, last), _side(a, b, point)
        if before * after < 0:
            for axis in range(2):
                out[count, axis] = last[axis] + (point[axis] - last[axis]) * before / (
                    before - after
                )
            count += 1
        if after >= 0:
            out[count, 0], out[count, 1] = point[0], point[1]
            count += 1
    return out[:count]
