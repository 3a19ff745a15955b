"""A batch's pixels and regions, as the stages after segmentation see them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.planes import CHANNELS, Frame, Planes
from gpudetect.backend.protocol import Primitives, Segmentation
from gpudetect.model.settings import Niblack, Tmms
from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import RECT_FIELD, Box

CUTOUT = np.dtype([("plane", np.int32), ("polarity", np.int32), RECT_FIELD], align=True)
"""A rectangle of a frame, as seen in the pyramid of one ``plane`` with the text made dark."""


class Pyramid(NamedTuple):
    """The planes of a batch and their pixels, from which later stages cut patches."""

    ops: Primitives
    planes: Planes
    pixels: Array

    @classmethod
    def build(cls, ops: Primitives, frames: Sequence[Frame], settings: Tmms | Niblack) -> Pyramid:
        """Every channel of every frame, at full size and halved again and again."""
        channels = [CHANNELS[name] for name in settings.channels]
        planes = Planes.for_frames(frames, channels, settings.smallest_side)
        return cls(ops, planes, ops.pyramid(frames, planes))


class Regions(NamedTuple):
    """Every region of a batch. Stages pass round arrays of their numbers, called ``ids``."""

    pyramid: Pyramid
    segmentation: Segmentation

    @property
    def ops(self) -> Primitives:
        """The backend's primitives."""
        return self.pyramid.ops

    @property
    def table(self) -> np.ndarray:
        """The `REGION` record of each id."""
        return self.segmentation.regions

    @property
    def plane_info(self) -> np.ndarray:
        """The `PLANE` record of each plane."""
        return self.pyramid.planes.info

    def cutouts(self, ids: np.ndarray) -> np.ndarray:
        """The regions' upright boxes in their frames, as `CUTOUT` records."""
        out = np.empty(len(ids), CUTOUT)
        _cutouts(self.table, self.plane_info, ids, out)
        return out

    def by_frame(self, ids: np.ndarray) -> list[slice]:
        """The part of some ascending ids that belongs to each frame."""
        frame_of = self.plane_info["frame"]
        if frame_of[-1] == 0:
            return [slice(0, len(ids))]
        ends = frame_of[self.table["plane"][ids]].searchsorted(np.arange(frame_of[-1] + 2)).tolist()
        return list(map(slice, ends, ends[1:]))


@jitable
def box_in_frame(region: Any, scale: int) -> Box:
    """A region's bounding box, in the pixels of its frame."""
    box = Box(float(region.x0), float(region.y0), float(region.x1), float(region.y1))
    return geometry.scaled(box, float(scale))


@jitable
def perimeter(region: Any) -> Any:
    """The number of pixel edges between a region and its surroundings, holes included."""
    return 2 * (region["runs"] + region["area"] - region["joins"])


@jitable
def centroid(region: Any) -> tuple[Any, Any]:
    """A region's centre of gravity, as pixel indices of its plane."""
    return region["sum_x"] / region["area"], region["sum_y"] / region["area"]


@jitable
def half_extent(region: Any, cos: Any, sin: Any) -> Any:
    """Half the extent along a direction, in its plane's pixels, of a bar with a region's moments.

    Like `perimeter` and `centroid`, this takes one `REGION` record or an array of them.
    """
    area, (x, y) = region["area"], centroid(region)
    xx, xy = region["sum_xx"] / area - x * x + 1 / 12, region["sum_xy"] / area - x * y
    yy = region["sum_yy"] / area - y * y + 1 / 12
    return np.sqrt(3 * np.maximum(xx * cos * cos + 2 * xy * cos * sin + yy * sin * sin, 0.0))


@jitable
def plane_at(planes: np.ndarray, plane: int, scale: float) -> int:
    """The smallest plane of this one's pyramid that is at most ``scale`` times reduced."""
    found = planes[plane].first
    while found < planes[plane].last and planes[found + 1].scale <= scale:
        found += 1
    return found


@compiled
def _cutouts(table: np.ndarray, planes: np.ndarray, ids: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(ids)):
        region, cutout = table[ids[row]], out[row]
        cutout.plane, cutout.polarity = region.plane, region.polarity
        geometry.store(
            cutout.rect, geometry.upright(box_in_frame(region, planes[region.plane].scale))
        )
