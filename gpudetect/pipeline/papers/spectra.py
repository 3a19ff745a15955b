"""Magnitudes of complex projections, in real arithmetic so that they are one matrix product."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.arrays import Array, Network
from gpudetect.backend.protocol import Primitives
from gpudetect.pipeline.papers.shapes import Shapes


def projection(basis: np.ndarray) -> Network:
    """A real (D, K) basis as the layer that `Primitives.product` takes."""
    return Network((np.vstack([basis, np.zeros(basis.shape[1])], dtype=np.float32),))


def split(basis: np.ndarray) -> Network:
    """A `projection` on a complex (D, K) basis: the real parts, then the imaginary."""
    return projection(np.hstack([basis.real, basis.imag]))


def magnitudes(ops: Primitives, signal: Array, basis: Network) -> Array:
    """(N, K) magnitudes of (N, D) real signals on a long-lived basis from `split`."""
    parts = ops.product(signal, basis)
    parts *= parts
    half = basis.outputs // 2
    return ops.xp.sqrt(parts[:, :half] + parts[:, half:])


def on_polar_mask(shapes: Shapes, size: int, basis: Network) -> Array:
    """`magnitudes` of each region's whole polar mask."""
    mask = shapes.polar(size)
    return magnitudes(shapes.ops, mask.reshape(len(mask), size * size), basis)
