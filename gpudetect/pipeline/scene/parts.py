"""A word's parts: the regions that lie in it, in its line's channel and polarity."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.protocol import BRIGHT, DARK
from gpudetect.pipeline import geometry
from gpudetect.pipeline.describe.outlines import outlines
from gpudetect.pipeline.geometry import HEIGHT, Box, Rect
from gpudetect.pipeline.graphs import overlapping_pairs, search_boxes, store_search_box
from gpudetect.pipeline.masks import MaskTiles
from gpudetect.pipeline.regions import Regions, box_in_frame, plane_at

_LEAST_HEIGHT = 22
"""Parts come from the level where their line is this high to twice that, so strokes are solid."""
_OUTLINE_POINTS = 32
_SLACK = 0.4
"""How far, in heights, a part may stick out of its word."""

PART = np.dtype(
    [
        ("word", np.int64),
        *[(name, np.int32) for name in ("plane", "polarity")],
        ("contrast", np.float32),
        ("box", np.float32, (4,)),
    ],
    align=True,
)
"""A region of a word. ``box`` holds its outline, in the word's axes and the frame's pixels."""


def regions_near_words(
    regions: Regions, ids: np.ndarray, lines: np.ndarray, words: np.ndarray
) -> np.ndarray:
    """(P, 2) int64: a word's row, and one of the ascending ``ids`` that may be a part of it."""
    planes, boxes = regions.plane_info, search_boxes(len(words) + len(ids))
    extents = np.empty((4 * len(planes), 4))
    _word_areas(planes, lines, words, extents, boxes)
    chosen = _region_areas(regions.table, planes, ids, extents, boxes[len(words) :])
    pairs = overlapping_pairs(boxes[: len(words) + len(chosen)])
    pairs = pairs.compress((pairs[:, 0] < len(words)) & (pairs[:, 1] >= len(words)), 0)
    pairs[:, 1] = chosen[pairs[:, 1] - len(words)]
    return pairs.take(np.lexsort(pairs.T), 0)


def find_parts(
    regions: Regions, words: np.ndarray, pairs: np.ndarray, tiles: MaskTiles
) -> tuple[np.ndarray, MaskTiles]:
    """The `PART` records among `regions_near_words`, and the tiles of their masks.

    ``tiles`` has the mask of each pair's region. Where words overlap, a region goes to the one
    whose middle it is nearest.
    """
    parts, nearness = np.empty(len(pairs), PART), np.empty(len(pairs))
    contours = outlines(regions, pairs[:, 1].copy(), tiles, _OUTLINE_POINTS)
    _measure(regions.table, regions.plane_info, words, pairs, contours, parts, nearness)
    kept = _nearest(pairs, nearness)
    return parts.compress(kept), tiles.owned_by(kept.cumsum() * kept - 1)


@compiled
def _word_areas(
    planes: np.ndarray, lines: np.ndarray, words: np.ndarray, extents: np.ndarray, boxes: np.ndarray
) -> None:
    """Each word's search box, grouped by plane and polarity, and the extent of each group."""
    for group in range(len(extents)):
        geometry.store(extents[group], geometry.empty_box())
    for row in range(len(words)):
        line, box = lines[words[row].parent], geometry.bounds(geometry.load(words[row].rect))
        group = 4 * plane_at(planes, line.plane, line.rect[HEIGHT] / _LEAST_HEIGHT) + line.polarity
        store_search_box(boxes[row], box, group)
        geometry.store(extents[group], geometry.union(geometry.load_box(extents[group]), box))


@compiled
def _region_areas(
    table: np.ndarray, planes: np.ndarray, ids: np.ndarray, extents: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    """The ids of the regions within the extent of their group's words, and their search boxes."""
    chosen, count, row = np.empty(len(ids), np.int64), 0, 0
    while row < len(ids):
        region = table[ids[row]]
        dark, bright = extents[4 * region.plane + DARK], extents[4 * region.plane + BRIGHT]
        box = box_in_frame(region, planes[region.plane].scale)
        if box.top > max(dark[3], bright[3]):  # So are all the later regions of this plane.
            row = _next_plane(table, ids, row)
            continue
        group = 4 * region.plane + region.polarity
        extent = geometry.load_box(extents[group])
        across = (box.left <= extent.right) & (box.right + 1 >= extent.left)
        if across & (box.top <= extent.bottom) & (box.bottom + 1 >= extent.top):
            store_search_box(boxes[count], box, group)
            chosen[count], count = ids[row], count + 1
        row += 1
    return chosen[:count]


@jitable
def _next_plane(table: np.ndarray, ids: np.ndarray, row: int) -> int:
    """The first place among ascending ids that is in a later plane than this one, by bisection."""
    plane, end = table[ids[row]].plane, len(ids)
    while row < end:
        middle = (row + end) // 2
        row, end = (middle + 1, end) if table[ids[middle]].plane <= plane else (row, middle)
    return row


@jitable
def _outline_box(contour: np.ndarray, corner: Box, scale: float, axis: Rect) -> Box:
    """The box, in a word's axes, of the pixels on a contour that starts from a region's corner."""
    box = geometry.empty_box()
    for point in range(len(contour)):
        x = corner.left + (contour[point, 0] + 0.5) * scale
        y = corner.top + (contour[point, 1] + 0.5) * scale
        u, v = geometry.offsets(Rect(x, y, 0.0, 0.0, 1.0, 0.0), axis)
        box = geometry.union(box, Box(u - scale / 2, v - scale / 2, u + scale / 2, v + scale / 2))
    return box


@compiled
def _measure(
    table: np.ndarray, planes: np.ndarray, words: np.ndarray, pairs: np.ndarray,
    contours: np.ndarray, parts: np.ndarray, nearness: np.ndarray,
) -> None:  # fmt: skip
    """Fill a `PART` for each pair. Its nearness to its word's middle is 0 if it is not inside."""
    for row in range(len(pairs)):
        part = parts[row]
        region = table[pairs[row, 1]]
        axis = geometry.load(words[pairs[row, 0]].rect)
        scale = planes[region.plane].scale
        box = _outline_box(contours[row], box_in_frame(region, scale), float(scale), axis)
        part.word, part.plane, part.polarity = pairs[row, 0], region.plane, region.polarity
        part.contrast = region.contrast / region.area
        geometry.store(part.box, box)
        along, down = abs(box.left + box.right) / 2, abs(box.top + box.bottom) / 2
        half_length, half_height, slack = axis.length / 2, axis.height / 2, _SLACK * axis.height
        inside = (along < half_length) & (max(-box.left, box.right) < half_length + slack)
        inside &= (down < half_height) & (max(-box.top, box.bottom) < half_height + slack)
        nearness[row] = inside * (2 - down / max(half_height, 1.0))


@compiled
def _nearest(pairs: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    """Which pair of each region has the greatest nearness, given the pairs in order of region."""
    kept, best = np.empty(len(pairs), np.bool_), 0
    for row in range(len(pairs)):
        if pairs[row, 1] != pairs[best, 1]:
            best = row
        elif nearness[row] >= nearness[best]:
            kept[best], best = False, row
        kept[row] = (row == best) & (nearness[row] > 0)
    return kept
