"""Patches and their descriptors: drives ``patches.cu``, ``hog.cu`` and ``strips.cu``."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.cuda.device import WARP, blocks_for
from gpudetect.backend.hog import (
    BINS,
    CELL,
    COLUMN_FEATURES,
    SLICE,
    TILE_COLUMNS,
    Grid,
    votes,
    window_features,
)
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import BackendError

MAX_SAMPLES, MAX_PATCH_WIDTH, MAX_HOG_VALUES = 4096, 256, 1024
"""A patch and its histograms must fit in shared memory."""


def sample(
    batch: Batch, pixels: Array, planes: Planes, patches: np.ndarray, shape: tuple[int, int]
) -> Array:
    """See `Primitives.sample`."""
    out = batch.xp.empty((len(patches), *shape), np.uint8)
    source = batch.layout(planes).table, pixels, batch.argument(patches)
    batch.launch("sample_patches", len(patches), *source, *shape, out)
    return out


def hog(
    batch: Batch, pixels: Array, planes: Planes, patches: np.ndarray, grid: Grid, *, normalise: bool
) -> Array:
    """See `Primitives.hog`."""
    out = batch.xp.empty((len(patches), grid.size + normalise), np.float32)
    source = batch.layout(planes).table, pixels, batch.argument(patches)
    batch.launch("hog", len(patches), *source, *grid_arguments(batch, grid), normalise, out)
    return out


def slices(batch: Batch, hog: Array, grid: Grid) -> Array:
    """See `Primitives.slices`."""
    shape = len(hog) * (grid.columns - SLICE + 1), SLICE * grid.rows * BINS
    out = batch.xp.empty(shape, np.float32)
    batch.launch("cut_slices", len(hog), hog, grid.rows, grid.columns, out)
    return out


def strip_columns(batch: Batch, pixels: Array, planes: Planes, tiles: np.ndarray) -> Array:
    """See `Primitives.strip_columns`."""
    out = batch.xp.empty((len(tiles) * TILE_COLUMNS, COLUMN_FEATURES), np.float32)
    source = batch.layout(planes).table, pixels, batch.argument(tiles)
    batch.launch("strip_columns", len(tiles), *source, batch.constant(votes(BINS)), out)
    return out


def windows(batch: Batch, columns: Array, centres: np.ndarray, half: int) -> tuple[Array, Array]:
    """See `Primitives.windows`."""
    out = batch.xp.empty((len(centres), window_features(half)), np.float32)
    darkest = batch.xp.empty((len(centres), (2 * half + 1) * CELL), np.float32)
    where = batch.argument(centres), len(centres), half
    batch.launch("strip_windows", blocks_for(len(centres) * WARP), columns, *where, out, darkest)
    return out, darkest


def grid_arguments(batch: Batch, grid: Grid) -> tuple[Array | int, ...]:
    """A HOG's grid and its table of votes, as the kernels take them."""
    height, width = grid.samples
    if height * width > MAX_SAMPLES or width > MAX_PATCH_WIDTH or grid.size > MAX_HOG_VALUES:
        raise BackendError(f"a HOG of {grid.rows}x{grid.columns} cells is too large for the GPU")
    return *grid, batch.constant(votes(grid.bins))
