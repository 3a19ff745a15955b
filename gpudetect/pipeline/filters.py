"""The geometric filters (Fabrizio, section 4.1). Each returns the ids of the regions that stay."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.jit import compiled
from gpudetect.model.settings import Filters
from gpudetect.pipeline.graphs import connected_components, overlapping_pairs
from gpudetect.pipeline.regions import Regions


def by_size(regions: Regions, settings: Filters, heights: tuple[float, float] | None) -> np.ndarray:
    """Regions whose width, height and surface could be a character's, at their level.

    Given the ``heights`` of the lines wanted, they must also be of a size to belong to one.
    """
    ids = np.empty(len(regions.table), np.int64)
    limits = *settings.width, *settings.height, settings.min_length, settings.min_area
    lowest, highest = heights or (0, np.inf)
    count = _by_size(regions.table, regions.plane_info, *limits, lowest / 3, highest * 1.5, ids)
    return ids[:count]


def by_density(regions: Regions, ids: np.ndarray, settings: Filters) -> np.ndarray:
    """Regions outside dense texture, where dilation connects more than ``max_crowd`` of them.

    Bounding boxes stand in for the regions' pixels. A box that holds another is not taken to
    touch it, or a sign's border would connect all its letters.
    """
    table = regions.table.take(ids)
    pairs = nearby_pairs(table, settings.dilation, settings.dilation)
    outward = np.column_stack([-table["x0"], -table["y0"], table["x1"], table["y1"]])
    excess = outward[pairs[:, 0]] - outward[pairs[:, 1]]
    nested = (excess >= 0).all(axis=1) | (excess <= 0).all(axis=1)
    crowd, _ = connected_components(len(ids), pairs, ~nested)
    return ids[np.bincount(crowd)[crowd] <= settings.max_crowd]


def by_isolation(regions: Regions, ids: np.ndarray, settings: Filters) -> np.ndarray:
    """Regions with another one beside them: characters are seldom alone."""
    table = regions.table.take(ids)
    reach = np.ceil((table["y1"] - table["y0"]) * (settings.isolation / 2)).astype(np.int64)
    return ids[np.bincount(nearby_pairs(table, reach, 0).ravel(), minlength=len(ids)) > 0]


def nearby_pairs(table: np.ndarray, across: np.ndarray | int, down: np.ndarray | int) -> np.ndarray:
    """Pairs of one plane and polarity whose boxes overlap once widened by these many pixels."""
    sides = table["x0"] - across, table["y0"] - down, table["x1"] + across, table["y1"] + down
    group = table["plane"] * 4 + table["polarity"]
    return overlapping_pairs(np.stack([*sides, group], axis=1, dtype=np.int64))


@compiled
def _by_size(
    table: np.ndarray, planes: np.ndarray, narrowest: int, widest: int, lowest: int, highest: int,
    min_length: int, min_area: int, least_in_frame: float, most_in_frame: float, ids: np.ndarray,
) -> int:  # fmt: skip
    count = 0
    for number in range(len(table)):
        region = table[number]
        width, height = region.x1 - region.x0, region.y1 - region.y0
        longer, shorter, scale = max(width, height), min(width, height), planes[region.plane].scale
        ids[np.uint64(count)] = number  # Kept only if counted, which takes no branch.
        count += (
            (width >= narrowest) & (width <= widest) & (height >= lowest) & (height <= highest)
            & (longer >= min_length) & (region.area >= min_area)
            & (longer * scale >= least_in_frame) & (shorter * scale <= most_in_frame)
        )  # fmt: skip
    return count
