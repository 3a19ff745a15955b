"""The primitives that each backend provides. Everything above them is written once.

A backend does what touches pixels, and runs the networks on the descriptors that it makes. Each
row of a result depends on that row's input alone, and is the same on every backend: integers bit
for bit, and floats too, as all sums are taken in one order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from gpudetect.backend.arrays import Array, Features, Network, Rows
from gpudetect.backend.hog import Grid
from gpudetect.backend.limits import BatchLimit
from gpudetect.backend.planes import Frame, Planes

R = TypeVar("R")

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
MASK_TILE = 16
"""The side of the squares in which a region's mask comes to the host."""
SHAPE_FEATURES = 16

REGION = np.dtype(
    [(name, np.int32) for name in ("plane", "polarity", "x0", "y0", "x1", "y1")]
    + [(name, np.int32) for name in ("area", "runs", "joins", "strong")]
    + [(name, np.int64) for name in ("contrast", "sum_x", "sum_y", "sum_xx", "sum_xy", "sum_yy")],
    align=True,
)
"""What `Primitives.label` measures of a region, in the pixels of its plane.

``polarity`` is DARK or BRIGHT, and ``x1`` and ``y1`` are exclusive. ``runs`` counts horizontal runs
and ``joins`` vertically adjacent pairs of pixels, which give the perimeter. ``strong`` counts
STRONG pixels, and ``contrast`` sums ``byte >> CONTRAST_SHIFT``. The ``sum_`` fields are raw moments
of pixel indices.
"""

PATCH = np.dtype(
    [(name, np.int64) for name in ("source", "invert", "x0", "xu", "xv", "y0", "yu", "yv")],
    align=True,
)
"""Where a patch is sampled: in the plane, or on the mask of the region, numbered ``source``.

Column ``u`` of row ``v`` is taken at ``x = x0 + xu u + xv v``, and y alike. These are fixed-point
numbers, with pixel centres at whole numbers. Where ``invert`` is 1, grey levels are negated.
"""


class BackendError(RuntimeError):
    """The backend that was asked for does not exist or cannot run here."""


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


class Count(NamedTuple):
    """How many of something a batch has."""

    total: int
    by_frame: Callable[[], np.ndarray]
    """Returns each frame's share. On a GPU, that takes a wait."""


class Accountant(Protocol):
    """Is told what labelling has counted, before memory is allocated for it. It may raise."""

    def runs(self, count: Count) -> None:
        """The horizontal runs of the classes that are being labelled."""

    def regions(self, count: Count) -> None:
        """The regions."""


class Segmentation(Protocol):
    """The labelled regions of a batch. How their pixels are kept is the backend's business."""

    @property
    def regions(self) -> np.ndarray:
        """`REGION` records for the host, ordered by plane and then by first pixel in raster order.

        A region's number, or id, is its place here.
        """

    def shapes(self, regions: Rows) -> Features:
        """The regions' `SHAPE_FEATURES` scalars, which follow from their `REGION` records.

        With w and h the box's width and height, they are the logarithms of w, h, area / (w h),
        area / perimeter, horizontal runs / h, vertical runs / w and contrast / area; the share of
        strong pixels; the second moments xx / w², yy / h² and |xy| / (w h); the centroid's
        distances from the box's centre over w and over h; and 1 or 0 for a reduced level, for a
        colour channel and for DARK.
        """

    def painted(self, values: np.ndarray) -> Array:
        """Laid out as the planes: for each pixel, its region's value, or 0 if it is in none."""

    def sample(self, patches: np.ndarray, points: np.ndarray) -> Array:
        """(N, K) uint8: 1 where a point falls on a pixel of the `PATCH`'s region, else 0.

        ``points`` is a long-lived (K, 2) int64 array of fixed-point (u, v). A point's pixel is
        ``x = (x0 + ((xu u + xv v) >> 16) + 32768) >> 16``, and y alike.
        """

    def hog(self, patches: np.ndarray, grid: Grid) -> Array:
        """(N, grid.size): the square roots of the histograms of each `PATCH` of a region's mask."""

    def tiles(self, corners: np.ndarray) -> np.ndarray:
        """(T, 16) uint16 for the host: squares of regions' masks, a bit a pixel, leftmost lowest.

        ``corners`` is (T, 3) int64: a region, and the x and y of the square's first pixel.
        """


