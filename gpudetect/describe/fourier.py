"""Fourier descriptors of the contour (Fabrizio, section 4.2)."""

from __future__ import annotations

from functools import cache

import numpy as np

from gpudetect.describe.regions import Regions
from gpudetect.describe.spectra import magnitudes, split
from gpudetect.table import Array


def fourier(regions: Regions, points: int = 30) -> Array:
    """(N, points - 1): the spectrum of the outline, resampled to ``points`` points ``x + iy``.

    Leaving out the constant term removes position, magnitudes remove rotation and the starting
    point, and dividing by their norm removes scale. Square roots even out their ranges.
    """
    xp = regions.xp
    outline = regions.outline(points)[0]
    spectrum = magnitudes(regions.ops, outline.reshape(len(outline), 2 * points), _basis(points))
    norm = xp.sqrt((spectrum * spectrum).sum(axis=1, keepdims=True))
    return xp.sqrt(spectrum / xp.maximum(norm, 1e-6))


@cache
def _basis(points: int) -> np.ndarray:
    waves = np.fft.fft(np.eye(points))[:, 1:]
    return split(np.stack([waves, 1j * waves], axis=1).reshape(2 * points, -1))
