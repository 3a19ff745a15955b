"""The measurements that several descriptors share."""

from __future__ import annotations

from functools import cache, cached_property

import numpy as np

from gpudetect import geometry
from gpudetect.backend.protocol import FIXED_BITS, Segmentation
from gpudetect.fusion import fusable
from gpudetect.geometry import HEIGHT, LENGTH
from gpudetect.segment import Pyramid
from gpudetect.table import Array, Table

GLYPH_SIDE = 32


class Regions:
    """A table of regions with access to their pixels. Each measurement is made once."""

    def __init__(self, pyramid: Pyramid, segmentation: Segmentation, table: Table) -> None:
        self.pyramid, self.segmentation, self.table = pyramid, segmentation, table
        self.ops, self.xp = pyramid.ops, pyramid.ops.xp
        self._outlines: dict[int, tuple[Array, Array]] = {}
        self._polar: dict[int, Array] = {}

    def of(self, table: Table) -> Regions:
        """Other regions of the same batch."""
        return Regions(self.pyramid, self.segmentation, table)

    @cached_property
    def centroid(self) -> tuple[Array, Array]:
        """The centres of gravity, as float64 pixel indices of each region's plane."""
        area = self.xp.maximum(self.table["area"], 1)
        return self.table["sum_x"] / area, self.table["sum_y"] / area

    @cached_property
    def spread(self) -> tuple[Array, Array, Array]:
        """The float32 covariance of each region's pixels, taken as squares: xx, xy and yy."""
        xp, table, (x, y) = self.xp, self.table, self.centroid
        area = xp.maximum(table["area"], 1)
        xx = table["sum_xx"] / area - x * x + 1 / 12
        xy = table["sum_xy"] / area - x * y
        yy = table["sum_yy"] / area - y * y + 1 / 12
        return xx.astype(xp.float32), xy.astype(xp.float32), yy.astype(xp.float32)

    @fusable
    def reach(self, cos: Array, sin: Array) -> Array:
        """Half the extent along a direction, in the frame's pixels, of a bar with these moments."""
        xx, xy, yy = self.spread
        variance = xx * cos * cos + 2 * xy * cos * sin + yy * sin * sin
        return self.xp.sqrt(3 * self.xp.maximum(variance, 0)) * self.table["scale"]

    def outline(self, points: int) -> tuple[Array, Array]:
        """See `Segmentation.outlines`."""
        if points not in self._outlines:
            table = self.table
            self._outlines[points] = self.segmentation.outlines(table["id"], points, table.count)
        return self._outlines[points]

    def polar(self, size: int) -> Array:
        """(N, size, size) float32 masks by radius and angle, about each centre of gravity.

        The radii run out to the farthest point of the outline, so scale makes no difference.
        """
        if size not in self._polar:
            xp, table, (x, y) = self.xp, self.table, self.centroid
            outline = self.outline(size)[0]
            dx = outline[:, :, 0] - (x - table["x0"])[:, None]
            dy = outline[:, :, 1] - (y - table["y0"])[:, None]
            radius = xp.sqrt((dx * dx + dy * dy).max(axis=1)) + 0.5
            zero = xp.zeros_like(radius)
            affine = geometry.fixed_point(xp, x, radius, zero, y, zero, radius)
            mask = self.segmentation.sample(table["id"], affine, _polar_points(size), table.count)
            self._polar[size] = mask.reshape(len(mask), size, size).astype(xp.float32)
        return self._polar[size]

    @cached_property
    def size(self) -> tuple[Array, Array]:
        """The widths and heights of the bounding boxes, which are at least 1 even in padding."""
        xp, table = self.xp, self.table
        return xp.maximum(table["x1"] - table["x0"], 1), xp.maximum(table["y1"] - table["y0"], 1)

    @cached_property
    def glyph_step(self) -> Array:
        """The plane's pixels to one of `glyph`."""
        return self.xp.maximum(*self.size) / (GLYPH_SIDE - 4)

    @cached_property
    def glyph(self) -> Array:
        """(N, 32, 32) uint8 masks that keep their proportions, with two empty pixels round them."""
        first = 1.5 * self.glyph_step + 0.5
        x0, y0 = self.table["x0"] - first, self.table["y0"] - first
        return self.upright(x0, y0, self.glyph_step, self.glyph_step, GLYPH_SIDE)

    def surroundings(self, samples: int, margin: int) -> tuple[Array, Array]:
        """Grey patches and masks on one grid: ``samples`` across each box, and a margin more."""
        xp, table, side = self.xp, self.table, samples + 2 * margin
        rect, share = table["rect"], margin / samples
        rect = geometry.grown(xp, rect, share * rect[:, LENGTH], share * rect[:, HEIGHT])
        grid = geometry.sampling_grid(xp, rect, table["scale"], (side, side))
        return self.pyramid.patches(table, rect, (side, side)), self._on_grid(grid, side)

    def upright(self, x0: Array, y0: Array, across: Array, down: Array, size: int) -> Array:
        """(N, size, size) uint8 masks on upright grids that start at these pixel indices."""
        zero = self.xp.zeros_like(across)
        return self._on_grid(geometry.fixed_point(self.xp, x0, across, zero, y0, zero, down), size)

    def _on_grid(self, affine: Array, size: int) -> Array:
        mask = self.segmentation.sample(self.table["id"], affine, _grid(size), self.table.count)
        return mask.reshape(len(mask), size, size)


def polar_axes(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The radii and the angles of `Regions.polar`."""
    return (np.arange(size) + 0.5) / size, np.arange(size) * (2 * np.pi / size)


@cache
def _polar_points(size: int) -> np.ndarray:
    radii, angles = polar_axes(size)
    points = radii[:, None, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return np.rint(points.reshape(-1, 2) * (1 << FIXED_BITS)).astype(np.int64)


@cache
def _grid(size: int) -> np.ndarray:
    v, u = np.divmod(np.arange(size * size, dtype=np.int64), size)
    return np.column_stack([u, v]) << FIXED_BITS
