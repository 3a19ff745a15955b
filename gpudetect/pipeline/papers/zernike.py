"""Pseudo-Zernike moments (Fabrizio, section 4.2) and Zernike moments (Zini, Table 1)."""

from __future__ import annotations

from functools import cache
from math import comb, factorial

import numpy as np

from gpudetect.backend.arrays import Array, Network
from gpudetect.pipeline.papers.shapes import Shapes, polar_axes
from gpudetect.pipeline.papers.spectra import on_polar_mask, split


def pseudo_zernike(shapes: Shapes, degree: int = 6, size: int = 30) -> Array:
    """(N, (degree + 1)(degree + 2) / 2): ``|A_nm|`` for ``0 <= m <= n <= degree``.

    ``A_nm = (n + 1) / pi * integral of f(r, t) R_nm(r) exp(-i m t) r dr dt`` over the disc that
    holds the region, taken on its ``size`` by ``size`` polar mask.
    """
    return on_polar_mask(shapes, size, _basis(degree, size, pseudo=True))


def zernike(shapes: Shapes, degree: int = 8, size: int = 24) -> Array:
    """The same with Zernike's own polynomials, which exist where ``n - m`` is even."""
    return on_polar_mask(shapes, size, _basis(degree, size, pseudo=False))


def zernike_radial(n: int, m: int, r: np.ndarray) -> np.ndarray:
    """Zernike's radial polynomial ``R_nm``."""
    half = (n - m) // 2
    terms = (
        (-1) ** s * comb(n - s, s) * comb(n - 2 * s, half - s) * r ** (n - 2 * s)
        for s in range(half + 1)
    )
    return sum(terms, np.zeros_like(r))


def radial(n: int, m: int, r: np.ndarray) -> np.ndarray:
    """The pseudo-Zernike radial polynomial ``R_nm``."""
    total = np.zeros_like(r)
    for s in range(n - m + 1):
        divisor = factorial(s) * factorial(n - m - s) * factorial(n + m + 1 - s)
        total += (-1) ** s * factorial(2 * n + 1 - s) / divisor * r ** (n - s)
    return total


@cache
def _basis(degree: int, size: int, *, pseudo: bool) -> Network:
    radii, angles = polar_axes(size)
    polynomial, step = (radial, 1) if pseudo else (zernike_radial, 2)
    columns = [
        2 * (n + 1) / size**2 * np.outer(polynomial(n, m, radii) * radii, np.exp(-1j * m * angles))
        for n in range(degree + 1)
        for m in range(n % step, n + 1, step)
    ]
    return split(np.reshape(columns, (len(columns), -1)).T)
