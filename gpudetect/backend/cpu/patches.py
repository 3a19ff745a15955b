"""Grey patches and their histograms of oriented gradients."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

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
    rows, size = int(count[0]), shape[0] * shape[1]
    out = np.empty((len(plane), size), np.uint8)
    out[rows:] = 0
    layout, affine = planes.as_array(), affine[:rows]
    # 32 bits, where they are enough, halve the work of placing the samples.
    sides = (layout[:, [WIDTH, HEIGHT]] - 1) << FIXED_BITS
    reach = np.abs(affine).reshape(-1, 3) @ (1, shape[1], shape[0])
    kind = np.int32 if max(sides.max(), reach.max(initial=0)) < 2**31 else np.int64
    maps = affine.astype(kind, "C"), sides.astype(kind, "C"), _places(shape, kind)
    scratch = Scratch(size, kind), Scratch((4, size), np.uint16)
    cuts = even_cuts(rows, _SAMPLES_PER_THREAD // size)
    spread(_sample, cuts, pixels, layout, plane.copy(), invert.copy(), *maps, out, *scratch)
    return out.reshape(len(plane), *shape)


def hog(
    patches: np.ndarray, cell: int, votes: np.ndarray, bins: int, count: np.ndarray
) -> np.ndarray:
    """See `Primitives.hog`."""
    rows, height, width = patches.shape
    out = np.empty((rows, (height - 2) // cell, (width - 2) // cell, bins), np.float32)
    out[int(count[0]) :] = 0
    cuts = even_cuts(int(count[0]), _SAMPLES_PER_THREAD // (height * width))
    flat = np.ascontiguousarray(patches).reshape(rows, height * width)
    home, slots = _homes(height, width, cell, bins), math.prod(out.shape[1:])
    scratch = Scratch(len(home), np.uint32), Scratch(slots + bins, np.uint64)
    histograms = out.reshape(rows, slots)
    spread(_hog, cuts, flat, width, home, votes.reshape(-1), bins, histograms, *scratch)
    return out


@cache
def _homes(height: int, width: int, cell: int, bins: int) -> np.ndarray:
    """Each pixel's first bin, from the first inner pixel on. The border has a spare cell."""
    down, across = (height - 2) // cell, (width - 2) // cell
    y, x = np.divmod(np.arange(max((height - 2) * width - 2, 0)), width)
    y, x = y // cell, x // cell
    cells = np.where((y < down) & (x < across), y * across + x, down * across)
    return (cells * bins).astype(np.uint32)


@cache
def _places(shape: tuple[int, int], kind: type) -> np.ndarray:
    """(2, samples): each sample's row and column."""
    return np.indices(shape, kind).reshape(2, -1)


@compiled
def _sample(
    start: int, stop: int, pixels: np.ndarray, planes: np.ndarray, plane: np.ndarray,
    invert: np.ndarray, affine: np.ndarray, sides: np.ndarray, places: np.ndarray,
    out: np.ndarray, offsets: np.ndarray, words: np.ndarray,
) -> None:  # fmt: skip
    # Only fetching is scalar work. Placing before it and blending after it are vector loops.
    u16, u32, u64, size = np.uint16, np.uint32, np.uint64, out.shape[1]
    across, down, uppers, lowers = words[0], words[1], words[2], words[3]
    for row in range(start, stop):
        layout, patch = planes[plane[row]], out[row]
        _place(affine[row], sides[plane[row]], layout[PITCH], places, offsets, across, down)

        upper = pixels[layout[OFFSET] :]
        lower = upper[layout[PITCH] * (layout[HEIGHT] > 1) :]
        for at in range(size):
            first = u64(offsets[at])
            uppers[at] = u16(upper[first]) | u16(upper[first + u64(1)]) << 8
            lowers[at] = u16(lower[first]) | u16(lower[first + u64(1)]) << 8

        flip = np.uint8(255 if invert[row] else 0)
        for at in range(size):
            fx, fy = across[at], down[at]
            over = u16((uppers[at] & 255) * u16(256 - fx) + (uppers[at] >> 8) * fx)
            under = u16((lowers[at] & 255) * u16(256 - fx) + (lowers[at] >> 8) * fx)
            total = np.add(np.multiply(u32(over), u16(256 - fy)), np.multiply(u32(under), fy))
            patch[at] = np.right_shift(np.add(total, u32(32768)), u32(16)) ^ flip


@compiled
def _place(
    affine: np.ndarray, sides: np.ndarray, pitch: int, places: np.ndarray,
    offsets: np.ndarray, across: np.ndarray, down: np.ndarray,
) -> None:  # fmt: skip
    """Each sample's upper left pixel, and the shares of 256 that the next column and row have."""
    kind, v, u = affine.dtype.type, places[0], places[1]
    x0, xu, xv, y0, yu, yv = affine[0], affine[1], affine[2], affine[3], affine[4], affine[5]
    right, bottom = sides[0], sides[1]
    for at in range(len(offsets)):
        left, across[at] = _split(kind(x0 + xu * u[at] + xv * v[at]), right)
        top, down[at] = _split(kind(y0 + yu * u[at] + yv * v[at]), bottom)
        offsets[at] = np.multiply(top, kind(pitch)) + left


@compiled
def _split(position: Any, last: Any) -> tuple[Any, Any]:
    """A pixel, and the share of the next. The last pixel is taken as all of the next."""
    zero, bits = np.int8(0), np.int8(FIXED_BITS)
    before_last = np.maximum(np.subtract(last, np.int8(1)), zero)
    position = np.minimum(np.maximum(position, zero), last)
    pixel = np.right_shift(np.minimum(position, before_last), bits)
    share = np.subtract(position, np.left_shift(pixel, bits))
    return pixel, np.right_shift(share, np.int8(FIXED_BITS - 8))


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
        for slot in range(1, len(histograms)):
            histograms[u64(slot)] = _total(sums[u64(slot)], sums[u64(slot - 1)])
        for cell in range(len(histograms) // bins):
            first = u64(cell * bins)
            histograms[first] = _total(sums[first], sums[first + u64(bins - 1)])


@compiled
def _total(own: np.uint64, before: np.uint64) -> np.int32:
    return np.int32(own + (before >> np.uint64(32)))
