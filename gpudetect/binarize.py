"""Binarization of documents, for use before OCR: TMMS, Niblack and Sauvola.

Each function takes any image that `Detector` does. A device array gives a CuPy array, computed on
its device, and anything else gives a NumPy array.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, cast

import cv2
import numpy as np

from gpudetect.backend import BackendError, choose
from gpudetect.backend.arrays import Array
from gpudetect.backend.cuda import CudaBackend
from gpudetect.backend.protocol import (
    BRIGHT,
    CLASS_BITS,
    CONTRAST_SHIFT,
    DARK,
    MIDDLE,
    STRONG,
    Primitives,
    Toggle,
)
from gpudetect.io import ImageLike, load_frame
from gpudetect.model.settings import Niblack, Tmms
from gpudetect.pipeline.regions import Pyramid, perimeter
from gpudetect.threads import ordered_map

_FULL_SIZE_ONLY = Tmms(smallest_side=2**31)
_P = (4, 5)
_TONE_GAMMA = 0.7
_WEAK_OF_STRONG = 0.75
_LEAST_STRONG_SHARE = 0.35
_LEAST_BRIGHT = 0.2
_BAND_PIXELS = 2**18
_BYTES_A_PIXEL = 6
_CONTRAST_STEP = 1 << CONTRAST_SHIFT


def tmms(
    image: ImageLike,
    *,
    window: int = 7,
    contrast: tuple[int, int] | None = None,
    channels: str = "rgb",
) -> Array:
    """(H, W) bool: dark ink, by toggle mapping (Fabrizio et al.).

    Ink is nearer its window's minimum than its maximum, in a region of enough contrast. Whatever
    ink encloses is ink too unless it is bright along its border, so thick strokes come out filled.

    Args:
        image: The page.
        window: The side of the min/max filters: odd, 3 to 31.
        contrast: The weak and strong thresholds of hysteresis, in grey levels. By default they
            come from the page: Otsu's split of its contrasts, kept clear of its noise.
        channels: ``rgb`` or ``bgr``: the order of an array's colours.

    >>> page = np.full((40, 40), 200, np.uint8)
    >>> page[5:35, 5:35] = 40
    >>> int(tmms(page).sum())
    900
    """
    Tmms(window=window)
    if contrast is not None and not 0 < contrast[0] <= contrast[1] <= 255:
        raise ValueError(f"contrast must be (weak, strong), from 1 to 255, not {contrast}")

    def ink(pyramid: Pyramid) -> Array:
        ops, planes, pixels = pyramid.ops, pyramid.planes, pyramid.pixels
        toggle = Toggle(window, _P, *contrast) if contrast else _fitted(pyramid, window)
        classes = ops.toggle(pixels, planes, toggle)
        strokes = ops.label(_in_bands(ops, _stroke_classes, classes), planes)
        ops.wait()
        firm = strokes.regions["strong"] >= _LEAST_STRONG_SHARE * strokes.regions["area"]
        edges = strokes.painted(firm)
        # Paper is bright along its border, and a thick stroke's middle only at specks.
        gaps = ops.label(_in_bands(ops, _gap_classes, classes, edges), planes)
        ops.wait()
        table, (page,) = gaps.regions, planes.info
        outer = (
            (np.minimum(table["x0"], table["y0"]) == 0)
            | (table["x1"] == page["width"])
            | (table["y1"] == page["height"])
        )
        paper = gaps.painted(outer | (table["strong"] >= _LEAST_BRIGHT * perimeter(table)))
        return ~planes.view(paper, 0) & planes.view(edges, 0).any()

    return _where_it_is(image, channels, ink)


def niblack(image: ImageLike, *, window: int = 25, k: float = 0.2, channels: str = "rgb") -> Array:
    """(H, W) int8: -1 below ``m - k s``, 1 above ``m + k s``, and 0 between (Niblack; Zini et al.).

    ``m`` and ``s`` are the mean and deviation over an odd ``window`` of up to 2047, which makes no
    difference to the time. The image is mirrored at its edges, and ``k`` is taken to 0.001.
    """
    if not 0 <= k < 1000:
        raise ValueError(f"k must be from 0 to 1000, not {k}")
    settings = Niblack(window=window, k=Fraction(k).limit_denominator(1000).as_integer_ratio())

    def signs(pyramid: Pyramid) -> Array:
        classes = pyramid.ops.niblack(pyramid.pixels, pyramid.planes, window, settings.k, 0)
        classes &= CLASS_BITS
        kind = pyramid.planes.view(classes, 0)
        sign = (kind == BRIGHT).view(np.int8)
        sign -= (kind == DARK).view(np.int8)
        return sign

    return _where_it_is(image, channels, signs)


def sauvola(image: ImageLike, *, window: int = 25, k: float = 0.2, channels: str = "rgb") -> Array:
    """(H, W) bool: dark ink, at or below ``m (1 + k (s / 127.5 - 1))`` (Sauvola and Pietikäinen).

    ``m`` and ``s`` are as in `niblack`. On a GPU this needs cuCIM.
    """
    Niblack(window=window)
    if not 0 <= k <= 1:
        raise ValueError(f"k must be from 0 to 1, not {k}")

    def ink(pyramid: Pyramid) -> Array:
        grey = pyramid.planes.view(pyramid.pixels, 0)
        if pyramid.ops.xp is not np:
            return grey <= _cucim_filters().threshold_sauvola(grey, window, k, 127.5)
        # Bands keep the floats in the cache. Each is read with the rows that its windows reach.
        rows = max(_BAND_PIXELS // grey.shape[1], 3 * window)
        return np.concatenate(
            list(ordered_map(partial(band, grey, rows), range(0, len(grey), rows)))
        )

    def band(grey: np.ndarray, rows: int, top: int) -> np.ndarray:
        above = min(window // 2, top)
        values = grey[top - above : top + rows + window // 2].astype(np.float32)
        own = slice(above, above + rows)
        mean, square = (cv2.blur(x, (window, window))[own] for x in (values, values * values))
        deviation = np.sqrt(np.maximum(square - mean * mean, 0))
        return np.asarray(values[own] <= mean * (1 - k + k / 127.5 * deviation))

    return _where_it_is(image, channels, ink)


def _in_bands(ops: Primitives, function: Callable[..., Array], *buffers: Array) -> Array:
    """A function of each pixel of some buffers, in bands whose temporaries fit the CPU's cache."""
    out = ops.xp.empty(len(buffers[0]), np.uint8)

    def fill(bands: slice) -> None:
        own = slice(bands.start * _BAND_PIXELS, bands.stop * _BAND_PIXELS)
        out[own] = function(*(buffer[own] for buffer in buffers))

    ops.in_blocks(fill, np.full(-(-len(out) // _BAND_PIXELS), _BAND_PIXELS * _BYTES_A_PIXEL))
    return out


def _stroke_classes(classes: Array) -> Array:
    """A stroke's edge pixels are ink, as in the ground truth of document contests."""
    kind = classes & CLASS_BITS
    return ((kind == DARK) | (kind == MIDDLE)) * np.uint8(DARK) | classes & STRONG


def _gap_classes(classes: Array, edges: Array) -> Array:
    """What lies between strokes. Its bright pixels are marked strong, so that they are counted."""
    return ~edges * np.uint8(BRIGHT) | (classes & CLASS_BITS == BRIGHT) * np.uint8(STRONG)


def _fitted(pyramid: Pyramid, window: int) -> Toggle:
    """Thresholds, and a tone curve that spreads the page's greys and favours its dark parts."""
    ops, planes = pyramid.ops, pyramid.planes

    def histogram(buffer: Array, bins: int) -> np.ndarray:
        page = planes.view(buffer, 0)
        if ops.xp is not np:
            return np.asarray(ops.xp.bincount(page.ravel(), minlength=bins).get(), float)
        # Counting widens each pixel to eight bytes, so it takes a band that fits the cache.
        bands = np.array_split(page, page.size // 2**16 + 1)
        return np.sum([np.bincount(band.ravel(), minlength=bins) for band in bands], 0, float)

    greys = np.cumsum(histogram(pyramid.pixels, 256))
    darkest, lightest = np.searchsorted(greys, (1e-4 * greys[-1], (1 - 1e-4) * greys[-1]))
    curve = np.arange(256) ** _TONE_GAMMA
    gain = 255 / max(curve[lightest] - curve[darkest], 20)
    tones = np.clip(np.rint((curve - curve[darkest]) * gain), 0, 255).astype(np.uint8)

    classes = ops.toggle(pyramid.pixels, planes, Toggle(window, _P, 0, 0, tones))
    counts = histogram(classes >> CONTRAST_SHIFT, 256 // _CONTRAST_STEP)
    below, edges = np.cumsum(counts), np.arange(1, len(counts) + 1) * _CONTRAST_STEP
    moment = np.cumsum(counts * edges)
    split = (moment[-1] * below - moment * below[-1]) ** 2 / np.maximum(
        below * (below[-1] - below), 1
    )
    otsu = edges[split >= 0.999 * split.max()].mean() if split.any() else 0
    noise = np.interp(0.2 * below[-1], [0, *below], [0, *edges])
    strong = int(np.clip(otsu, min(max(2.2 * noise, 32), 160), 160))
    return Toggle(window, _P, int(_WEAK_OF_STRONG * strong), strong, tones)


def _where_it_is(image: ImageLike, channels: str, work: Callable[[Pyramid], Array]) -> Array:
    """``work`` on the grey image, on the backend where the image already is."""
    frame = load_frame(image, channels)

    def job(ops: Primitives) -> Array:
        return work(Pyramid.build(ops, [frame], _FULL_SIZE_ONLY))

    if isinstance(frame.pixels, np.ndarray):
        return choose("numpy")[0].run(job)
    # The result is the caller's to use, so it is made on the caller's stream.
    gpu = cast("CudaBackend", choose(f"cuda:{frame.pixels.device.id}")[0])
    return gpu.run_on(gpu.cupy.cuda.get_current_stream(gpu.device.id), job)


def _cucim_filters() -> Any:
    try:
        from cucim.skimage import filters
    except ImportError as error:
        extras = "cucim12 or cucim13"
        raise BackendError(f"Sauvola on a GPU needs cuCIM: install the extra {extras}") from error
    return filters
