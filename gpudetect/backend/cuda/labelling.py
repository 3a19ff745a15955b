"""Labelled regions: ``hysteresis.cu``, ``measure.cu``, ``labels.cu`` and ``outlines.cu``."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.cuda.device import blocks_for
from gpudetect.backend.cuda.runs import connect
from gpudetect.backend.protocol import REGION_COLUMNS
from gpudetect.planes import Planes
from gpudetect.table import Array, Table


class MaskSegmentation:
    """See `Segmentation`. Regions stay as bit masks of runs: no label image is made."""

    def __init__(self, batch: Batch, classes: Array, planes: Planes) -> None:
        xp, layout, classes = batch.xp, batch.layout(planes), batch.dense(classes, np.uint8)
        runs, parent, run_count = connect(batch, classes, planes, flat=False)
        kept = xp.zeros(runs.capacity, np.uint8)
        batch.launch_tiles("keep_strong", layout, *runs, parent, kept)
        numbers, count, capacity = batch.scan(kept, run_count, "regions", runs.capacity)
        owner = xp.empty(runs.capacity, np.int32)
        columns = xp.zeros((len(REGION_COLUMNS), capacity), np.int64)
        table = columns, capacity
        batch.launch_tiles("number_regions", layout, *runs, parent, kept, numbers, owner, *table)
        batch.launch_tiles("measure_regions", layout, *runs, owner, classes, *table)

        self.regions = Table({name: columns[i] for i, name in enumerate(REGION_COLUMNS)}, count)
        self._batch, self._layout, self._size = batch, layout, planes.size
        self._labels = *runs, owner
        self._shapes = layout.table, *self._labels, *table

    def labels(self) -> Array:
        """See `Segmentation.labels`."""
        image = self._batch.xp.empty(self._size, np.int32)
        self._batch.launch_tiles("paint_labels", self._layout, *self._labels, image)
        return image

    def painted(self, values: Array) -> Array:
        """See `Segmentation.painted`."""
        xp = self._batch.xp
        return xp.concatenate([xp.zeros(1, values.dtype), values])[self.labels()]

    def sample(self, region: Array, affine: Array, points: np.ndarray, count: Array) -> Array:
        """See `Segmentation.sample`."""
        batch = self._batch
        out = batch.xp.empty((len(region), len(points)), np.uint8)
        rows = batch.dense(region, np.int64), batch.dense(affine, np.int64), count
        grid = batch.dense(batch.constant(points), np.int64), len(points)
        batch.launch("sample_regions", len(region), *self._shapes, *rows, *grid, out)
        return out

    def outlines(self, region: Array, points: int, count: Array) -> tuple[Array, Array]:
        """See `Segmentation.outlines`."""
        batch, size = self._batch, len(region)
        out = batch.xp.zeros((size, points, 2), np.float32), batch.xp.zeros(size, np.int64)
        rows = batch.dense(region, np.int64), count, size
        batch.launch("trace_outlines", blocks_for(size), *self._shapes, *rows, points, *out)
        return out
