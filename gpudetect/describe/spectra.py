"""Magnitudes of complex projections, in real arithmetic so that they are one matrix product."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.protocol import Primitives
from gpudetect.describe.regions import Regions
from gpudetect.table import Array


def split(basis: np.ndarray) -> np.ndarray:
    """A complex (D, K) basis as float32 (D, 2 K): the real parts, then the imaginary."""
    return np.hstack([basis.real, basis.imag]).astype(np.float32)


def magnitudes(ops: Primitives, signal: Array, basis: np.ndarray) -> Array:
    """(N, K) magnitudes of (N, D) real signals on a long-lived basis from `split`."""
    parts = signal @ ops.constant(basis)
    parts *= parts
    half = basis.shape[1] // 2
    return ops.xp.sqrt(parts[:, :half] + parts[:, half:])


def on_polar_mask(regions: Regions, size: int, basis: np.ndarray) -> Array:
    """`magnitudes` of each region's whole polar mask."""
    mask = regions.polar(size)
    return magnitudes(regions.ops, mask.reshape(len(mask), size * size), basis)
