"""Niblack's thresholding by sliding sums: a pixel costs the same whatever the window."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cpu.rows import HEIGHT, OFFSET, PITCH, WIDTH, Y, rows_of
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import BRIGHT, DARK, FLAT, STRONG
from gpudetect.backend.threads import spread


def niblack(
    pixels: np.ndarray, planes: Planes, window: int, k: tuple[int, int], strong: int
) -> np.ndarray:
    """See `Primitives.niblack`."""
    classes, rows = np.empty(planes.size, np.uint8), rows_of(planes)
    spread(_niblack_rows, rows.cuts, rows.table, pixels, window, *k, strong, rows.widest, classes)
    return classes


@jitable
def _mirrored(at: int, size: int) -> int:
    period = max(2 * size - 2, 1)
    phase = abs(at) % period
    return phase if phase < size else period - phase


@compiled
def _niblack_rows(
    start: int, stop: int, rows: np.ndarray, pixels: np.ndarray, window: int,
    numerator: int, denominator: int, strong: int, widest: int, classes: np.ndarray,
) -> None:  # fmt: skip
    room = widest + window
    columns = np.empty(room, np.uint32)
    tall_sums, tall_squares = np.empty(room, np.int32), np.empty(room, np.int32)
    sums, squares = np.empty(room, np.int64), np.empty(room, np.int64)
    sums[0], squares[0] = 0, 0
    while start < stop:  # once for each plane
        pitch, width, height = rows[start, PITCH], rows[start, WIDTH], rows[start, HEIGHT]
        first, radius = rows[start, Y], window // 2
        end = min(height, first + stop - start)
        top = rows[start, OFFSET] - first * pitch
        column = columns[: width + 2 * radius]
        for x in range(len(column)):
            column[x] = _mirrored(x - radius, width)
            tall_sums[x], tall_squares[x] = 0, 0
        for y in range(first - 2 * radius, end):
            entering = pixels[top + _mirrored(y + radius, height) * pitch :]
            leaving = pixels[top + _mirrored(y - radius - 1, height) * pitch :]
            leaves = np.int32(y > first)
            for x in range(width):
                new, old = np.int32(entering[x]), np.int32(leaves * leaving[x])
                tall_sums[x] += new - old
                tall_squares[x] += new * new - old * old
            if y < first:
                continue
            total, total_squares = 0, 0
            for x in range(len(column)):
                total += tall_sums[column[x]]
                total_squares += tall_squares[column[x]]
                sums[x + 1], squares[x + 1] = total, total_squares
            line, out = pixels[top + y * pitch :], classes[top + y * pitch :]
            area, sums_after, squares_after = window * window, sums[window:], squares[window:]
            per_pixel = 1.0 / area
            for x in range(width):
                total = sums_after[x] - sums[x]
                excess = area * line[x] - total
                variance = float(area * (squares_after[x] - squares[x]) - total * total)
                size = float(abs(excess))
                scaled, contrast = size * denominator, int((size + 0.5) * per_pixel)
                beyond = scaled * scaled > variance * (numerator * numerator)
                kind = beyond * (DARK + (BRIGHT - DARK) * (excess > 0)) + FLAT
                out[x] = kind | STRONG * (contrast >= strong) | (contrast & 0xF8)
        start += end - first
