"""A trace in bounded memory: of the whole frame or, if that is too costly, of its middle."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from gpudetect.backend.cpu.pyramid import on_host
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Primitives
from gpudetect.pipeline.base import Pipeline
from gpudetect.pipeline.cost import Meter, if_affordable
from gpudetect.pipeline.splitting import can_be_cut, longer_axis, part_of
from gpudetect.pipeline.text import Text
from gpudetect.pipeline.trace import Stage, trace

_BYTES_TO_RECORD = 300
"""For each region: its rectangle and its corners, in each stage that it reaches."""

log = logging.getLogger("gpudetect")


def bounded_trace(
    ops: Primitives, pipeline: Pipeline, frame: Frame
) -> tuple[np.ndarray, list[Stage], Text | None]:
    """As `trace`, but with no text if only a part of the frame was traced."""
    part, corner = frame, [0, 0]

    def job(meter: Meter) -> tuple[np.ndarray, list[Stage], Text]:
        meter.bytes_a_region += _BYTES_TO_RECORD
        return trace(ops, replace(pipeline, meter=meter), part)

    while (traced := if_affordable(ops, job, strict=can_be_cut(part))) is None:
        axis, length = longer_axis(part)
        part = part_of(on_host(part), axis, length // 4, length - length // 4)
        corner[axis] += length // 4
    if part is frame:
        return traced
    (left, top), (height, width) = corner, part.pixels.shape[:2]
    log.warning("The stages are shown for the middle %dx%d pixels only", width, height)
    polarity, shift = np.zeros(frame.pixels.shape[:2], np.uint8), np.array(corner, np.float32)
    polarity[top : top + height, left : left + width] = traced[0]
    stages = [s._replace(kept=s.kept + shift, dropped=s.dropped + shift) for s in traced[1]]
    return polarity, stages, None
