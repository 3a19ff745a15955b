"""What the regions of a chain are like, which validation weighs with the reading of its strip."""

from __future__ import annotations

from gpudetect.classifiers import Classifier
from gpudetect.describe.glyph import glyph
from gpudetect.describe.letters import perimeter
from gpudetect.describe.regions import Regions
from gpudetect.describe.shape import shape
from gpudetect.fusion import fusable
from gpudetect.geometry import HEIGHT
from gpudetect.relations import aggregate
from gpudetect.table import Array, Table


@fusable
def looks_of(regions: Regions) -> Array:
    """(N, 3) the logarithms of each region's line height, stroke width and contrast."""
    xp, table = regions.xp, regions.table
    area = xp.maximum(table["area"], 1)
    stroke = area * table["scale"] / xp.maximum(perimeter(table), 1)
    looks = xp.stack([table["pose"][:, HEIGHT], stroke, table["contrast"] / area], axis=1)
    return xp.log(looks.astype(xp.float32) + 0.01)


def traits_of(
    regions: Regions, letters: Classifier, weight: Array, chain: Array, chains: Table
) -> Array:
    """What each chain's regions are like: their mean and best scores, and how they vary.

    Letters share a stroke and differ in shape, where the panes of a window differ in nothing.
    """
    ops, xp, table = regions.ops, regions.xp, regions.table
    height, stroke, contrast = table["looks"].T
    width, depth = (side.astype(xp.float32) for side in regions.size)
    fill = table["area"].astype(xp.float32) / (width * depth)
    forms = xp.stack([stroke - height, contrast, fill, xp.log(width / depth)], axis=1)
    letter = letters(ops, silhouettes(regions))
    scores = xp.clip(xp.concatenate([table["scores"], letter[:, None]], axis=1), -8, 8)
    values = xp.concatenate([forms, forms * forms, scores], axis=1) * weight[:, None]
    means = aggregate(ops, "sum", values, chain, table.count, chains.capacity)
    means /= xp.maximum(chains["evidence"], 1e-3)[:, None]
    deviation = xp.sqrt(xp.maximum(means[:, 4:8] - means[:, :4] ** 2, 0))
    best = xp.maximum(aggregate(ops, "max", scores, chain, table.count, chains.capacity), -8)
    return xp.concatenate([means[:, :4], deviation, means[:, 8:], best], axis=1)


def silhouettes(regions: Regions) -> Array:
    """What ``letters`` judges by. It sees no neighbours, so it can be sure of a lone character."""
    carried = regions.table.columns
    own = carried["shape"] if "shape" in carried else shape(regions)
    return regions.xp.concatenate([own, glyph(regions, 5)], axis=1)
