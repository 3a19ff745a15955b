"""Channels and their pyramids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpudetect.backend.cpu.rows import PIXELS_PER_THREAD
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.planes import Frame, Planes
from gpudetect.backend.threads import even_cuts, spread

_BAND_HALVINGS = 4
_BAND = 1 << _BAND_HALVINGS
"""A frame is read in bands of this many rows, whose first levels are made while in the cache."""


def pyramid(frames: Sequence[Frame], planes: Planes) -> np.ndarray:
    """See `Primitives.pyramid`."""
    pixels = np.empty(planes.size, np.uint8)
    for index, frame in enumerate(map(on_host, frames)):
        height, width = frame.pixels.shape[:2]
        source = np.ascontiguousarray(frame.pixels).reshape(height, -1)
        source.flags.writeable = False  # Else Numba would compile for both kinds of array.
        cuts = even_cuts(-(-height // _BAND), 2 * PIXELS_PER_THREAD // (_BAND * width))
        mixtures = np.array([channel.mixture(frame) for channel in planes.channels], np.int16)
        spread(_bands, cuts, source, source.shape[1] // width, mixtures, planes.info, index, pixels)
    _small_levels(planes.info, pixels)
    return pixels


def subsample(frames: Sequence[Frame], steps: Sequence[int]) -> list[np.ndarray]:
    """See `Primitives.subsample`."""
    pairs = zip(map(on_host, frames), steps, strict=True)
    return [frame.pixels[::step, ::step].copy() for frame, step in pairs]


def on_host(frame: Frame) -> Frame:
    """The frame with its pixels in the host's memory."""
    if isinstance(frame.pixels, np.ndarray):
        return frame
    if frame.ready is not None:
        frame.ready.synchronize()
    return frame._replace(pixels=np.from_dlpack(frame.pixels, device="cpu"), ready=None)


@compiled
def _bands(
    start: int, stop: int, source: np.ndarray, depth: int, mixtures: np.ndarray,
    planes: np.ndarray, frame: int, pixels: np.ndarray,
) -> None:  # fmt: skip
    tall, mixed = np.empty(source.shape[1], np.int16), np.empty(source.shape[1], np.int32)
    for band in range(start, stop):
        for index in range(len(planes)):
            plane = planes[index]
            if plane.frame != frame or plane.scale > _BAND:
                continue
            rows, mixture = _BAND // plane.scale, mixtures[plane.channel]
            for y in range(band * rows, min((band + 1) * rows, plane.height)):
                out = pixels[plane.offset + y * plane.pitch :][: plane.width]
                if index > plane.first:
                    _halve(pixels, planes[index - 1], y, out)
                elif plane.scale == 1:
                    _mix(source[y], depth, mixture, out)
                else:
                    _mix_blocks(source[2 * y], source[2 * y + 1], depth, mixture, tall, mixed, out)


@compiled
def _small_levels(planes: np.ndarray, pixels: np.ndarray) -> None:
    for index in range(len(planes)):
        plane = planes[index]
        for y in range(plane.height if plane.scale > _BAND else 0):
            _halve(
                pixels,
                planes[index - 1],
                y,
                pixels[plane.offset + y * plane.pitch :][: plane.width],
            )


@jitable
def _halve(pixels: np.ndarray, larger: Any, y: int, out: np.ndarray) -> None:
    u16, upper = np.uint16, pixels[larger.offset + 2 * y * larger.pitch :]
    lower = upper[larger.pitch :]
    for x in range(len(out)):
        total = u16(u16(upper[2 * x]) + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2)
        out[x] = total >> u16(2)


@jitable
def _mix(row: np.ndarray, depth: int, mixture: np.ndarray, out: np.ndarray) -> None:
    i32, a, b, c, offset = np.int32, mixture[0], mixture[1], mixture[2], mixture[3]
    if depth == 1:
        for x in range(len(out)):
            out[x] = _to_byte(i32(i32(i32(a + b + c) * row[x] + 128 + 256 * offset) >> 8))
        return
    for x in range(len(out)):
        total = i32(a * row[3 * x] + b * row[3 * x + 1] + c * row[3 * x + 2])
        out[x] = _to_byte(i32(i32(total + 128 + 256 * offset) >> 8))


@jitable
def _mix_blocks(
    upper: np.ndarray, lower: np.ndarray, depth: int, mixture: np.ndarray,
    tall: np.ndarray, mixed: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    i32, a, b, c, offset = np.int32, mixture[0], mixture[1], mixture[2], mixture[3]
    for x in range(len(tall)):
        tall[x] = upper[x] + lower[x]
    if depth == 1:
        for x in range(2 * len(out)):
            mixed[x] = (a + b + c) * tall[x]
    else:
        for x in range(2 * len(out)):
            mixed[x] = a * tall[3 * x] + b * tall[3 * x + 1] + c * tall[3 * x + 2]
    for x in range(len(out)):
        out[x] = _to_byte(i32(i32(mixed[2 * x] + mixed[2 * x + 1] + 512 + 1024 * offset) >> 10))


@jitable
def _to_byte(value: np.int32) -> np.int32:
    return min(max(value, np.int32(0)), np.int32(255))
