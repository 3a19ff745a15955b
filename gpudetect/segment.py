"""Segmentation of a pyramid: TMMS (Fabrizio, section 3.2) and Niblack (Zini, section 2.1)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from gpudetect import geometry
from gpudetect.backend.protocol import BRIGHT, Primitives, Segmentation, Toggle
from gpudetect.fusion import fusable
from gpudetect.planes import CHANNELS, Frame, Planes
from gpudetect.settings import Niblack, Tmms
from gpudetect.table import Array, Table

DISPLAY_GAMMA = 2.2
"""The encoding of ordinary photographs, on which the contrast thresholds are set."""


@dataclass(frozen=True)
class Pyramid:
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

    @cached_property
    def facts(self) -> dict[str, Array]:
        """Each plane's frame, channel, scale, and the first and last plane of its pyramid."""
        rows = []
        for index, plane in enumerate(self.planes.planes):
            first = index - plane.level + self.planes.channels[plane.channel].first_level
            rows.append((plane.frame, plane.channel, 1 << plane.level, first, plane.last))
        table = self.ops.upload(np.array(rows, np.int64))
        names = "frame", "channel", "scale", "first", "last"
        return {name: table[:, column] for column, name in enumerate(names)}

    @fusable
    def plane_at(self, plane: Array, scale: Array) -> Array:
        """The smallest planes of these ones' pyramids that are at most ``scale`` smaller."""
        xp, facts = self.ops.xp, self.facts
        climb = xp.floor(xp.log2(xp.maximum(scale / facts["scale"][plane], 2.0**-20)))
        return xp.clip(plane + climb.astype(xp.int64), facts["first"][plane], facts["last"][plane])

    def patches(self, table: Table, rect: Array, shape: tuple[int, int]) -> Array:
        """(N, *shape) uint8 views of rectangles, with the text made dark.

        ``table`` gives each one's ``plane`` and ``polarity``. The pixels come from the level of
        that plane's pyramid where the rows of the patch are 0.8 to 1.6 pixels apart.
        """
        plane, grid = self._placed(table["plane"], rect, shape)
        invert = table["polarity"] == BRIGHT
        return self.ops.sample(self.pixels, self.planes, plane, grid, invert, shape, table.count)

    @fusable
    def _placed(self, plane: Array, rect: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
        plane = self.plane_at(plane, rect[:, geometry.HEIGHT] / (0.8 * shape[0]))
        return plane, geometry.sampling_grid(self.ops.xp, rect, self.facts["scale"][plane], shape)


def tmms(pyramid: Pyramid, settings: Tmms, gamma: float | None = None) -> Segmentation:
    """Label the dark and the bright regions of every plane.

    A pixel goes to the nearer of its window's minimum and maximum, with ``p`` moving the cut
    toward the stroke for either polarity. Contrast is thresholded with hysteresis. If the
    camera's ``gamma`` is given, contrast is measured after re-encoding to `DISPLAY_GAMMA`.
    """
    ops, planes = pyramid.ops, pyramid.planes
    tones = None if gamma is None else _tones(gamma)
    toggle = Toggle(settings.window, settings.p, settings.weak, settings.strong, tones)
    classes = ops.toggle(pyramid.pixels, planes, toggle)
    if settings.merge_area:
        ops.merge_flat(classes, planes, settings.merge_area)
    return ops.label(classes, planes)


def niblack(pyramid: Pyramid, settings: Niblack) -> Segmentation:
    """Label the regions that are ``k`` deviations darker, or brighter, than their window's mean."""
    ops, planes = pyramid.ops, pyramid.planes
    classes = ops.niblack(pyramid.pixels, planes, settings.window, settings.k, settings.strong)
    return ops.label(classes, planes)


def locate(pyramid: Pyramid, regions: Table) -> Table:
    """Add each region's ``frame``, ``scale``, and upright ``rect`` in the frame's pixels."""
    xp, plane = pyramid.ops.xp, regions["plane"]
    scale = pyramid.facts["scale"][plane]
    boxes = xp.stack([regions[side] for side in ("x0", "y0", "x1", "y1")], axis=1)
    rect = geometry.upright(xp, boxes * scale[:, None])
    return regions.assign(frame=pyramid.facts["frame"][plane], scale=scale, rect=rect)


@cache
def _tones(gamma: float) -> np.ndarray:
    return np.rint(255 * np.linspace(0, 1, 256) ** (gamma / DISPLAY_GAMMA)).astype(np.uint8)
