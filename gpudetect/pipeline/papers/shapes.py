"""The measurements of some regions that several of the papers' descriptors share."""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.protocol import FIXED_BITS, PATCH
from gpudetect.pipeline import geometry
from gpudetect.pipeline.describe.outlines import mask_tiles, outlines
from gpudetect.pipeline.describe.patches import grey_patches, sampling_grid, store_grid
from gpudetect.pipeline.masks import MaskTiles
from gpudetect.pipeline.regions import Regions, centroid

GLYPH_SIDE = 32


class Shapes:
    """Some regions of a batch, with access to their pixels. Each measurement is made once.

    Their records and outlines are on the host. Their masks and patches are on the backend.
    """

    def __init__(self, regions: Regions, ids: np.ndarray) -> None:
        self.regions, self.ids, self.table = regions, ids, regions.table.take(ids)
        self.ops, self.xp = regions.ops, regions.ops.xp
        self._outlines: dict[int, np.ndarray] = {}
        self._polar: dict[int, Array] = {}

    @cached_property
    def size(self) -> tuple[np.ndarray, np.ndarray]:
        """The widths and heights of the bounding boxes."""
        return self.table["x1"] - self.table["x0"], self.table["y1"] - self.table["y0"]

    @cached_property
    def scale(self) -> np.ndarray:
        """The frame's pixels to one of each region's plane."""
        return self.regions.plane_info["scale"][self.table["plane"]]

    @cached_property
    def tiles(self) -> MaskTiles:
        """The masks, on the host."""
        return mask_tiles(self.regions, [self.ids])[0]

    def outline(self, points: int) -> np.ndarray:
        """(N, points, 2): see `outlines.outlines`."""
        if points not in self._outlines:
            self._outlines[points] = outlines(self.regions, self.ids, self.tiles, points)
        return self._outlines[points]

    def polar(self, size: int) -> Array:
        """(N, size, size) float32 masks by radius and angle, about each centre of gravity.

        The radii run out to the farthest point of the outline, so scale makes no difference.
        """
        if size not in self._polar:
            outline, (x, y) = self.outline(size), centroid(self.table)
            dx = outline[:, :, 0] - (x - self.table["x0"])[:, None]
            dy = outline[:, :, 1] - (y - self.table["y0"])[:, None]
            radius = np.sqrt((dx * dx + dy * dy).max(axis=1)) + 0.5
            masks = self._sampled((x, radius, 0, y, 0, radius), _polar_points(size), size)
            self._polar[size] = masks.astype(np.float32)
        return self._polar[size]

    @cached_property
    def glyph_step(self) -> np.ndarray:
        """The plane's pixels to one of `glyph`."""
        return np.maximum(*self.size) / (GLYPH_SIDE - 4)

    @cached_property
    def glyph(self) -> Array:
        """(N, 32, 32) uint8 masks that keep their proportions, with two empty pixels round them."""
        step = self.glyph_step
        x0, y0 = self.table["x0"] - (1.5 * step + 0.5), self.table["y0"] - (1.5 * step + 0.5)
        return self._sampled((x0, step, 0, y0, 0, step), _square_points(GLYPH_SIDE), GLYPH_SIDE)

    def surroundings(self, samples: int, margin: int) -> tuple[Array, Array]:
        """Grey patches and masks on one grid: ``samples`` across each box, and a margin more."""
        cutouts, side = self.regions.cutouts(self.ids), samples + 2 * margin
        rect = geometry.columns_of(cutouts["rect"])
        rect = geometry.grown(rect, margin / samples * rect.length, margin / samples * rect.height)
        cutouts["rect"] = geometry.rows_of(rect)
        masks = self._sampled(
            sampling_grid(rect, self.scale, side, side), _square_points(side), side
        )
        return grey_patches(self.regions.pyramid, cutouts, (side, side)), masks

    def _sampled(self, grid: tuple[Any, ...], points: np.ndarray, side: int) -> Array:
        patches = np.zeros(len(self.ids), PATCH)
        patches["source"] = self.ids
        store_grid(patches, grid)
        return self.regions.segmentation.sample(patches, points).reshape(len(patches), side, side)


def polar_axes(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The radii and the angles of `Shapes.polar`."""
    return (np.arange(size) + 0.5) / size, np.arange(size) * (2 * np.pi / size)


@cache
def _polar_points(size: int) -> np.ndarray:
    radii, angles = polar_axes(size)
    points = radii[:, None, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return np.rint(points.reshape(-1, 2) * (1 << FIXED_BITS)).astype(np.int64)


@cache
def _square_points(size: int) -> np.ndarray:
    v, u = np.divmod(np.arange(size * size, dtype=np.int64), size)
    return np.column_stack([u, v]) << FIXED_BITS
