"""Runs joined into regions, and the merging of flat ones: ``connect.cu`` and ``merge.cu``."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.backend.cuda.batch import Batch
from gpudetect.planes import Planes
from gpudetect.table import Array

CHUNK = 16


class Runs(NamedTuple):
    """The three arguments by which kernels find a pixel's run: see ``kernels/runs.cuh``."""

    masks: Array
    first: Array
    capacity: int


def connect(batch: Batch, classes: Array, planes: Planes, flat: bool) -> tuple[Runs, Array, Array]:
    """The DARK and BRIGHT runs, or the FLAT ones, with their union-find parents and count."""
    xp, layout = batch.xp, batch.layout(planes)
    masks = xp.empty((planes.size // CHUNK, 4), np.uint16)
    start_counts = xp.empty(len(masks), np.uint8)
    batch.launch_tiles("mark_runs", layout, classes, flat, masks, start_counts)
    scan = batch.scan(start_counts, None, "flat runs" if flat else "runs", planes.size)
    runs = Runs(masks, scan.starts, scan.capacity)
    parent = xp.arange(runs.capacity, dtype=np.int32)
    batch.launch_tiles("join_runs", layout, *runs, parent)
    return runs, parent, scan.count


def merge_flat(batch: Batch, classes: Array, planes: Planes, max_area: int) -> None:
    """See `Primitives.merge_flat`."""
    layout, dense = batch.layout(planes), batch.dense(classes, np.uint8)
    runs, parent, _ = connect(batch, dense, planes, flat=True)
    surveys = batch.xp.zeros((runs.capacity, 2), np.uint32)
    batch.launch_tiles("survey_flat", layout, *runs, parent, dense, max_area, surveys)
    batch.launch_tiles("fill_flat", layout, *runs, parent, surveys, dense)
    if not classes.flags.c_contiguous:
        classes[...] = dense
