"""Where patches are sampled, and their histograms of oriented gradients (HOG)."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.hog import Grid
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.protocol import BRIGHT, FIXED_BITS, PATCH
from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import Rect
from gpudetect.pipeline.regions import Pyramid, plane_at

_CLOSEST_ROWS = 0.8
"""A patch comes from the level where its rows are this many pixels apart, or up to twice that."""


def grey_patches(pyramid: Pyramid, cutouts: np.ndarray, shape: tuple[int, int]) -> Array:
    """(N, *shape) uint8: each `CUTOUT` resampled, with its text made dark."""
    patches = np.empty(len(cutouts), PATCH)
    _place(pyramid.planes.info, cutouts, 1.0, 1.0, *shape, patches)
    return pyramid.ops.sample(pyramid.pixels, pyramid.planes, patches, shape)


def histograms(pyramid: Pyramid, cutouts: np.ndarray, grid: Grid) -> Array:
    """(N, grid.size): the mean gradient in each cell of each `CUTOUT`, by signed direction.

    The first direction points along the rectangle.
    """
    patches = hog_patches(pyramid, cutouts, grid)
    return pyramid.ops.hog(pyramid.pixels, pyramid.planes, patches, grid, normalise=False)


def context(
    pyramid: Pyramid, squares: np.ndarray, rows: int, columns: int, cells_a_height: float
) -> Array:
    """(N, rows * columns * 8 + 1): a normalised HOG round each square `CUTOUT`, and its energy.

    A square is as high as its text, which is ``cells_a_height`` cells of the grid.
    """
    grid = Grid(rows, columns)
    patches = hog_patches(pyramid, squares, grid, (columns / cells_a_height, rows / cells_a_height))
    return pyramid.ops.hog(pyramid.pixels, pyramid.planes, patches, grid, normalise=True)


def hog_patches(
    pyramid: Pyramid, cutouts: np.ndarray, grid: Grid, zoom: tuple[float, float] = (1, 1)
) -> np.ndarray:
    """The `PATCH` whose cells cover each cutout, once its length and height are times ``zoom``."""
    patches, (height, width) = np.empty(len(cutouts), PATCH), grid.samples
    with_border = zoom[0] * width / (width - 2), zoom[1] * height / (height - 2)
    _place(pyramid.planes.info, cutouts, *with_border, height, width, patches)
    return patches


@jitable
def sampling_grid(rect: Rect, scale: Any, rows: int, columns: int) -> tuple[Any, ...]:
    """(x0, xu, xv, y0, yu, yv) that cut a rectangle into cells, on a plane reduced by ``scale``."""
    across, down = rect.length / (scale * columns), rect.height / (scale * rows)
    xu, yu, xv, yv = across * rect.cos, across * rect.sin, -down * rect.sin, down * rect.cos
    u, v = (columns - 1) / 2, (rows - 1) / 2
    x0, y0 = rect.x / scale - 0.5 - u * xu - v * xv, rect.y / scale - 0.5 - u * yu - v * yv
    return x0, xu, xv, y0, yu, yv


@jitable
def store_grid(patch: Any, grid: tuple[Any, ...]) -> None:
    """Write a `sampling_grid` in fixed point, into one `PATCH` record or an array of them."""
    one = float(1 << FIXED_BITS)
    patch["x0"], patch["xu"] = np.rint(grid[0] * one), np.rint(grid[1] * one)
    patch["xv"], patch["y0"] = np.rint(grid[2] * one), np.rint(grid[3] * one)
    patch["yu"], patch["yv"] = np.rint(grid[4] * one), np.rint(grid[5] * one)


@compiled
def _place(
    planes: np.ndarray, cutouts: np.ndarray, longer: float, higher: float, rows: int, columns: int,
    patches: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(cutouts)):
        cutout, patch = cutouts[row], patches[row]
        x, y, length, height, cos, sin = geometry.load(cutout.rect)
        rect = Rect(x, y, length * longer, height * higher, cos, sin)
        patch.source = plane_at(planes, cutout.plane, rect.height / (_CLOSEST_ROWS * rows))
        patch.invert = cutout.polarity == BRIGHT
        store_grid(patch, sampling_grid(rect, float(planes[patch.source].scale), rows, columns))
