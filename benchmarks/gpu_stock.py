"""Segmenting, labelling and measuring a frame's pyramid: our kernels against cuCIM and cupyx.

The libraries take a plane at a time, and are asked only for each region's box and area. Under the
emulator, scikit-image and SciPy stand for them, whose interfaces they copy.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from benchmarks.common import milliseconds, print_table
from benchmarks.gpu_bench import Bench, name_of, require
from gpudetect.backend.protocol import BRIGHT, DARK, Primitives, Toggle
from gpudetect.model import DEFAULT_MODEL, Model
from gpudetect.backend.planes import Frame
from gpudetect.segment import Pyramid
from gpudetect.table import Array, Table


class _Stock(NamedTuple):
    xp: Any
    ndimage: Any
    measure: Any


Route = Callable[[_Stock, Array, Array], list[tuple[Array, ...]]]
"""From a plane's classes and strong pixels to groups of columns: kept, x0, y0 and area."""


def stock(bench: Bench) -> None:
    """All start from the same pyramid on the device, and leave their tables there."""
    backend, settings = bench.backend, Model.load(DEFAULT_MODEL).settings.segment
    toggle = Toggle(settings.window, settings.p, settings.weak, settings.strong)
    frame, pyramids = Frame(bench.frames(bench.usual)[0]), []
    backend.run(lambda ops: pyramids.append(Pyramid.build(ops, [frame], settings)) or {})
    pixels, planes = pyramids[-1].pixels, pyramids[-1].planes

    def ours(ops: Primitives, *columns: str) -> dict[str, Table]:
        return {"": ops.label(ops.toggle(pixels, planes, toggle), planes).regions.only(*columns)}

    table = backend.run(lambda ops: ours(ops, "plane", "x0", "y0", "area"))[""]
    expected = sorted(zip(*(column.tolist() for column in table.columns.values()), strict=True))
    own_time = milliseconds(backend.run, [ours], bench.rounds)

    def measured(route: Route, measure: str | None) -> list[str]:
        xp, source = (np, pixels.get()) if bench.emulated else (backend.cupy, pixels)
        ndimage = import_module("scipy.ndimage" if bench.emulated else "cupyx.scipy.ndimage")
        libraries = _Stock(xp, ndimage, measure and import_module(measure))
        images = [xp.ascontiguousarray(planes.view(source, i)) for i in range(len(planes.planes))]

        def theirs(images: list[Array]) -> list[list[tuple[Array, ...]]]:
            found = [route(libraries, *_classes(libraries, image, toggle)) for image in images]
            backend.device.current_stream().synchronize()
            return found

        found = [
            (plane, *row)
            for plane, groups in enumerate(theirs(images))
            for kept, *columns in groups
            for row in zip(*(column[kept].tolist() for column in columns), strict=True)
        ]
        require(sorted(found) == expected, f"its {len(found)} regions are not ours")
        spent = milliseconds(theirs, [images], bench.rounds)
        return [f"{spent:.2f}", f"{spent / own_time:.1f}"]

    cucim = "skimage.measure" if bench.emulated else "cucim.skimage.measure"
    rows = [
        ["gpudetect", f"{own_time:.2f}", "1"],
        bench.row(["cuCIM, with cupyx's filters"], 2, partial(measured, _by_cucim, cucim)),
        bench.row(["cupyx"], 2, partial(measured, _by_cupyx, None)),
    ]
    title = f"Segment, label and measure {len(expected)} regions at {name_of(bench.usual)}"
    print_table(title, ["Library", "ms", "Times ours"], rows)


def _classes(stock: _Stock, image: Array, toggle: Toggle) -> tuple[Array, Array]:
    low = stock.ndimage.minimum_filter(image, toggle.window, mode="nearest")
    high = stock.ndimage.maximum_filter(image, toggle.window, mode="nearest")
    down, up, contrast = (image - low).astype(np.int16), (high - image).astype(np.int16), high - low
    (numerator, denominator), seen = toggle.p, contrast >= toggle.weak
    dark, bright = denominator * down < numerator * up, denominator * up < numerator * down
    classes = (seen & dark) * np.uint8(DARK) + (seen & bright) * np.uint8(BRIGHT)
    return classes, (contrast >= toggle.strong).astype(np.uint8)


def _by_cucim(stock: _Stock, classes: Array, strong: Array) -> list[tuple[Array, ...]]:
    labels, count = stock.measure.label(classes, connectivity=1, return_num=True)
    if not count:
        return []
    table = stock.measure.regionprops_table(labels, strong, ("bbox", "area", "intensity_max"))
    return [(table["intensity_max"] > 0, table["bbox-1"], table["bbox-0"], table["area"])]


def _by_cupyx(stock: _Stock, classes: Array, strong: Array) -> list[tuple[Array, ...]]:
    xp, groups = stock.xp, []
    for polarity in (DARK, BRIGHT):
        labels, count = stock.ndimage.label(classes == polarity)
        if not count:
            continue
        ys, xs = xp.nonzero(labels)
        region = labels[ys, xs] - 1
        box = xp.zeros((4, count), np.int64)
        box[:2] = max(labels.shape)
        for side, values in enumerate((xs, ys)):
            xp.minimum.at(box[side], region, values)
            xp.maximum.at(box[side + 2], region, values)
        kept = xp.bincount(region, strong[ys, xs].astype(np.float32)) > 0
        groups.append((kept, box[0], box[1], xp.bincount(region)))
    return groups
