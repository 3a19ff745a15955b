"""Segmentation of a pyramid: TMMS (Fabrizio, section 3.2) and Niblack (Zini, section 2.1)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Primitives, Toggle
from gpudetect.model.settings import Niblack, Tmms
from gpudetect.pipeline.cost import Meter
from gpudetect.pipeline.regions import Pyramid, Regions

DISPLAY_GAMMA = 2.2
"""The encoding of ordinary photographs, on which the contrast thresholds are set."""


def segment(
    ops: Primitives,
    frames: Sequence[Frame],
    settings: Tmms | Niblack,
    gamma: float | None = None,
    meter: Meter | None = None,
) -> Regions:
    """Label and measure the dark and the bright regions of every plane of the frames.

    Their table can be read after the next `Primitives.wait`.
    """
    if meter:
        meter.pixels(frames)
    pyramid = Pyramid.build(ops, frames, settings)
    classes = (
        tmms(pyramid, settings, gamma, meter)
        if isinstance(settings, Tmms)
        else niblack(pyramid, settings)
    )
    regions = Regions(pyramid, ops.label(classes, pyramid.planes, meter))
    if meter:
        meter.follow(regions)
    return regions


def tmms(
    pyramid: Pyramid, settings: Tmms, gamma: float | None, meter: Meter | None = None
) -> Array:
    """The class map by toggle mapping morphological segmentation (TMMS).

    A pixel goes to the nearer of its window's minimum and maximum, with ``p`` moving the cut
    toward the stroke for either polarity. Contrast is thresholded with hysteresis. If the
    camera's ``gamma`` is given, contrast is measured after re-encoding to `DISPLAY_GAMMA`.
    """
    ops, planes = pyramid.ops, pyramid.planes
    tones = None if gamma is None else _tones(gamma)
    toggle = Toggle(settings.window, settings.p, settings.weak, settings.strong, tones)
    classes = ops.toggle(pyramid.pixels, planes, toggle)
    if settings.merge_area:
        ops.merge_flat(classes, planes, settings.merge_area, meter)
    return classes


def niblack(pyramid: Pyramid, settings: Niblack) -> Array:
    """The class map of pixels ``k`` deviations darker, or brighter, than their window's mean."""
    ops, planes = pyramid.ops, pyramid.planes
    return ops.niblack(pyramid.pixels, planes, settings.window, settings.k, settings.strong)


@cache
def _tones(gamma: float) -> np.ndarray:
    return np.rint(255 * np.linspace(0, 1, 256) ** (gamma / DISPLAY_GAMMA)).astype(np.uint8)
