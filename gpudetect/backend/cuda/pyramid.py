"""Channels and their pyramids: drives ``kernels/pyramid.cu``."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.cuda.batch import Batch, tiles_of
from gpudetect.backend.cuda.frames import on_device
from gpudetect.backend.planes import Frame, Planes

TILE_HALVINGS = 5


def pyramid(batch: Batch, frames: Sequence[Frame], planes: Planes) -> Array:
    """See `Primitives.pyramid`. One launch makes six levels, and each further one five more."""
    sources, tiles, info = on_device(batch, frames), tiles_of(planes).tolist(), planes.info
    rounds: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    largest = info[info["first"] == np.arange(len(info))]
    for number, channel, first, last in largest[["frame", "channel", "first", "last"]].tolist():
        frame = frames[number]
        depth = 3 if frame.pixels.ndim == 3 else 1
        mixture = frame.pixels.shape[1], depth, *planes.channels[channel].mixture(frame)
        for turn, plane in enumerate(range(first, max(last, first + 1), TILE_HALVINGS)):
            rounds[turn].append(
                (tiles[plane], plane, 0 if turn else sources[number].data.ptr, *mixture)
            )

    tables, blocks = [np.array(rows, np.int64) for rows in rounds.values()], []
    for table in tables:
        blocks.append(table[:, 0].sum())
        table[:, 0] = table[:, 0].cumsum() - table[:, 0]
    sent, pixels = batch.upload(np.concatenate(tables)), batch.xp.empty(planes.size, np.uint8)
    for table, count in zip(tables, blocks, strict=True):
        batch.launch("build_pyramid", count, sent, len(table), batch.layout(planes).table, pixels)
        sent = sent[len(table) :]
    return pixels
