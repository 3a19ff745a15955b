"""Channels and their pyramids."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from gpudetect.backend.cpu.compiling import compiled
from gpudetect.backend.cpu.rows import PIXELS_PER_THREAD
from gpudetect.backend.cpu.threads import even_cuts, spread
from gpudetect.planes import Frame, Planes
from gpudetect.table import Array


def pyramid(frames: Sequence[Frame], planes: Planes) -> np.ndarray:
    """See `Primitives.pyramid`."""
    pixels = np.empty(planes.size, np.uint8)
    sources = [_on_host(frame.pixels) for frame in frames]
    for index, plane in enumerate(planes.planes):
        channel = planes.channels[plane.channel]
        if plane.level > channel.first_level:
            larger = planes.view(pixels, index - 1)[: 2 * plane.height, : 2 * plane.width]
            size = plane.width, plane.height
            cv2.resize(larger, size, planes.view(pixels, index), interpolation=cv2.INTER_AREA)
            continue
        frame, source = frames[plane.frame], sources[plane.frame]
        weights = channel.weights[::-1] if frame.bgr else channel.weights
        if source.ndim == 2:
            if (sum(weights), channel.offset, plane.level) == (256, 0, 0):
                planes.view(pixels, index)[:] = source
                continue
            source = np.repeat(source[:, :, None], 3, axis=2)
        source = source.reshape(len(source), -1)
        source.flags.writeable = False  # so that one compiled form serves every caller
        cuts = even_cuts(plane.height, 2 * PIXELS_PER_THREAD // source.shape[1])
        loop = _mix_blocks if plane.level else _mix
        target = pixels[plane.offset :]
        spread(loop, cuts, source, *weights, channel.offset, target, plane.pitch, plane.width)
    return pixels


def _on_host(pixels: Array) -> np.ndarray:
    return pixels if isinstance(pixels, np.ndarray) else np.from_dlpack(pixels, device="cpu")


@compiled
def _mix(
    start: int, stop: int, source: np.ndarray, a: int, b: int, c: int, offset: int,
    target: np.ndarray, pitch: int, width: int,
) -> None:  # fmt: skip
    i32 = np.int32
    for y in range(start, stop):
        row, out = source[y], target[y * pitch :]
        for x in range(width):
            total = i32(i32(a) * row[3 * x] + i32(b) * row[3 * x + 1] + i32(c) * row[3 * x + 2])
            out[x] = min(max(i32(i32(total + 128 + 256 * offset) >> 8), i32(0)), i32(255))


@compiled
def _mix_blocks(
    start: int, stop: int, source: np.ndarray, a: int, b: int, c: int, offset: int,
    target: np.ndarray, pitch: int, width: int,
) -> None:  # fmt: skip
    i32 = np.int32
    tall = np.empty(6 * width, np.int16)
    mixed = np.empty(2 * width, np.int32)
    for y in range(start, stop):
        upper, lower, out = source[2 * y], source[2 * y + 1], target[y * pitch :]
        for x in range(6 * width):
            tall[x] = upper[x] + lower[x]
        for x in range(2 * width):
            mixed[x] = i32(a) * tall[3 * x] + i32(b) * tall[3 * x + 1] + i32(c) * tall[3 * x + 2]
        for x in range(width):
            total = i32(mixed[2 * x] + mixed[2 * x + 1] + 512 + 1024 * offset)
            out[x] = min(max(i32(total >> 10), i32(0)), i32(255))
