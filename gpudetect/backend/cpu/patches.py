"""Grey patches and their histograms of oriented gradients."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from gpudetect.backend.cpu.loops import compiled
from gpudetect.backend.cpu.rows import HEIGHT, OFFSET, PITCH, WIDTH
from gpudetect.backend.cpu.threads import Scratch, even_cuts, spread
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
    flat = out.reshape(len(out), shape[0] * shape[1])
    scratch = [
        Scratch(n, kind) for n in (flat.shape[1], shape[1]) for kind in (np.uint32, np.uint16)
    ]
    spread(_sample, cuts, pixels, layout, affine.copy(), invert.copy(), *shape, flat, *scratch)
    return out


def hog(
    patches: np.ndarray, cell: int, votes: np.ndarray, bins: int, count: np.ndarray
) -> np.ndarray:
    """See `Primitives.hog`."""
    rows, height, width = patches.shape
    out = np.zeros((rows, (height - 2) // cell, (width - 2) // cell, bins), np.float32)
    cuts = even_cuts(int(count[0]), _SAMPLES_PER_THREAD // (height * width))
    flat = np.ascontiguousarray(patches).reshape(rows, height * width)
    home, slots = _homes(height, width, cell) * np.uint32(bins), math.prod(out.shape[1:])
    scratch = Scratch(len(home), np.uint32), Scratch(slots + bins, np.uint64)
    histograms = out.reshape(rows, slots)
    spread(_hog, cuts, flat, width, home, votes.reshape(-1), bins, histograms, *scratch)
    return out


@cache
def _homes(height: int, width: int, cell: int) -> np.ndarray:
    """Each pixel's cell, from the first inner pixel to the last. The border has a spare cell."""
    down, across = (height - 2) // cell, (width - 2) // cell
    y, x = np.divmod(np.arange(max((height - 2) * width - 2, 0)), width)
    y, x = y // cell, x // cell
    return np.where((y < down) & (x < across), y * across + x, down * across).astype(np.uint32)


@compiled
def _sample(
    start: int, stop: int, pixels: np.ndarray, layout: np.ndarray, affine: np.ndarray,
    invert: np.ndarray, rows: int, columns: int, flat: np.ndarray,
    corners: np.ndarray, weights: np.ndarray, lefts: np.ndarray, shares: np.ndarray,
) -> None:  # fmt: skip
    # Fetching is scalar work. It leaves the four pixels in one word, so that blending vectorises.
    u32, u64 = np.uint32, np.uint64
    for row in range(start, stop):
        offset, pitch = layout[row, OFFSET], layout[row, PITCH]
        right = (layout[row, WIDTH] - 1) << FIXED_BITS
        bottom = (layout[row, HEIGHT] - 1) << FIXED_BITS
        x0, xu, xv, y0, yu, yv = six(affine[row])
        # Past an edge the weight is 0, so any pixel will do there, unless the buffer ends.
        last = offset + pitch * layout[row, HEIGHT] + pitch + 1 >= len(pixels)
        upright = xv == 0 and yu == 0 and not last
        if upright:
            for u in range(columns):
                x = min(max(x0 + xu * u, 0), right)
                lefts[u], shares[u] = x >> FIXED_BITS, (x >> 8) & 255
        at = u64(0)
        for v in range(rows):
            if upright:
                y = min(max(y0 + yv * v, 0), bottom)
                line, share = u64(offset + (y >> FIXED_BITS) * pitch), y & 0xFF00
                for u in range(columns):
                    corners[at] = _four(pixels, line + lefts[u], u64(1), u64(pitch))
                    weights[at] = share | shares[u]
                    at += u64(1)
                continue
            x, y = x0 + xv * v, y0 + yv * v
            end_x, end_y = x + xu * columns, y + yu * columns
            if min(x, y, end_x, end_y) >= 0 and max(x, end_x) < right and max(y, end_y) < bottom:
                for _ in range(columns):
                    first = u64(offset + (y >> FIXED_BITS) * pitch + (x >> FIXED_BITS))
                    corners[at] = _four(pixels, first, u64(1), u64(pitch))
                    weights[at] = (y & 0xFF00) | ((x >> 8) & 255)
                    x, y, at = x + xu, y + yu, at + u64(1)
                continue
            for _ in range(columns):
                cx, cy = min(max(x, 0), right), min(max(y, 0), bottom)
                first = u64(offset + (cy >> FIXED_BITS) * pitch + (cx >> FIXED_BITS))
                corners[at] = _four(pixels, first, u64(cx < right), u64(pitch * (cy < bottom)))
                weights[at] = (cy & 0xFF00) | ((cx >> 8) & 255)
                x, y, at = x + xu, y + yu, at + u64(1)

        patch, flip = flat[row], u32(255 if invert[row] else 0)
        for index in range(rows * columns):
            four, fx, fy = corners[index], u32(weights[index] & 255), u32(weights[index] >> 8)
            both = u32(u32(four & 0xFF00FF) * u32(256 - fx) + u32((four >> 8) & 0xFF00FF) * fx)
            total = u32(u32(both & 0xFFFF) * u32(256 - fy) + u32(both >> 16) * fy + 32768)
            patch[index] = (total >> 16) ^ flip


@compiled
def six(row: np.ndarray) -> tuple[int, int, int, int, int, int]:
    """The items of an affine map. Plain unpacking could raise."""
    return row[0], row[1], row[2], row[3], row[4], row[5]


@compiled
def _four(pixels: np.ndarray, at: np.uint64, across: np.uint64, down: np.uint64) -> np.uint32:
    """A pixel, the one after it, and the two under those, from the lowest byte up."""
    u32 = np.uint32
    upper = u32(pixels[at]) | u32(pixels[at + across]) << 8
    lower = u32(pixels[at + down]) | u32(pixels[at + down + across]) << 8
    return u32(upper | lower << 16)


@compiled
def _hog(
    start: int, stop: int, patches: np.ndarray, width: int, home: np.ndarray, votes: np.ndarray,
    bins: int, out: np.ndarray, keys: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    # A word of `sums` has the votes for a bin in its lower half, and for the next in its upper.
    u32, u64 = np.uint32, np.uint64
    for row in range(start, stop):
        patch, histograms = patches[row], out[row]
        above, below = patch[1:], patch[2 * width + 1 :]
        left, right = patch[width:], patch[width + 2 :]
        for index in range(len(home)):
            gx = np.int32(np.int32(right[index]) - np.int32(left[index]))
            gy = np.int32(np.int32(below[index]) - np.int32(above[index]))
            keys[index] = gy * 511 + gx + 255 * 512
        for slot in range(len(sums)):
            sums[slot] = 0
        for index in range(len(home)):
            vote = u64(votes[keys[index]])
            at = u32(home[index] + (vote & u64(15)))
            sums[at] += ((vote >> u64(4)) & u64(0x3FFF)) | (vote >> u64(18)) << u64(32)
        for cell in range(len(histograms) // bins):
            first = cell * bins
            passed = sums[u32(first + bins - 1)] >> u64(32)
            for slot in range(u32(first), u32(first + bins)):
                histograms[slot] = np.int64((sums[slot] & u64(0xFFFFFFFF)) + passed)
                passed = sums[slot] >> u64(32)
