"""Runs joined into regions: drives ``scan.cu``, ``connect.cu`` and ``merge.cu``."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.cuda.device import blocks_for
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import Accountant, Count

CHUNK = 16
ROWS_PER_THREAD = 4
_MOST_SCAN_BLOCKS = 1024


class Runs(NamedTuple):
    """How kernels find a pixel's run and its tree: see ``kernels/runs.cuh`` and ``forest.cuh``."""

    masks: Array
    first: Array
    parent: Array


def scan(batch: Batch, counts: Array) -> tuple[Array, int]:
    """The int32 sum of the uint8 ``counts`` before each, and their total, for which it waits."""
    blocks = min(blocks_for(len(counts) // ROWS_PER_THREAD + 1), _MOST_SCAN_BLOCKS)
    totals, starts = batch.xp.empty(blocks, np.int64), batch.xp.empty(len(counts), np.int32)
    total = batch.pinned((1,), np.int64)
    batch.launch("total_spans", blocks, counts, len(counts), totals)
    batch.launch("scan_spans", blocks, counts, len(counts), totals, starts, batch.address(total))
    batch.wait()
    if total[0] >= 2**31:
        raise MemoryError("too many runs to number in 32 bits")
    return starts, int(total[0])


def counted(batch: Batch, planes: Planes, *scans: tuple[Array, int]) -> Count:
    """The count of the last of some `scan`s: that of runs by chunk, then of regions by run."""

    def by_frame() -> np.ndarray:
        before = planes.info["offset"][planes.first_of_frames()[:-1]] // CHUNK
        for starts, total in scans:
            inside = before < len(starts)
            fetched = batch.download(starts[batch.upload(before[inside])])
            batch.wait()
            before = np.full(len(before), total)
            before[inside] = fetched
        return np.diff(before, append=total)

    return Count(scans[-1][1], by_frame)


def connect(
    batch: Batch, classes: Array, planes: Planes, accountant: Accountant | None, *, flat: bool
) -> tuple[Runs, Array]:
    """The DARK and BRIGHT runs, or the FLAT ones, joined where they touch; and a zero for each."""
    xp = batch.xp
    masks = xp.empty((planes.size // CHUNK, 4), np.uint16)
    start_counts = xp.empty(len(masks), np.uint8)
    batch.launch_tiles("mark_runs", planes, classes, flat, masks, start_counts)
    first, count = scan(batch, start_counts)
    if accountant:
        accountant.runs(counted(batch, planes, (first, count)))
    runs, flags = Runs(masks, first, xp.empty(count, np.int32)), xp.empty(count, np.uint8)
    batch.launch("plant_forest", blocks_for(count), count, runs.parent, flags)
    batch.launch_tiles("join_runs", planes, *runs)
    return runs, flags


def merge_flat(
    batch: Batch,
    classes: Array,
    planes: Planes,
    max_area: int,
    accountant: Accountant | None = None,
) -> None:
    """See `Primitives.merge_flat`."""
    runs, _ = connect(batch, classes, planes, accountant, flat=True)
    surveys = batch.xp.zeros((len(runs.parent), 2), np.uint32)
    batch.launch_tiles("survey_flat", planes, *runs, classes, max_area, surveys)
    batch.launch_tiles("fill_flat", planes, *runs, surveys, classes)
