"""The scalars of a region's shape, which follow from what labelling has measured."""

from __future__ import annotations

import math

import numpy as np

from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.protocol import DARK

LOGS = np.log(np.maximum(np.arange(4096), 1)).astype(np.float32)
"""The logarithms of small counts, of which each region needs seven."""


@compiled
def describe(
    start: int, stop: int, regions: np.ndarray, chosen: np.ndarray, planes: np.ndarray,
    logs: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """See `Segmentation.shapes`."""
    for row in range(start, stop):
        region = regions[chosen[row]]
        width, height, area = region.x1 - region.x0, region.y1 - region.y0, np.int64(region.area)
        across, down = np.int64(region.runs), area - region.joins
        log_width, log_height, log_area = _log(logs, width), _log(logs, height), _log(logs, area)
        out[row, 0], out[row, 1] = log_width, log_height
        out[row, 2] = log_area - log_width - log_height
        out[row, 3] = log_area - _log(logs, 2 * (across + down))
        out[row, 4], out[row, 5] = _log(logs, across) - log_height, _log(logs, down) - log_width
        out[row, 6], out[row, 7] = _log(logs, region.contrast) - log_area, region.strong / area
        x, y = region.sum_x / area, region.sum_y / area
        out[row, 8] = (region.sum_xx / area - x * x + 1 / 12) / (width * width)
        out[row, 9] = (region.sum_yy / area - y * y + 1 / 12) / (height * height)
        out[row, 10] = abs(region.sum_xy / area - x * y) / (width * height)
        out[row, 11] = abs((x + 0.5 - region.x0) / width - 0.5)
        out[row, 12] = abs((y + 0.5 - region.y0) / height - 0.5)
        plane = planes[region.plane]
        out[row, 13], out[row, 14] = plane.scale > 1, plane.channel > 0
        out[row, 15] = region.polarity == DARK


@jitable
def _log(logs: np.ndarray, count: int | np.int64) -> np.float32:
    return logs[np.uint64(count)] if count < len(logs) else np.float32(math.log(count))
