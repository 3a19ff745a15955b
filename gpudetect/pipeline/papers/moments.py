"""Geometric moments of a region's mask (Zini, Table 1)."""

from __future__ import annotations

from functools import cache

import numpy as np

from gpudetect.backend.arrays import Array, Network
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.papers.silhouette import columns
from gpudetect.pipeline.papers.spectra import projection

_ORDERS = (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3)


def central_moments(shapes: Shapes) -> Array:
    """(N, 7) ``mu_pq / mu_00 ** (1 + (p + q) / 2)``: orders 20, 11, 02, 30, 21, 12 and 03.

    They are given as signed cube roots, which tames those of thin shapes.
    """
    return shapes.xp.cbrt(columns(shapes.xp, *_normalised(shapes)))


def hu_moments(shapes: Shapes) -> Array:
    """(N, 7) Hu's invariants, as signed roots of twice their degree in the moments."""
    xp, (n20, n11, n02, n30, n21, n12, n03) = shapes.xp, _normalised(shapes)
    a, b, c, d = n30 + n12, n21 + n03, n30 - 3 * n12, 3 * n21 - n03
    first, second = a * (a * a - 3 * b * b), b * (3 * a * a - b * b)
    by_degree = [
        (1, n20 + n02),
        (2, (n20 - n02) ** 2 + 4 * n11 * n11),
        (2, c * c + d * d),
        (2, a * a + b * b),
        (4, c * first + d * second),
        (3, (n20 - n02) * (a * a - b * b) + 4 * n11 * a * b),
        (4, d * first - c * second),
    ]
    return columns(xp, *(xp.sign(hu) * xp.abs(hu) ** (0.5 / degree) for degree, hu in by_degree))


def _normalised(shapes: Shapes) -> list[Array]:
    xp, mask = shapes.xp, shapes.glyph.astype(shapes.xp.float32)
    side = mask.shape[1]
    # raw[:, q, p] sums x**p y**q. Up to the third order, float32 holds those sums exactly.
    raw = shapes.ops.product(mask.reshape(len(mask), side * side), _powers(side))
    raw = raw.reshape(len(mask), 4, 4).astype(xp.float64)
    area = xp.maximum(raw[:, 0, 0], 1)
    x, y = raw[:, 0, 1] / area, raw[:, 1, 0] / area
    mu = {
        (2, 0): raw[:, 0, 2] - x * raw[:, 0, 1],
        (1, 1): raw[:, 1, 1] - x * raw[:, 1, 0],
        (0, 2): raw[:, 2, 0] - y * raw[:, 1, 0],
    }
    mu[3, 0] = raw[:, 0, 3] - 3 * x * mu[2, 0] - x**3 * area
    mu[2, 1] = raw[:, 1, 2] - 2 * x * mu[1, 1] - y * mu[2, 0] - x * x * y * area
    mu[1, 2] = raw[:, 2, 1] - 2 * y * mu[1, 1] - x * mu[0, 2] - x * y * y * area
    mu[0, 3] = raw[:, 3, 0] - 3 * y * mu[0, 2] - y**3 * area
    return [mu[p, q] / area ** (1 + (p + q) / 2) for p, q in _ORDERS]


@cache
def _powers(side: int) -> Network:
    powers = np.vander(np.arange(side) - side // 2, 4, increasing=True)
    return projection(np.kron(powers, powers))
