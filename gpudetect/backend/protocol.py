"""The primitives that each backend provides. Everything above them is written once.

Integer results are the same bit for bit on every backend. No primitive waits for the device: a
table that one returns has a fixed capacity, a device-side count, and zeros in its padding.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from gpudetect.planes import Frame, Planes
from gpudetect.table import Array, Table

FLAT, DARK, BRIGHT, MIDDLE = range(4)
"""The classes of a pixel, in the low two bits of its byte in a class map."""
CLASS_BITS = 3
STRONG = 4
"""Set in a class map where the contrast reaches the upper hysteresis threshold."""
CONTRAST_SHIFT = 3
"""The top five bits of a class map's byte are those of the contrast."""

MAX_NIBLACK_WINDOW = 2047
"""Past this, the sums of a window would overflow."""

FIXED_BITS = 16
"""Sampling coordinates are integers, in units of ``2**-FIXED_BITS`` pixel."""
STRAIGHT_STEP, DIAGONAL_STEP = 70, 99
"""The integer lengths of an outline's steps, whose ratio is nearly the square root of two."""

REGION_COLUMNS = (
    "plane", "polarity", "first_x", "x0", "y0", "x1", "y1", "area",
    "sum_x", "sum_y", "sum_xx", "sum_xy", "sum_yy", "runs", "joins", "strong", "contrast",
)  # fmt: skip
"""What `Primitives.label` measures, all as int64, in the pixels of the region's plane.

``polarity`` is DARK or BRIGHT. The first pixel in raster order is (``first_x``, ``y0``), and
``x1`` and ``y1`` are exclusive. The ``sum_`` columns are raw moments of pixel indices. ``runs``
counts horizontal runs and ``joins`` vertically adjacent pairs of pixels, which give the
perimeter. ``strong`` counts STRONG pixels, and ``contrast`` sums ``byte >> CONTRAST_SHIFT``.
"""


class Toggle(NamedTuple):
    """The parameters of toggle mapping."""

    window: int
    """The side of the square structuring element: odd, 3 to 31."""
    p: tuple[int, int]
    """The thickness parameter, at most 1, as a numerator and a denominator of at most 100."""
    weak: int
    strong: int
    tones: np.ndarray | None = None
    """(256,) uint8, non-decreasing: the tone curve on which contrast is measured."""


class Segmentation(Protocol):
    """The labelled regions of a batch. How their pixels are kept is the backend's business."""

    @property
    def regions(self) -> Table:
        """`REGION_COLUMNS`, ordered by plane and then by first pixel in raster order."""

    def labels(self) -> Array:
        """int32, laid out as the planes: a pixel's row in `regions` plus one, else 0."""

    def painted(self, values: Array) -> Array:
        """Laid out as the planes: the value of a pixel's row in `regions`, else 0."""

    def sample(self, region: Array, affine: Array, points: np.ndarray, count: Array) -> Array:
        """(N, K) uint8: 1 where a point falls on a pixel of the row's region, else 0.

        ``region`` is (N,) int64 rows of `regions`, and ``affine`` (N, 6) int64 as in
        `Primitives.sample`. ``points`` is a long-lived (K, 2) int64 host array of fixed-point
        (u, v). A point's pixel is ``x = (x0 + ((xu u + xv v) >> 16) + 32768) >> 16``, y alike.
        """

    def outlines(self, region: Array, points: int, count: Array) -> tuple[Array, Array]:
        """Outer contours, as (N, points, 2) float32 (x, y) and (N,) int64 lengths.

        The contour joins the centres of border pixels by 8-neighbour steps, clockwise on the
        screen from the first pixel, until it would repeat its first step. Point ``k`` is
        ``k * length // points`` along it, interpolated within its step, and relative to the
        region's (``x0``, ``y0``). A lone pixel has length 0.
        """


