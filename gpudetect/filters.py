"""The geometric filters (Fabrizio, section 4.1). Each returns which regions stay."""

from __future__ import annotations

from gpudetect.backend.protocol import Primitives
from gpudetect.relations import clusters, degree
from gpudetect.segment import Pyramid
from gpudetect.settings import Filters
from gpudetect.table import Array, Table


def by_size(ops: Primitives, regions: Table, settings: Filters) -> Array:
    """Regions whose width, height and surface could be a character's, at their level."""
    width, height = regions["x1"] - regions["x0"], regions["y1"] - regions["y0"]
    return (
        (width >= settings.width[0])
        & (width <= settings.width[1])
        & (height >= settings.height[0])
        & (height <= settings.height[1])
        & (ops.xp.maximum(width, height) >= settings.min_length)
        & (regions["area"] >= settings.min_area)
    )


def by_text_height(pyramid: Pyramid, regions: Table, lowest: float, highest: float) -> Array:
    """Regions that could be letters, or parts of them, in lines of these heights in the frame."""
    xp, scale = pyramid.ops.xp, pyramid.facts["scale"][regions["plane"]]
    width, height = regions["x1"] - regions["x0"], regions["y1"] - regions["y0"]
    longer, shorter = xp.maximum(width, height) * scale, xp.minimum(width, height) * scale
    return (longer >= lowest / 3) & (shorter <= highest * 1.5)


def by_density(ops: Primitives, regions: Table, settings: Filters) -> Array:
    """Regions outside dense texture, where dilation connects more than ``max_crowd`` of them.

    Bounding boxes stand in for the regions' pixels. A box that holds another is not taken to
    touch it, or a sign's border would connect all its letters.
    """
    pairs = near(ops, regions, settings.dilation, settings.dilation, "touching")
    apart = ~(_holds(regions, pairs["a"], pairs["b"]) | _holds(regions, pairs["b"], pairs["a"]))
    crowd, crowds = clusters(ops, regions, pairs, apart, "crowds")
    return crowds["size"][crowd] <= settings.max_crowd


def by_isolation(ops: Primitives, regions: Table, settings: Filters) -> Array:
    """Regions with another one beside them: characters are seldom alone."""
    xp = ops.xp
    reach = xp.ceil((regions["y1"] - regions["y0"]) * (settings.isolation / 2)).astype(xp.int64)
    pairs = near(ops, regions, reach, 0, "beside")
    return degree(ops, pairs, pairs["a"] != pairs["b"], regions.capacity) > 0


def near(
    ops: Primitives, regions: Table, across: Array | int, down: Array | int, name: str
) -> Table:
    """Pairs of one plane and polarity whose boxes overlap once widened by these many pixels."""
    x0, y0, x1, y1 = (regions[side] for side in ("x0", "y0", "x1", "y1"))
    boxes = ops.xp.stack([x0 - across, y0 - down, x1 + across, y1 + down], axis=1)
    return ops.neighbours(boxes, regions["plane"] * 4 + regions["polarity"], regions.count, name)


def _holds(regions: Table, outer: Array, inner: Array) -> Array:
    x0, y0, x1, y1 = (
        regions[side][outer] - regions[side][inner] for side in ("x0", "y0", "x1", "y1")
    )
    return (x0 <= 0) & (y0 <= 0) & (x1 >= 0) & (y1 >= 0)
