"""Segmenting, labelling and measuring a frame's pyramid: our kernels against cuCIM and cupyx.

All start from the same pyramid on the device. The libraries take a plane at a time, are asked only
for each region's box and area, and leave those on the device. We also take moments and contrast,
and bring the table to the host.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from benchmarks.common import print_table
from benchmarks.gpu.bench import Bench, name_of, require
from gpudetect.backend.arrays import Array
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import BRIGHT, DARK, Primitives
from gpudetect.model import DEFAULT_MODEL, Model
from gpudetect.model.settings import Tmms
from gpudetect.pipeline.regions import Pyramid
from gpudetect.pipeline.segment import tmms

_COLUMNS = ["plane", "x0", "y0", "x1", "y1", "area"]


class Libraries(NamedTuple):
    """Modules with the interfaces of NumPy, `scipy.ndimage` and `skimage.measure`."""

    xp: Any
    ndimage: Any
    measure: Any = None


Route = Callable[[Libraries, Array, Array], list[tuple[Array, ...]]]
"""From a plane's classes and strong pixels to groups of columns: kept, x0, y0, x1, y1 and area."""


def report(bench: Bench) -> None:
    """Print the table."""
    backend, settings = bench.backend, Model.load(DEFAULT_MODEL).settings.segment
    pyramids = [
        backend.run(partial(Pyramid.build, frames=[Frame(frame)], settings=settings))
        for frame in bench.frames(bench.plan.size)
    ]

    def ours(pyramid: Pyramid) -> np.ndarray:
        return backend.run(partial(our_regions, pyramid, settings))

    own_time = np.median(bench.milliseconds(ours, pyramids))
    expected = [ours(pyramid).copy() for pyramid in pyramids]
    regions = np.median(list(map(len, expected)))

    def measured(name: str, route: Route, measure: str | None) -> list[str]:
        cupy, ndimage = backend.cupy, import_module("cupyx.scipy.ndimage")
        libraries = Libraries(cupy, ndimage, measure and import_module(measure))
        inputs = [planes_of(cupy, pyramid) for pyramid in pyramids]

        def theirs(planes: list[Array]) -> list[list[tuple[Array, ...]]]:
            found = their_regions(libraries, route, settings, planes)
            cupy.cuda.get_current_stream().synchronize()
            return found

        for planes, table in zip(inputs, expected, strict=True):
            require(are_same(theirs(planes), table), "its regions are not ours")
        spent = np.median(bench.milliseconds(theirs, inputs))
        note = f"{name}; {regions:,.0f} regions in the median frame"
        bench.results.add_figure("stock ratio", spent / own_time, note)
        return [f"{spent:.2f}", f"{spent / own_time:.1f}"]

    routes = [
        ("cupyx", by_cupyx, None),
        ("cuCIM with cupyx's filters", by_cucim, "cucim.skimage.measure"),
    ]
    rows = (bench.row(route[:1], 2, partial(measured, *route)) for route in routes)
    title = f"Segment, label and measure {regions:,.0f} regions at {name_of(bench.plan.size)}"
    own = [["gpudetect", f"{own_time:.2f}", "1"]]
    print_table(title, ["Library", "Median ms", "Times ours"], chain(own, rows))


def our_regions(pyramid: Pyramid, settings: Tmms, ops: Primitives) -> np.ndarray:
    """The `REGION` records of a pyramid that an earlier run built."""
    return ops.label(tmms(pyramid._replace(ops=ops), settings, None), pyramid.planes).regions


def planes_of(xp: Any, pyramid: Pyramid) -> list[Array]:
    """Each plane as a contiguous image."""
    planes = pyramid.planes
    return [xp.ascontiguousarray(planes.view(pyramid.pixels, i)) for i in range(len(planes.info))]


def their_regions(
    libraries: Libraries, route: Route, settings: Tmms, planes: list[Array]
) -> list[list[tuple[Array, ...]]]:
    """What a route gives for each plane."""
    return [route(libraries, *_classes(libraries, plane, settings)) for plane in planes]


def are_same(theirs: list[list[tuple[Array, ...]]], ours: np.ndarray) -> bool:
    """Whether `their_regions` and `our_regions` agree on every box and area."""
    found = [
        (plane, *row)
        for plane, groups in enumerate(theirs)
        for kept, *columns in groups
        for row in zip(*(column[kept].tolist() for column in columns), strict=True)
    ]
    return sorted(found) == sorted(ours[_COLUMNS].tolist())


def by_cucim(libraries: Libraries, classes: Array, strong: Array) -> list[tuple[Array, ...]]:
    """The `Route` through ``label`` and ``regionprops_table``."""
    labels, count = libraries.measure.label(classes, connectivity=1, return_num=True)
    if not count:
        return []
    table = libraries.measure.regionprops_table(labels, strong, ("bbox", "area", "intensity_max"))
    box = (table[f"bbox-{side}"] for side in (1, 0, 3, 2))
    return [(table["intensity_max"] > 0, *box, table["area"])]


def by_cupyx(libraries: Libraries, classes: Array, strong: Array) -> list[tuple[Array, ...]]:
    """The `Route` through ``ndimage.label``, and reductions over each region's pixels."""
    xp, groups = libraries.xp, []
    for polarity in (DARK, BRIGHT):
        labels, count = libraries.ndimage.label(classes == polarity)
        if not count:
            continue
        ys, xs = xp.nonzero(labels)
        region = labels[ys, xs] - 1
        box = xp.zeros((4, count), np.int32)
        box[:2] = max(labels.shape)
        for side, values in enumerate((xs.astype(np.int32), ys.astype(np.int32))):
            xp.minimum.at(box[side], region, values)
            xp.maximum.at(box[side + 2], region, values + 1)
        kept = xp.bincount(region, strong[ys, xs].astype(np.float32)) > 0
        groups.append((kept, *box, xp.bincount(region)))
    return groups


def _classes(libraries: Libraries, image: Array, settings: Tmms) -> tuple[Array, Array]:
    """Toggle mapping: DARK, BRIGHT or 0 for each pixel, and 1 where its contrast is strong."""
    low = libraries.ndimage.minimum_filter(image, settings.window, mode="nearest")
    high = libraries.ndimage.maximum_filter(image, settings.window, mode="nearest")
    down, up, contrast = (image - low).astype(np.int16), (high - image).astype(np.int16), high - low
    (numerator, denominator), seen = settings.p, contrast >= settings.weak
    dark, bright = denominator * down < numerator * up, denominator * up < numerator * down
    classes = (seen & dark) * np.uint8(DARK) + (seen & bright) * np.uint8(BRIGHT)
    return classes, (contrast >= settings.strong).astype(np.uint8)