class Primitives(Protocol):
    """The operations of one run over one batch.

    Pixel buffers are flat uint8 arrays laid out by a `Planes`; what lies between a row's width
    and its pitch is undefined. A ``name`` identifies a table from run to run, so that a backend
    can remember the capacity that it needs. Array arguments need not be contiguous.
    """

    @property
    def xp(self) -> Any:
        """The array namespace: NumPy or CuPy."""

    def constant(self, array: np.ndarray) -> Array:
        """A long-lived host array that never changes, such as weights. It is uploaded once."""

    def upload(self, array: np.ndarray) -> Array:
        """A small host array that belongs to this batch."""

    def synchronize(self) -> None:
        """Wait for all work so far. Only timing needs this."""

    def by_rows(self, function: Callable[..., Array], *arrays: Array) -> Array:
        """``function(*arrays)``, where each row of the result depends on that row of each alone.

        The CPU works on blocks of rows that fit its caches, on all its cores.
        """

    def in_parts(self, function: Callable[[Table], Table], table: Table, rows: int) -> Table:
        """``function(table)``, where that keeps some rows, and judges each by itself.

        Each of the CPU's cores takes at most ``rows`` at a time, which bounds the memory that their
        features need.
        """

    def pyramid(self, frames: Sequence[Frame], planes: Planes) -> Array:
        """The pixel buffer of the frames, as `Channel` and `Plane` define it."""

    def toggle(self, pixels: Array, planes: Planes, toggle: Toggle) -> Array:
        """The class map, from the minimum and maximum over each window's part in the plane.

        With ``contrast = tones[high] - tones[low]``, a pixel ``f`` is FLAT if ``contrast <
        weak``, else DARK if ``f - low < p (high - f)``, BRIGHT if ``high - f < p (f - low)``,
        and otherwise MIDDLE. The other bits are `STRONG` and those of `CONTRAST_SHIFT`.
        """

    def niblack(
        self, pixels: Array, planes: Planes, window: int, k: tuple[int, int], strong: int
    ) -> Array:
        """The class map, from the mean ``m`` and deviation ``s`` over each square window.

        A pixel is DARK below ``m - k s``, BRIGHT above ``m + k s``, and otherwise FLAT. Its
        contrast is its distance from ``m``, rounded down. ``window`` is odd and at most
        `MAX_NIBLACK_WINDOW`, and ``k`` a numerator and denominator. The plane is mirrored
        about its outermost pixels. Sums are exact, and their squares are compared as float64.
        """

    def merge_flat(self, classes: Array, planes: Planes, max_area: int) -> None:
        """Give small FLAT regions the class that bounds them, in place.

        A 4-connected FLAT region of at most ``max_area`` pixels that is off the plane's edge and
        whose 4-neighbours are all DARK, or all BRIGHT, takes that class. Other bits stay.
        """

    def label(self, classes: Array, planes: Planes) -> Segmentation:
        """The 4-connected DARK and BRIGHT regions that hold a STRONG pixel (hysteresis)."""

    def sample(
        self,
        pixels: Array,
        planes: Planes,
        plane: Array,
        affine: Array,
        invert: Array,
        shape: tuple[int, int],
        count: Array,
    ) -> Array:
        """(N, *shape) uint8 patches by bilinear sampling, with the plane's edge repeated.

        ``plane`` is (N,) int64. A row of ``affine``, (N, 6) int64, is fixed-point ``(x0, xu, xv,
        y0, yu, yv)``: column u of row v is taken at ``x = x0 + xu u + xv v``, y alike, with pixel
        centres at whole numbers. Positions are clamped to the plane and cut to 8 fractional
        bits, and the value is rounded half up. Where ``invert``, (N,) bool, it is 255 minus that.
        """

    def hog(self, patches: Array, cell: int, votes: np.ndarray, bins: int, count: Array) -> Array:
        """(N, (H - 2) / cell, (W - 2) / cell, bins) float32 histograms of (N, H, W) patches.

        Each inner pixel has central differences gx (right minus left) and gy (below minus
        above). ``votes``, a long-lived (511, 511) uint32 host array indexed by ``[gy + 255, gx +
        255]``, packs a bin (bits 0 to 3), the vote for it (4 to 17) and the vote for the next
        bin round the circle (18 to 31). A cell's votes are summed as integers.
        """

    def repeat(self, counts: Array, count: Array, name: str) -> Table:
        """Each row's index ``counts[row]`` times, in order; with booleans, compaction.

        ``counts`` is (N,) bool or int64, and its padding may hold anything. The int64 columns
        are ``row`` and ``step``, which runs from 0 to ``counts[row] - 1``.
        """

    def neighbours(self, boxes: Array, group: Array, count: Array, name: str) -> Table:
        """The pairs of rows of one group whose boxes overlap, as int64 columns ``a`` < ``b``.

        ``boxes`` is (N, 4) int64 (x0, y0, x1, y1), of any sizes but not empty, with exclusive
        ends, within +-2**30. ``group`` is (N,) int64, 0 to 2**24. The order of the pairs is the
        backend's own, and the same on every run.
        """

    def components(self, pairs: Table, linked: Array, size: int) -> Array:
        """(size,) int64: the smallest node connected to each, over the pairs where ``linked``."""

    def reduce(
        self,
        how: Literal["sum", "min", "max"],
        values: Array,
        group: Array,
        count: Array,
        size: int,
    ) -> Array:
        """(size, K) int64 reductions of (N, K) int64 values by (N,) int64 group.

        Rows whose group is outside ``range(size)`` are skipped. An empty group gives 0,
        ``2**62`` or ``-2**62``.
        """


class Backend(Protocol):
    """Where a batch runs. One instance serves any number of threads."""

    name: str

    def describe(self) -> str:
        """The device, in words."""

    def run(self, job: Callable[[Primitives], dict[str, Table]]) -> dict[str, Table]:
        """Call ``job`` and return its tables on the host, without padding.

        This is the one place that waits for the device. If a table turned out too small, it is
        grown and the job called again.
        """
