"""A region's own pixels: sampled at given points, or followed round its border.

A row of ``boxes`` is the region's number, the batch row of its top, and its x0, y0, width and
height.
"""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cpu.loops import compiled
from gpudetect.backend.cpu.runs import START, STOP
from gpudetect.backend.protocol import DIAGONAL_STEP, FIXED_BITS, STRAIGHT_STEP

_HALF = 1 << (FIXED_BITS - 1)
_DX = np.array([1, 1, 0, -1, -1, -1, 0, 1])
_DY = np.array([0, 1, 1, 1, 0, -1, -1, -1])


@compiled
def _paint(
    box: np.ndarray, runs: np.ndarray, first: np.ndarray, owner: np.ndarray, mask: np.ndarray
) -> int:
    """Put the region in ``mask``, with an empty border of one pixel. Returns a row's length."""
    region, top, x0, width, height = box[0], box[1], box[2], box[4], box[5]
    pitch = width + 2
    for at in range((height + 2) * pitch):
        mask[at] = 0
    for y in range(height):
        run, end = first[top + y], first[top + y + 1]
        span = end - run
        while span > 1:
            half = span >> 1
            run += half * (runs[run + half, START] <= x0)
            span -= half
        while run < end and runs[run, START] < x0 + width:
            if owner[run] == region:
                for x in range(runs[run, START], runs[run, STOP]):
                    mask[np.uint64((y + 1) * pitch + x - x0 + 1)] = 1
            run += 1
    return pitch


@compiled
def sample(
    start: int, stop: int, boxes: np.ndarray, runs: np.ndarray, first: np.ndarray,
    owner: np.ndarray, mask: np.ndarray, affine: np.ndarray, points: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """See `Segmentation.sample`."""
    for row in range(start, stop):
        pitch = _paint(boxes[row], runs, first, owner, mask)
        x0, xu, xv = affine[row, 0], affine[row, 1], affine[row, 2]
        y0, yu, yv = affine[row, 3], affine[row, 4], affine[row, 5]
        x0 += _HALF - ((boxes[row, 2] - 1) << FIXED_BITS)
        y0 += _HALF - ((boxes[row, 3] - 1) << FIXED_BITS)
        bottom, right = boxes[row, 5] + 1, pitch - 1
        for point in range(len(points)):
            u, v = points[point, 0], points[point, 1]
            x = (x0 + ((xu * u + xv * v) >> FIXED_BITS)) >> FIXED_BITS
            y = (y0 + ((yu * u + yv * v) >> FIXED_BITS)) >> FIXED_BITS
            out[row, point] = mask[
                np.uint64(min(max(y, 0), bottom) * pitch + min(max(x, 0), right))
            ]


@compiled
def outline(
    start: int, stop: int, boxes: np.ndarray, runs: np.ndarray, first: np.ndarray,
    owner: np.ndarray, mask: np.ndarray, steps: np.ndarray, out: np.ndarray, lengths: np.ndarray,
) -> None:  # fmt: skip
    """See `Segmentation.outlines`."""
    points = out.shape[1]
    for row in range(start, stop):
        pitch = _paint(boxes[row], runs, first, owner, mask)
        first_x = 1
        while not mask[pitch + first_x]:
            first_x += 1
        taken, length = 0, 0
        x, y, direction = first_x, 1, 0
        while True:
            turns = 0
            while turns < 8 and not mask[(y + _DY[direction]) * pitch + x + _DX[direction]]:
                direction = (direction + 1) & 7
                turns += 1
            if turns == 8 or (taken and x == first_x and y == 1 and direction == steps[0]):
                break
            steps[taken] = direction
            taken += 1
            length += DIAGONAL_STEP if direction & 1 else STRAIGHT_STEP
            x, y, direction = x + _DX[direction], y + _DY[direction], (direction + 6) & 7

        lengths[row] = length
        x, y, walked, point = first_x - 1, 0, 0, 0
        for step in range(taken):
            dx, dy = _DX[steps[step]], _DY[steps[step]]
            size = DIAGONAL_STEP if steps[step] & 1 else STRAIGHT_STEP
            while point * length < (walked + size) * points and point < points:
                share = (point * length // points - walked) / size
                out[row, point, 0], out[row, point, 1] = x + share * dx, y + share * dy
                point += 1
            x, y, walked = x + dx, y + dy, walked + size
