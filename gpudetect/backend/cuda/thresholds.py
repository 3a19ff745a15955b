"""Class maps: drives ``kernels/toggle.cu`` and ``kernels/niblack.cu``."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import Toggle

MAX_RADIUS = 15


def toggle(batch: Batch, pixels: Array, planes: Planes, toggle: Toggle) -> Array:
    """See `Primitives.toggle`."""
    if not 0 <= toggle.window // 2 <= MAX_RADIUS:
        raise ValueError(f"the window must be 3 to {2 * MAX_RADIUS + 1}, not {toggle.window}")
    classes = batch.xp.empty(planes.size, np.uint8)
    # The curve is small, and need not be the same array from run to run as a constant must.
    tones = None if toggle.tones is None else batch.upload(toggle.tones)
    settings = tones, toggle.window, *toggle.p, toggle.weak, toggle.strong
    batch.launch_tiles("toggle", planes, pixels, *settings, classes)
    return classes


def niblack(
    batch: Batch, pixels: Array, planes: Planes, window: int, k: tuple[int, int], strong: int
) -> Array:
    """See `Primitives.niblack`."""
    sums = batch.xp.empty((planes.size, 2), np.int32)
    classes = batch.xp.empty(planes.size, np.uint8)
    batch.launch_tiles("niblack_columns", planes, window, pixels, sums)
    batch.launch_tiles("niblack_rows", planes, window, pixels, sums, *k, strong, classes)
    return classes
