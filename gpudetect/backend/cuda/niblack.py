"""Niblack's thresholding: drives ``kernels/niblack.cu``."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cuda.batch import Batch
from gpudetect.planes import Planes
from gpudetect.table import Array


def niblack(
    batch: Batch, pixels: Array, planes: Planes, window: int, k: tuple[int, int], strong: int
) -> Array:
    """See `Primitives.niblack`."""
    layout, sums = batch.layout(planes), batch.xp.empty((planes.size, 2), np.int32)
    source = window, batch.dense(pixels, np.uint8), sums
    classes = batch.xp.empty(planes.size, np.uint8)
    batch.launch_tiles("niblack_columns", layout, *source)
    batch.launch_tiles("niblack_rows", layout, *source, *k, strong, classes)
    return classes
