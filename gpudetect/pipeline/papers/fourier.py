"""Fourier descriptors of the contour (Fabrizio, section 4.2)."""

from __future__ import annotations

from functools import cache

import numpy as np

from gpudetect.backend.arrays import Array, Network
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.papers.spectra import magnitudes, split


def fourier(shapes: Shapes, points: int = 30) -> Array:
    """(N, points - 1): the spectrum of the outline, resampled to ``points`` points ``x + iy``.

    Leaving out the constant term removes position, magnitudes remove rotation and the starting
    point, and dividing by their norm removes scale. Square roots even out their ranges.
    """
    xp = shapes.xp
    outline = shapes.ops.upload(shapes.outline(points))
    spectrum = magnitudes(shapes.ops, outline.reshape(len(outline), 2 * points), _basis(points))
    norm = xp.sqrt((spectrum * spectrum).sum(axis=1, keepdims=True))
    return xp.sqrt(spectrum / xp.maximum(norm, 1e-6))


@cache
def _basis(points: int) -> Network:
    waves = np.fft.fft(np.eye(points))[:, 1:]
    return split(np.stack([waves, 1j * waves], axis=1).reshape(2 * points, -1))
