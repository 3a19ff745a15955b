"""Spectra of the polar mask: Fabrizio's descriptor (section 4.2), and the generic Fourier one."""

from __future__ import annotations

from functools import cache

import numpy as np

from gpudetect.backend.arrays import Array, Network
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.papers.spectra import magnitudes, on_polar_mask, split


def polar(shapes: Shapes, size: int = 30) -> Array:
    """(N, size * (size // 2 + 1)): the spectrum of each ring of the polar mask, end to end.

    Turning the shape shifts every ring, which leaves the magnitudes as they are. The upper half
    of a spectrum mirrors the lower, and is left out.
    """
    rings = shapes.polar(size)
    spectra = magnitudes(shapes.ops, rings.reshape(-1, size), _basis(size))
    return spectra.reshape(len(rings), size * (size // 2 + 1))


def generic_fourier(shapes: Shapes, radial: int = 4, angular: int = 9, size: int = 24) -> Array:
    """(N, radial * angular): the low frequencies of the polar mask's two-dimensional spectrum.

    The first is the share of the mask that is filled, and the others are relative to it (Zhang
    and Lu).
    """
    xp, spectrum = shapes.xp, on_polar_mask(shapes, size, _plane_waves(radial, angular, size))
    filled = xp.maximum(spectrum[:, :1], 1 / size**2)
    return xp.concatenate([filled, spectrum[:, 1:] / filled], axis=1)


@cache
def _plane_waves(radial: int, angular: int, size: int) -> Network:
    waves = np.fft.fft(np.eye(size)) / size
    return split(np.kron(waves[:, :radial], waves[:, :angular]))


@cache
def _basis(size: int) -> Network:
    return split(np.fft.rfft(np.eye(size)) / size)
