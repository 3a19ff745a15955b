"""Grey patches and their histograms of oriented gradients."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cpu.compiling import compiled
from gpudetect.backend.cpu.rows import HEIGHT, OFFSET, PITCH, WIDTH
from gpudetect.backend.cpu.threads import even_cuts, spread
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
    # Fetching is scalar work. It leaves the four pixels in one word, so that blending vectorises.
    u32, u64, (_, rows, columns) = np.uint32, np.uint64, out.shape
    corners, weights = np.empty(rows * columns, np.uint32), np.empty(rows * columns, np.uint16)
    lefts, shares = np.empty(columns, np.uint32), np.empty(columns, np.uint16)
    flat = out.reshape(len(out), rows * columns)
    for row in range(start, stop):
        offset, pitch = layout[row, OFFSET], layout[row, PITCH]
        right = (layout[row, WIDTH] - 1) << FIXED_BITS
        bottom = (layout[row, HEIGHT] - 1) << FIXED_BITS
        x0, xu, xv, y0, yu, yv = affine[row]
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
def _four(pixels: np.ndarray, at: np.uint64, across: np.uint64, down: np.uint64) -> np.uint32:
    """A pixel, the one after it, and the two under those, from the lowest byte up."""
    u32 = np.uint32
    upper = u32(pixels[at]) | u32(pixels[at + across]) << 8
    lower = u32(pixels[at + down]) | u32(pixels[at + down + across]) << 8
    return u32(upper | lower << 16)


@compiled
def _hog(
    start: int, stop: int, patches: np.ndarray, cell: int, votes: np.ndarray, out: np.ndarray
) -> None:
    u32, u64 = np.uint32, np.uint64
    (_, down, across, bins), (_, height, width) = out.shape, patches.shape
    flat = patches.reshape(len(patches), height * width)
    # Pixels are taken in one sweep, the border's too, whose votes go to a spare cell. A word
    # holds the votes for a bin in its lower half, and those for the next bin in its upper half.
    size = max((height - 2) * width - 2, 0)
    sums = np.empty((down * across + 1) * bins, np.uint64)
    home, keys = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for index in range(size):
        y, x = index // width // cell, index % width // cell
        home[index] = (y * across + x if y < down and x < across else down * across) * bins
    for row in range(start, stop):
        patch = flat[row]
        above, left, right, below = (
            patch[1:],
            patch[width:],
            patch[width + 2 :],
            patch[2 * width + 1 :],
        )
        for index in range(size):
            gx = np.int32(np.int32(right[index]) - np.int32(left[index]))
            gy = np.int32(np.int32(below[index]) - np.int32(above[index]))
            keys[index] = gy * 511 + gx + 255 * 512
        sums[:] = 0
        for index in range(size):
            vote = u64(votes[keys[index]])
            at = u32(home[index] + (vote & u64(15)))
            sums[at] += ((vote >> u64(4)) & u64(0x3FFF)) | (vote >> u64(18)) << u64(32)
        histograms = out[row].reshape(down * across * bins)
        for first in range(0, len(histograms), bins):
            passed = sums[u32(first + bins - 1)] >> u64(32)
            for slot in range(u32(first), u32(first + bins)):
                histograms[slot] = np.int64((sums[slot] & u64(0xFFFFFFFF)) + passed)
                passed = sums[slot] >> u64(32)
