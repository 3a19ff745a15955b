"""A region's pose: its estimate of the line that it is in, as a square on that line's middle.

The first estimate is the region's own box. Layers of the cascade look at the picture through the
pose and correct it, so later layers see the text level and at one size, however it was segmented.
"""

from __future__ import annotations

import math

import numpy as np

from gpudetect.backend.jit import compiled
from gpudetect.pipeline import geometry
from gpudetect.pipeline.classify import clipped
from gpudetect.pipeline.geometry import HEIGHT, LENGTH, Box, Rect
from gpudetect.pipeline.regions import Regions

_LEAST_HEIGHT = 6.0
_LARGEST_DELTA = 1.5


def first_poses(regions: Regions, ids: np.ndarray) -> np.ndarray:
    """Square `CUTOUT` records on the regions' boxes."""
    poses = regions.cutouts(ids)
    _make_square(poses)
    return poses


@compiled
def apply_deltas(poses: np.ndarray, deltas: np.ndarray) -> None:
    """Move poses, in place, by (N, 5) deltas as `deltas_to` defines them."""
    for row in range(len(poses)):
        pose, delta = geometry.load(poses[row].rect), deltas[row]
        u, v = clipped(delta[0], _LARGEST_DELTA), clipped(delta[1], _LARGEST_DELTA)
        moved = geometry.from_local(pose, geometry.scaled(Box(u, v, u, v), pose.height))
        side = max(pose.height * math.exp(clipped(delta[2], _LARGEST_DELTA)), _LEAST_HEIGHT)
        turn = math.atan2(clipped(delta[4], _LARGEST_DELTA), clipped(delta[3], _LARGEST_DELTA)) / 2
        cos, sin = geometry.direction(math.atan2(pose.sin, pose.cos) + turn)
        geometry.store(poses[row].rect, Rect(moved.x, moved.y, side, side, cos, sin))


def deltas_to(pose: Rect, line: Rect) -> np.ndarray:
    """(N, 5): what takes each pose to the nearest point of its line's middle.

    The columns are the move along and down the pose in its heights, the logarithm of the change
    of height, and the cosine and sine of twice the turn, since a line has no arrow.
    """
    off_line = geometry.offsets(pose, line)[1] / pose.height
    cos, sin = line.cos * pose.cos + line.sin * pose.sin, line.sin * pose.cos - line.cos * pose.sin
    growth = np.log(line.height / pose.height)
    parts = off_line * sin, -off_line * cos, growth, cos * cos - sin * sin, 2 * sin * cos
    return np.stack(parts, axis=1)


@compiled
def _make_square(poses: np.ndarray) -> None:
    for row in range(len(poses)):
        rect = poses[row].rect
        rect[LENGTH] = rect[HEIGHT] = max(rect[HEIGHT], rect[LENGTH] / 4, _LEAST_HEIGHT)
