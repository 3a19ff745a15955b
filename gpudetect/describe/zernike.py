"""Pseudo-Zernike moments (Fabrizio, section 4.2)."""

from __future__ import annotations

from functools import cache
from math import factorial

import numpy as np

from gpudetect.describe.regions import Regions, polar_axes
from gpudetect.describe.spectra import magnitudes, split
from gpudetect.table import Array


def pseudo_zernike(regions: Regions, degree: int = 6, size: int = 30) -> Array:
    """(N, (degree + 1)(degree + 2) / 2): ``|A_nm|`` for ``0 <= m <= n <= degree``.

    ``A_nm = (n + 1) / pi * integral of f(r, t) R_nm(r) exp(-i m t) r dr dt`` over the disc that
    holds the region, taken on its ``size`` by ``size`` polar mask.
    """
    mask = regions.polar(size)
    return magnitudes(regions.ops, mask.reshape(len(mask), size * size), _basis(degree, size))


def radial(n: int, m: int, r: np.ndarray) -> np.ndarray:
    """The pseudo-Zernike radial polynomial ``R_nm``."""
    total = np.zeros_like(r)
    for s in range(n - m + 1):
        divisor = factorial(s) * factorial(n - m - s) * factorial(n + m + 1 - s)
        total += (-1) ** s * factorial(2 * n + 1 - s) / divisor * r ** (n - s)
    return total


@cache
def _basis(degree: int, size: int) -> np.ndarray:
    radii, angles = polar_axes(size)
    columns = [
        2 * (n + 1) / size**2 * np.outer(radial(n, m, radii) * radii, np.exp(-1j * m * angles))
        for n in range(degree + 1)
        for m in range(n + 1)
    ]
    return split(np.reshape(columns, (len(columns), -1)).T)
