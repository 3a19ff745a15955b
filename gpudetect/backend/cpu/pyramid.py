"""Channels and their pyramids."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpudetect.backend.cpu.loops import compiled
from gpudetect.backend.cpu.rows import PIXELS_PER_THREAD
from gpudetect.backend.cpu.threads import Scratch, even_cuts, spread
from gpudetect.planes import Frame, Planes
from gpudetect.table import Array

_HALVED_PER_THREAD = 1_000_000


def pyramid(frames: Sequence[Frame], planes: Planes) -> np.ndarray:
    """See `Primitives.pyramid`."""
    pixels = np.empty(planes.size, np.uint8)
    sources = [_on_host(frame.pixels) for frame in frames]
    for index, plane in enumerate(planes.planes):
        channel = planes.channels[plane.channel]
        target = pixels[plane.offset :], plane.pitch, plane.width
        if plane.level > channel.first_level:
            larger = planes.planes[index - 1]
            cuts = even_cuts(plane.height, _HALVED_PER_THREAD // plane.width)
            spread(_halve, cuts, pixels[larger.offset :], larger.pitch, *target)
            continue
        frame, source = frames[plane.frame], sources[plane.frame]
        weights = channel.weights[::-1] if frame.bgr else channel.weights
        if source.ndim == 2:
            if (sum(weights), channel.offset, plane.level) == (256, 0, 0):
                planes.view(pixels, index)[:] = source
                continue
            source = np.repeat(source[:, :, None], 3, axis=2)
        mixture = np.array([*weights, channel.offset], np.int16)
        source = np.ascontiguousarray(source).reshape(len(source), -1)
        cuts = even_cuts(plane.height, 2 * PIXELS_PER_THREAD // source.shape[1])
        if plane.level:
            scratch = Scratch(6 * plane.width, np.int16), Scratch(2 * plane.width, np.int32)
            spread(_mix_blocks, cuts, source, mixture, *target, *scratch)
        else:
            spread(_mix, cuts, source, mixture, *target)
    return pixels


def _on_host(pixels: Array) -> np.ndarray:
    return pixels if isinstance(pixels, np.ndarray) else np.from_dlpack(pixels, device="cpu")


@compiled
def _halve(
    start: int, stop: int, source: np.ndarray, step: int, target: np.ndarray, pitch: int, width: int
) -> None:
    u16 = np.uint16
    for y in range(start, stop):
        upper, lower, out = (
            source[2 * y * step :],
            source[(2 * y + 1) * step :],
            target[y * pitch :],
        )
        for x in range(width):
            total = u16(u16(upper[2 * x]) + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2)
            out[x] = total >> u16(2)


@compiled
def _mix(
    start: int, stop: int, source: np.ndarray, mixture: np.ndarray,
    target: np.ndarray, pitch: int, width: int,
) -> None:  # fmt: skip
    i32, a, b, c, offset = np.int32, mixture[0], mixture[1], mixture[2], mixture[3]
    for y in range(start, stop):
        row, out = source[y], target[y * pitch :]
        for x in range(width):
            total = i32(a * row[3 * x] + b * row[3 * x + 1] + c * row[3 * x + 2])
            out[x] = min(max(i32(i32(total + 128 + 256 * offset) >> 8), i32(0)), i32(255))


@compiled
def _mix_blocks(
    start: int, stop: int, source: np.ndarray, mixture: np.ndarray,
    target: np.ndarray, pitch: int, width: int, tall: np.ndarray, mixed: np.ndarray,
) -> None:  # fmt: skip
    i32, a, b, c, offset = np.int32, mixture[0], mixture[1], mixture[2], mixture[3]
    for y in range(start, stop):
        upper, lower, out = source[2 * y], source[2 * y + 1], target[y * pitch :]
        for x in range(6 * width):
            tall[x] = upper[x] + lower[x]
        for x in range(2 * width):
            mixed[x] = a * tall[3 * x] + b * tall[3 * x + 1] + c * tall[3 * x + 2]
        for x in range(width):
            total = i32(mixed[2 * x] + mixed[2 * x + 1] + 512 + 1024 * offset)
            out[x] = min(max(i32(total >> 10), i32(0)), i32(255))
