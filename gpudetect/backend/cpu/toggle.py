"""The min/max filters and the toggle argmin, a row at a time so that they stay in the cache."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cpu.rows import HEIGHT, OFFSET, PITCH, WIDTH, Y, rows_of
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import BRIGHT, DARK, FLAT, MIDDLE, STRONG, Toggle
from gpudetect.backend.threads import spread


def toggle(pixels: np.ndarray, planes: Planes, toggle: Toggle) -> np.ndarray:
    """See `Primitives.toggle`."""
    classes = np.empty(planes.size, np.uint8)
    rows = rows_of(planes)
    tones = np.empty(0, np.uint8) if toggle.tones is None else toggle.tones
    limits = np.array([*toggle.p, toggle.weak, toggle.strong], np.int16)
    settings = toggle.window // 2, limits, tones
    spread(_toggle_rows, rows.cuts, rows.table, pixels, classes, *settings, rows.widest)
    return classes


@compiled
def _toggle_rows(
    start: int, stop: int, rows: np.ndarray, pixels: np.ndarray, classes: np.ndarray,
    radius: int, limits: np.ndarray, tones: np.ndarray, widest: int,
) -> None:  # fmt: skip
    room = widest + 2 * radius + 64
    tall_low, tall_high = np.empty(room, np.uint8), np.empty(room, np.uint8)
    low, high = np.empty(room, np.uint8), np.empty(room, np.uint8)
    contrast = np.empty(room, np.uint8)
    i16, u8 = np.int16, np.uint8
    numerator, denominator, weak, strong = limits[0], limits[1], limits[2], limits[3]
    for row in range(start, stop):
        offset, pitch, width = rows[row, OFFSET], rows[row, PITCH], rows[row, WIDTH]
        above, below = min(radius, rows[row, Y]), min(radius, rows[row, HEIGHT] - 1 - rows[row, Y])
        line = pixels[offset:]
        # Whole pitches are processed, which spares the vector loops their scalar tails.
        top = pixels[offset - above * pitch :]
        _extremes(top, top, pitch, above + below + 1, tall_low[radius:], tall_high[radius:], pitch)
        for x in range(radius):
            tall_low[x], tall_low[radius + width + x] = 255, 255
            tall_high[x], tall_high[radius + width + x] = 0, 0
        _extremes(tall_low, tall_high, np.int64(1), 2 * radius + 1, low, high, pitch)

        if len(tones):
            for x in range(width):
                contrast[x] = tones[high[x]] - tones[low[x]]
        else:
            for x in range(pitch):
                contrast[x] = high[x] - low[x]
        out = classes[offset:]
        for x in range(pitch):
            up, down = np.subtract(high[x], line[x]), np.subtract(line[x], low[x])
            dark = np.multiply(denominator, down) < np.multiply(numerator, up)
            bright = np.multiply(denominator, up) < np.multiply(numerator, down)
            kind = u8(DARK) if dark else (u8(BRIGHT) if bright else u8(MIDDLE))
            kind = u8(FLAT) if i16(contrast[x]) < weak else kind
            mark = u8(STRONG) if i16(contrast[x]) >= strong else u8(0)
            out[x] = kind | mark | (contrast[x] & u8(0xF8))


@jitable
def _extremes(
    lows: np.ndarray, highs: np.ndarray, step: int | np.int64, taps: int,
    low: np.ndarray, high: np.ndarray, length: int,
) -> None:  # fmt: skip
    """The minimum of ``lows`` and maximum of ``highs`` over ``taps`` items ``step`` apart."""
    for tap in range(0, taps, 3):
        i, j, k = tap * step, min(tap + 1, taps - 1) * step, min(tap + 2, taps - 1) * step
        a, b, c, d, e, f = lows[i:], lows[j:], lows[k:], highs[i:], highs[j:], highs[k:]
        if tap == 0:
            for x in range(length):
                low[x] = min(a[x], min(b[x], c[x]))
            for x in range(length):
                high[x] = max(d[x], max(e[x], f[x]))
        else:
            for x in range(length):
                low[x] = min(min(low[x], a[x]), min(b[x], c[x]))
            for x in range(length):
                high[x] = max(max(high[x], d[x]), max(e[x], f[x]))
