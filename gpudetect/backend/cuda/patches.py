"""Grey patches and their histograms of oriented gradients: ``patches.cu`` and ``hog.cu``."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.cuda.device import blocks_for
from gpudetect.planes import Planes
from gpudetect.table import Array

MAX_BINS = 16


def sample(
    batch: Batch,
    pixels: Array,
    planes: Planes,
    plane: Array,
    affine: Array,
    invert: Array,
    shape: tuple[int, int],
    count: Array,
) -> Array:
    """See `Primitives.sample`."""
    out = batch.xp.empty((len(plane), *shape), np.uint8)
    source = batch.layout(planes).table, len(planes.planes), batch.dense(pixels, np.uint8)
    rows = batch.dense(plane, np.int64), batch.dense(affine, np.int64), batch.dense(invert, bool)
    batch.launch("sample_patches", len(plane), *source, *rows, count, *shape, out)
    return out


def hog(
    batch: Batch, patches: Array, cell: int, votes: np.ndarray, bins: int, count: Array
) -> Array:
    """See `Primitives.hog`."""
    if not 1 <= bins <= MAX_BINS:
        raise ValueError(f"a histogram has 1 to {MAX_BINS} bins, not {bins}")
    rows, height, width = patches.shape
    out = batch.xp.empty((rows, (height - 2) // cell, (width - 2) // cell, bins), np.float32)
    source = batch.dense(patches, np.uint8), count, *patches.shape
    table = batch.dense(batch.constant(votes), np.uint32)
    batch.launch("hog", blocks_for(out.size // bins), *source, cell, table, bins, out)
    return out
