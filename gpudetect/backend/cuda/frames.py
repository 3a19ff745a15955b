"""Frames on their way to the device: from the host, another stream or another device."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.planes import Frame
from gpudetect.backend.threads import share

_ALIGNMENT = 16


def on_device(batch: Batch, frames: Sequence[Frame]) -> list[Array]:
    """Each frame's bytes on the batch's device. Its stream waits for them, but not the host."""
    placed = [_placed(batch, frame) for frame in frames]
    pageable = [frame.pixels for frame, own in zip(frames, placed, strict=True) if own is None]
    staged = iter(_staged(batch, pageable) if pageable else ())
    return [next(staged) if own is None else own for own in placed]


def subsample(batch: Batch, frames: Sequence[Frame], steps: Sequence[int]) -> list[np.ndarray]:
    """See `Primitives.subsample`. The samples of frames on a device come back in one copy."""
    grids = [
        (f.pixels if isinstance(f.pixels, np.ndarray) else _placed(batch, f))[::step, ::step]  # type: ignore[index]
        for f, step in zip(frames, steps, strict=True)
    ]
    remote = [number for number, grid in enumerate(grids) if not isinstance(grid, np.ndarray)]
    if remote:
        ends = list(accumulate((grids[number].size for number in remote), initial=0))
        gathered = batch.xp.empty(ends[-1], np.uint8)
        parts = list(zip(remote, map(slice, ends, ends[1:]), strict=True))
        for number, part in parts:
            gathered[part].reshape(grids[number].shape)[...] = grids[number]
        fetched = batch.download(gathered)
        for number, part in parts:
            grids[number] = fetched[part].reshape(grids[number].shape)
    return [grid if number in remote else grid.copy() for number, grid in enumerate(grids)]


def _placed(batch: Batch, frame: Frame) -> Array | None:
    """The pixels on the device, unless they must first be staged in pinned memory."""
    pixels, runtime = frame.pixels, batch.xp.cuda.runtime
    if isinstance(pixels, np.ndarray):
        is_pinned = runtime.pointerGetAttributes(pixels.ctypes.data).type == runtime.memoryTypeHost
        return batch.copy_from_pinned(pixels) if is_pinned and pixels.flags.c_contiguous else None
    if frame.ready is not None:
        batch.stream.wait_event(frame.ready)
    if pixels.device.id == batch.device.id:
        return pixels
    copy = batch.xp.empty(pixels.shape, pixels.dtype)
    copy.data.copy_from_device_async(pixels.data, pixels.nbytes)
    return copy


def _staged(batch: Batch, arrays: list[np.ndarray]) -> list[Array]:
    """Pageable arrays gathered in one pinned buffer, on every idle core, and sent as one."""
    *starts, size = accumulate((-(-a.size // _ALIGNMENT) * _ALIGNMENT for a in arrays), initial=0)
    parts = [slice(start, start + a.size) for start, a in zip(starts, arrays, strict=True)]
    buffer = batch.pinned((size,), np.uint8)
    share(
        lambda i: np.copyto(buffer[parts[i]].reshape(arrays[i].shape), arrays[i]), range(len(parts))
    )
    sent = batch.copy_from_pinned(buffer)
    return [sent[part] for part in parts]
