"""Grey patches and their histograms of oriented gradients."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cpu.rows import HEIGHT, OFFSET, PITCH, WIDTH
from gpudetect.backend.cpu.threads import compiled, even_cuts, spread
from gpudetect.backend.protocol import FIXED_BITS
from gpudetect.planes import Planes

_SAMPLES_PER_THREAD = 40_000


def sample(
    pixels: np.ndarray,
    planes: Planes,
    plane: np.ndarray,
    affine: np.ndarray,
    invert: np.ndarray,
    shape: tuple[int, int],
    count: np.ndarray,
) -> np.ndarray:
    """See `Primitives.sample`."""
    out = np.zeros((len(plane), *shape), np.uint8)
    cuts = even_cuts(int(count[0]), _SAMPLES_PER_THREAD // (shape[0] * shape[1]))
    layout = planes.as_array()[plane[: int(count[0])]]
    spread(_sample, cuts, pixels, layout, affine.copy(), invert.copy(), out)
    return out


def hog(
    patches: np.ndarray, cell: int, votes: np.ndarray, bins: int, count: np.ndarray
) -> np.ndarray:
    """See `Primitives.hog`."""
    rows, height, width = patches.shape
    out = np.zeros((rows, (height - 2) // cell, (width - 2) // cell, bins), np.float32)
    cuts = even_cuts(int(count[0]), _SAMPLES_PER_THREAD // (height * width))
    spread(_hog, cuts, np.ascontiguousarray(patches), cell, votes.reshape(-1), out)
    return out


@compiled
def _sample(
    start: int, stop: int, pixels: np.ndarray, layout: np.ndarray, affine: np.ndarray,
    invert: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    u64 = np.uint64
    for row in range(start, stop):
        offset, pitch = layout[row, OFFSET], layout[row, PITCH]
        right = (layout[row, WIDTH] - 1) << FIXED_BITS
        bottom = (layout[row, HEIGHT] - 1) << FIXED_BITS
        x0, xu, xv, y0, yu, yv = affine[row]
        flip = 255 if invert[row] else 0
        for v in range(out.shape[1]):
            for u in range(out.shape[2]):
                x = min(max(x0 + xv * v + xu * u, 0), right)
                y = min(max(y0 + yv * v + yu * u, 0), bottom)
                fx, fy = (x >> 8) & 255, (y >> 8) & 255
                at = offset + (y >> FIXED_BITS) * pitch + (x >> FIXED_BITS)
                across, under = x < right, at + pitch * (y < bottom)
                a, b = np.int64(pixels[u64(at)]), np.int64(pixels[u64(at + across)])
                c, d = np.int64(pixels[u64(under)]), np.int64(pixels[u64(under + across)])
                upper, lower = (a << 8) + (b - a) * fx, (c << 8) + (d - c) * fx
                out[row, v, u] = (((upper << 8) + (lower - upper) * fy + 32768) >> 16) ^ flip


@compiled
def _hog(
    start: int, stop: int, patches: np.ndarray, cell: int, votes: np.ndarray, out: np.ndarray
) -> None:
    u32 = np.uint32
    _, down, across, bins = out.shape
    # A cell has one bin to spare, which takes the votes that wrap round to bin 0.
    sums = np.empty(across * 17, np.int64)
    home = np.empty(across * cell, np.uint32)
    for x in range(len(home)):
        home[x] = x // cell * 17
    for row in range(start, stop):
        for band in range(down):
            sums[:] = 0
            for y in range(band * cell, (band + 1) * cell):
                for x in range(len(home)):
                    gx = np.int64(patches[row, y + 1, x + 2]) - np.int64(patches[row, y + 1, x])
                    gy = np.int64(patches[row, y + 2, x + 1]) - np.int64(patches[row, y, x + 1])
                    vote = votes[u32((gy + 255) * 511 + gx + 255)]
                    at = u32(home[x] + (vote & 15))
                    sums[at] += (vote >> 4) & 0x3FFF
                    sums[u32(at + 1)] += vote >> 18
            for column in range(across):
                sums[column * 17] += sums[column * 17 + bins]
                for direction in range(bins):
                    out[row, band, column, direction] = sums[column * 17 + direction]
