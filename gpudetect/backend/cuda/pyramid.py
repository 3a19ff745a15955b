"""Channels and their pyramids: drives ``kernels/pyramid.cu``."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpudetect.backend.cuda.batch import Batch, tiles_of
from gpudetect.backend.cuda.inbound import Inbound, hand_over
from gpudetect.planes import Frame, Planes
from gpudetect.table import Array

TILE_HALVINGS = 5


def pyramid(batch: Batch, frames: Sequence[Frame], planes: Planes) -> Array:
    """See `Primitives.pyramid`. One launch makes six levels, and each further one five more."""
    sources = _on_device(batch, frames)
    rounds: dict[int, list[tuple[int, ...]]] = {}
    for index, plane in enumerate(planes.planes):
        channel = planes.channels[plane.channel]
        turn, rest = divmod(plane.level - channel.first_level, TILE_HALVINGS)
        if rest or (turn and index == plane.last):
            continue
        source = sources[plane.frame]
        address = 0 if turn else source.data.ptr
        depth = 3 if source.ndim == 3 else 1
        weights = channel.weights[::-1] if frames[plane.frame].bgr else channel.weights
        row = tiles_of(plane), index, address, source.shape[1], depth, *weights, channel.offset
        rounds.setdefault(turn, []).append(row)

    pixels = batch.xp.empty(planes.size, np.uint8)
    layout = batch.layout(planes)
    for turn in sorted(rounds):
        table = np.array(rounds[turn], np.int64)
        ends = np.cumsum(table[:, 0])
        table[:, 0] = ends - table[:, 0]
        arguments = batch.upload(table), len(table), layout.table, pixels
        batch.launch("build_pyramid", int(ends[-1]), *arguments)
    return pixels


def _on_device(batch: Batch, frames: Sequence[Frame]) -> list[Array]:
    if not all(batch.device.holds(frame.pixels) for frame in frames):
        inbound = Inbound(batch.device, [hand_over(batch.device, frame) for frame in frames])
        batch.held.append(inbound)
        frames = inbound.receive()
    return [batch.dense(frame.pixels, np.uint8) for frame in frames]
