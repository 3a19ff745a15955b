"""Regions' masks brought to the host in tiles, and their outer contours."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.protocol import MASK_TILE
from gpudetect.pipeline.masks import MaskTiles
from gpudetect.pipeline.regions import Regions

STRAIGHT_STEP, DIAGONAL_STEP = 70, 99
"""The integer lengths of an outline's steps, whose ratio is nearly the square root of two."""
_DX = np.array([1, 1, 0, -1, -1, -1, 0, 1])
_DY = np.array([0, 1, 1, 1, 0, -1, -1, -1])


def mask_tiles(regions: Regions, groups: Sequence[np.ndarray]) -> list[MaskTiles]:
    """The masks of each group of ids, fetched together. A tile's owner is a place in its group.

    Each region's tiles are together, row by row from the corner of its box.
    """
    cuts = [_cut(regions.table, regions.plane_info, ids) for ids in groups]
    bits = regions.segmentation.tiles(np.concatenate([corners for corners, _, _ in cuts]))
    regions.ops.wait()
    found, start = [], 0
    for _, owner, place in cuts:
        found.append(MaskTiles(owner, place, bits[start : start + len(owner)].copy()))
        start += len(owner)
    return found


def outlines(regions: Regions, ids: np.ndarray, tiles: MaskTiles, points: int) -> np.ndarray:
    """(N, points, 2) float32: the regions' outer contours, as (x, y) from their boxes' corners.

    A contour joins the centres of border pixels by 8-neighbour steps, clockwise on the screen from
    the first pixel (Moore's tracing). Its points are evenly spaced along it.
    """
    out = np.zeros((len(ids), points, 2), np.float32)
    _trace(regions.table, ids, tiles.bits, out)
    return out


@jitable
def _tiles_over(pixels: int) -> int:
    return (pixels + MASK_TILE - 1) // MASK_TILE


@compiled
def _cut(table: np.ndarray, planes: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, ...]:
    """The corners that `Segmentation.tiles` takes, and the tiles' owners and places."""
    count = 0
    for number in ids:
        region = table[number]
        count += _tiles_over(region.x1 - region.x0) * _tiles_over(region.y1 - region.y0)
    corners, place = np.empty((count, 3), np.int64), np.empty((count, 3), np.int64)
    owner, tile = np.empty(count, np.int64), 0
    for row in range(len(ids)):
        region = table[ids[row]]
        scale = planes[region.plane].scale
        for y in range(region.y0, region.y1, MASK_TILE):
            for x in range(region.x0, region.x1, MASK_TILE):
                corners[tile, 0], corners[tile, 1], corners[tile, 2] = ids[row], x, y
                place[tile, 0], place[tile, 1], place[tile, 2] = x * scale, y * scale, scale
                owner[tile], tile = row, tile + 1
    return corners, owner, place


@compiled
def _trace(table: np.ndarray, ids: np.ndarray, bits: np.ndarray, out: np.ndarray) -> None:
    largest, tile = 0, 0
    for number in ids:
        region = table[number]
        largest = max(largest, (region.x1 - region.x0 + 33) * (region.y1 - region.y0 + 17))
    mask, steps = np.empty(largest, np.uint8), np.empty(4 * largest, np.uint8)
    for row in range(len(ids)):
        region = table[ids[row]]
        across, down = _tiles_over(region.x1 - region.x0), _tiles_over(region.y1 - region.y0)
        pitch = _unpack(bits, tile, across, down, mask)
        tile += across * down
        first_x = 0
        while not mask[pitch + 1 + first_x]:
            first_x += 1
        taken, length = _follow_border(mask, pitch, pitch + 1 + first_x, steps)

        x, y, walked, point, points = first_x, 0, 0, 0, out.shape[1]
        for step in range(taken):
            dx, dy, size = _DX[steps[step]], _DY[steps[step]], _step_length(steps[step])
            while point * length < (walked + size) * points and point < points:
                share = (point * length // points - walked) / size
                out[row, point, 0], out[row, point, 1] = x + share * dx, y + share * dy
                point += 1
            x, y, walked = x + dx, y + dy, walked + size


@jitable
def _unpack(bits: np.ndarray, first: int, across: int, down: int, mask: np.ndarray) -> int:
    """Put tiles in ``mask``, a byte a pixel, with an empty border. Returns the length of a row."""
    pitch = across * MASK_TILE + 2
    for at in range((down * MASK_TILE + 2) * pitch):
        mask[at] = 0
    for tile in range(across * down):
        corner = (tile // across * MASK_TILE + 1) * pitch + tile % across * MASK_TILE + 1
        for y in range(MASK_TILE):
            row = bits[first + tile, y]
            for x in range(MASK_TILE):
                mask[np.uint64(corner + y * pitch + x)] = row >> x & 1
    return pitch


@jitable
def _follow_border(mask: np.ndarray, pitch: int, start: int, steps: np.ndarray) -> tuple[int, int]:
    """Record the directions round a region until the first would repeat: how many, and how far."""
    at, direction, taken, length = start, 0, 0, 0
    while True:
        turns = 0
        while turns < 8 and not mask[np.uint64(at + _DY[direction] * pitch + _DX[direction])]:
            direction, turns = (direction + 1) & 7, turns + 1
        if turns == 8 or (taken and at == start and direction == steps[0]):
            return taken, length
        steps[taken], taken, length = direction, taken + 1, length + _step_length(direction)
        at, direction = at + _DY[direction] * pitch + _DX[direction], (direction + 6) & 7


@jitable
def _step_length(direction: int) -> int:
    return STRAIGHT_STEP + (DIAGONAL_STEP - STRAIGHT_STEP) * (direction & 1)
