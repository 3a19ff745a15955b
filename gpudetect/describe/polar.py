"""The rotation-invariant polar descriptor (Fabrizio, section 4.2)."""

from __future__ import annotations

from functools import cache

import numpy as np

from gpudetect.describe.regions import Regions
from gpudetect.describe.spectra import magnitudes, split
from gpudetect.table import Array


def polar(regions: Regions, size: int = 30) -> Array:
    """(N, size * (size // 2 + 1)): the spectrum of each ring of the polar mask, end to end.

    Turning the shape shifts every ring, which leaves the magnitudes as they are. The upper half
    of a spectrum mirrors the lower, and is left out.
    """
    rings = regions.polar(size)
    spectra = magnitudes(regions.ops, rings.reshape(-1, size), _basis(size))
    return spectra.reshape(len(rings), size * (size // 2 + 1))


@cache
def _basis(size: int) -> np.ndarray:
    return split(np.fft.rfft(np.eye(size)) / size)
