"""Labelled regions: drives ``hysteresis.cu``, ``measure.cu``, ``shape.cu`` and ``masks.cu``."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from gpudetect.backend.arrays import Array, Features, Rows
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.cuda.device import blocks_for
from gpudetect.backend.cuda.patches import grid_arguments
from gpudetect.backend.cuda.runs import connect, counted, scan
from gpudetect.backend.hog import Grid
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import MASK_TILE, REGION, SHAPE_FEATURES, Accountant


class MaskSegmentation:
    """See `Segmentation`. Regions stay as bit masks of runs: no label image is made."""

    def __init__(
        self, batch: Batch, classes: Array, planes: Planes, accountant: Accountant | None
    ) -> None:
        xp, (runs, kept) = batch.xp, connect(batch, classes, planes, accountant, flat=False)
        batch.launch_tiles("keep_strong", planes, *runs, kept)
        numbers, count = scan(batch, kept)
        if accountant:
            accountant.regions(counted(batch, planes, (runs.first, len(kept)), (numbers, count)))
        owner = xp.empty(len(kept), np.int32)
        table = xp.empty((count, REGION.itemsize // 8), np.int64)
        batch.launch_tiles("number_regions", planes, *runs, kept, numbers, owner, table)
        self._labels = runs.masks, runs.first, owner
        batch.launch_tiles("measure_regions", planes, *self._labels, classes, table)
        self.regions = batch.download(table).reshape(-1).view(REGION)
        self._batch, self._planes, self._table = batch, planes, table
        self._masks = batch.layout(planes).table, *self._labels, table

    def shapes(self, regions: Rows) -> Features:
        """See `Segmentation.shapes`."""
        return Features(self._all_shapes, regions)

    @cached_property
    def _all_shapes(self) -> Array:
        batch, count = self._batch, len(self._table)
        out = batch.xp.empty((count, SHAPE_FEATURES), np.float32)
        layout = batch.layout(self._planes)
        batch.launch("describe_shapes", blocks_for(count), layout.table, self._table, count, out)
        return out

    def painted(self, values: np.ndarray) -> Array:
        """See `Segmentation.painted`."""
        batch = self._batch
        labels = batch.xp.empty(self._planes.size, np.int32)
        batch.launch_tiles("paint_labels", self._planes, *self._labels, labels)
        return batch.upload(np.concatenate([np.zeros(1, values.dtype), values]))[labels]

    def sample(self, patches: np.ndarray, points: np.ndarray) -> Array:
        """See `Segmentation.sample`."""
        batch = self._batch
        out = batch.xp.empty((len(patches), len(points)), np.uint8)
        where = batch.argument(patches), batch.constant(points), len(points)
        batch.launch("sample_masks", len(patches), *self._masks, *where, out)
        return out

    def hog(self, patches: np.ndarray, grid: Grid) -> Array:
        """See `Segmentation.hog`."""
        batch = self._batch
        out = batch.xp.empty((len(patches), grid.size), np.float32)
        where = batch.argument(patches), *grid_arguments(batch, grid)
        batch.launch("mask_hog", len(patches), *self._masks, *where, out)
        return out

    def tiles(self, corners: np.ndarray) -> np.ndarray:
        """See `Segmentation.tiles`."""
        batch = self._batch
        out, where = batch.pinned((len(corners), MASK_TILE), np.uint16), batch.argument(corners)
        batch.launch(
            "mask_tiles", blocks_for(out.size), *self._masks, where, len(out), batch.address(out)
        )
        return out
