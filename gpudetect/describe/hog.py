"""Histograms of oriented gradients."""

from __future__ import annotations

from functools import cache

import numpy as np

from gpudetect.backend.protocol import Primitives
from gpudetect.segment import Pyramid
from gpudetect.table import Array, Table

VOTE_UNIT = 16
"""A gradient of one grey level casts this many votes."""


def histograms(
    pyramid: Pyramid, table: Table, rect: Array, cells: tuple[int, int], cell: int, bins: int
) -> Array:
    """(N, *cells, bins): mean gradient by signed direction, over rectangles with dark text.

    Each rectangle is resampled to ``cell`` pixels a cell. A gradient is shared between the two
    nearest of ``bins`` directions, the first of which points along the rectangle.
    """
    patches = bordered(pyramid, table, rect, (cells[0] * cell, cells[1] * cell))
    return of_patches(pyramid.ops, patches, table.count, cell, bins)


def bordered(pyramid: Pyramid, table: Table, rect: Array, shape: tuple[int, int]) -> Array:
    """`Pyramid.patches` with one pixel more on each side, which central differences use up."""
    padded = rect * pyramid.ops.constant(_padding(*shape))
    return pyramid.patches(table, padded, (shape[0] + 2, shape[1] + 2))


def of_patches(ops: Primitives, patches: Array, count: Array, cell: int, bins: int) -> Array:
    """`histograms` of patches that have been cut already."""
    out = ops.hog(patches, cell, votes(bins), bins, count)
    out *= 1 / (VOTE_UNIT * cell * cell)
    return out


@cache
def votes(bins: int) -> np.ndarray:
    """The table of every gradient's votes that `Primitives.hog` takes."""
    steps = np.arange(-255.0, 256)
    # In bands, since fresh memory for whole temporaries takes longer than the sums.
    return np.concatenate([_votes(steps, gy[:, None], bins) for gy in np.array_split(steps, 24)])


def _votes(gx: np.ndarray, gy: np.ndarray, bins: int) -> np.ndarray:
    position = np.arctan2(gy, gx) * (bins / (2 * np.pi)) + bins
    lower = position.astype(np.uint32)
    magnitude = np.sqrt(gx * gx + gy * gy) * VOTE_UNIT
    upper_vote = np.rint(magnitude * (position - lower)).astype(np.uint32)
    lower_vote = np.rint(magnitude).astype(np.uint32) - upper_vote
    return np.asarray(lower % bins | lower_vote << 4 | upper_vote << 18)


@cache
def _padding(rows: int, columns: int) -> np.ndarray:
    return np.array([1, 1, 1 + 2 / columns, 1 + 2 / rows, 1, 1], np.float32)