class Primitives(Protocol):
    """The operations of one run over one batch.

    A backend may only queue them. A result "for the host" is a NumPy array that must not be read
    until `wait` has returned. Any other is an `Array`, which stays on the backend. Arguments typed
    as NumPy's are on the host, and all are contiguous.

    Pixel buffers are flat uint8 arrays laid out by a `Planes`; what lies between a row's width and
    its pitch is undefined.
    """

    @property
    def xp(self) -> Any:
        """The namespace of the backend's arrays: NumPy or CuPy."""

    def constant(self, array: np.ndarray) -> Array:
        """A long-lived array that never changes, on the backend. It is uploaded once."""

    def upload(self, array: np.ndarray) -> Array:
        """An array that belongs to this batch, on the backend."""

    def download(self, array: Array) -> np.ndarray:
        """An array of any strides, contiguous and for the host."""

    def wait(self) -> None:
        """Wait until every result for the host so far can be read."""

    def in_blocks(self, function: Callable[[slice], R], sizes: np.ndarray) -> list[R]:
        """Call ``function`` on consecutive blocks of items, which need ``sizes`` bytes each.

        That bounds the memory in use. The CPU's blocks fit its caches, and run on all its cores.
        """

    def where_selected(
        self, select: Callable[[], np.ndarray], compute: Callable[[Rows], list[np.ndarray]]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The rows that ``select`` returns, and the results of ``compute`` for them, ready to read.

        ``select`` may read earlier results for the host. So the CPU selects first and computes no
        more than is needed, while a GPU computes every row first, which spares it a wait.
        """

    def subsample(self, frames: Sequence[Frame], steps: Sequence[int]) -> list[np.ndarray]:
        """``pixels[::step, ::step]`` of each frame, contiguous and for the host."""

    def pyramid(self, frames: Sequence[Frame], planes: Planes) -> Array:
        """The pixel buffer of the frames, as `Channel` and `PLANE` define it."""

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

    def merge_flat(
        self, classes: Array, planes: Planes, max_area: int, accountant: Accountant | None = None
    ) -> None:
        """Give small FLAT regions the class that bounds them, in place.

        A 4-connected FLAT region of at most ``max_area`` pixels that is off the plane's edge and
        whose 4-neighbours are all DARK, or all BRIGHT, takes that class. Other bits stay.
        """

    def label(
        self, classes: Array, planes: Planes, accountant: Accountant | None = None
    ) -> Segmentation:
        """The 4-connected DARK and BRIGHT regions that hold a STRONG pixel (hysteresis)."""

    def sample(
        self, pixels: Array, planes: Planes, patches: np.ndarray, shape: tuple[int, int]
    ) -> Array:
        """(N, *shape) uint8: each `PATCH` by bilinear sampling, with the plane's edge repeated.

        Positions are cut to 8 fractional bits, and values are rounded half up.
        """

    def hog(
        self, pixels: Array, planes: Planes, patches: np.ndarray, grid: Grid, *, normalise: bool
    ) -> Array:
        """(N, grid.size) float32: each `PATCH`'s mean gradient by row, column and direction.

        The patch is `sample`d, and its central differences vote as `hog.votes` says. With
        ``normalise``, and ``e`` the mean of all its values plus `hog.NOISE`, a value ``h`` becomes
        ``sqrt(h / e)``, and a last column holds ``log(e)``.
        """

    def slices(self, hog: Array, grid: Grid) -> Array:
        """(N * P, D): every run of `hog.SLICE` columns of each normalised HOG, column by column."""

    def strip_columns(self, pixels: Array, planes: Planes, tiles: np.ndarray) -> Array:
        """(4 N, `hog.COLUMN_FEATURES`): the columns of each `PATCH`, a `hog.STRIP_TILE`."""

    def windows(self, columns: Array, centres: np.ndarray, half: int) -> tuple[Array, Array]:
        """The descriptors of windows on `strip_columns`: each centre, and ``half`` on either side.

        A descriptor has the columns' histograms, normalised together as in `hog`, and then shades:
        those of its pixel columns, and the darkest and the mean of each pixel row's profile over
        all but its outermost columns. A shade is a grey level scaled to the window's own range.
        Returns (N, `hog.window_features`), and apart from it each pixel column's darkest shade.
        """

    def predict(self, network: Network, inputs: list[Features]) -> np.ndarray:
        """(N, outputs) float32 for the host: a network's outputs for inputs laid side by side."""

    def pool(self, encoder: Network, x: Array, first: np.ndarray, count: int) -> Array:
        """(N, 2 F): the mean and then the maximum of a network's F outputs over runs of rows.

        Run ``i`` is the ``count`` rows of ``x`` from ``first[i]``. Runs may overlap.
        """

    def product(self, x: Array, layer: Network) -> Array:
        """``x @ weights + bias`` for one layer of any width. A GPU's rounding is cuBLAS's."""


class Backend(Protocol):
    """Where batches run. One instance serves any number of threads."""

    @property
    def name(self) -> str:
        """``numpy`` or ``cuda``."""

    @property
    def limit(self) -> BatchLimit:
        """How large a batch may be."""

    @property
    def concurrency(self) -> int:
        """How many batches are worth running at once."""

    def describe(self) -> str:
        """The device, in words."""

    def accept(self, frame: Frame) -> Frame:
        """Take over a frame, on the thread that made it, so that any thread may then run it."""

    def run(self, job: Callable[[Primitives], R]) -> R:
        """Call ``job``, and return its result when all its work is done.

        Raises:
            MemoryError: The job needs more memory than is free. A smaller one may fit.
        """

    def report_failure(self, error: Exception) -> None:
        """Take note that a lone frame could not be run. ``auto`` may then change its `name`."""
