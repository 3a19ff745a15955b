"""Grey patches and their histograms of oriented gradients, a patch at a time in the cache."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpudetect.backend.hog import NOISE, VOTE_UNIT, Grid, votes
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import FIXED_BITS
from gpudetect.backend.threads import even_cuts, spread

_SAMPLES_PER_THREAD = 100_000
_FRACTION_BITS = 8


class Sampler(NamedTuple):
    """The column ``u`` and row ``v`` of each sample of a patch, as int32."""

    u: np.ndarray
    v: np.ndarray


class Voter(NamedTuple):
    """What `vote` needs to know of a `Grid`."""

    table: np.ndarray
    """`hog.votes`, flat."""
    first_bin: np.ndarray
    """Each sample's first bin, from the first inner sample on. The border has a spare cell."""
    width: int
    bins: int
    size: int
    unit: float
    """What turns a cell's votes into its mean gradient."""


def sample(
    pixels: np.ndarray, planes: Planes, patches: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """See `Primitives.sample`."""
    out = np.empty((len(patches), math.prod(shape)), np.uint8)
    spread(_sample, cuts_for(patches, shape), pixels, planes.info, patches, sampler(shape), out)
    return out.reshape(len(patches), *shape)


def hog(
    pixels: np.ndarray, planes: Planes, patches: np.ndarray, grid: Grid, *, normalise: bool
) -> np.ndarray:
    """See `Primitives.hog`."""
    out = np.empty((len(patches), grid.size + normalise), np.float32)
    tables = sampler(grid.samples), voter(grid)
    spread(_hog, cuts_for(patches, grid.samples), pixels, planes.info, patches, *tables, out)
    return out


def cuts_for(patches: np.ndarray, shape: tuple[int, int]) -> list[int]:
    """How to share patches of this shape among the threads."""
    return even_cuts(len(patches), _SAMPLES_PER_THREAD // math.prod(shape))


@cache
def sampler(shape: tuple[int, int]) -> Sampler:
    """The samples of a patch of this height and width."""
    v, u = np.indices(shape, np.int32).reshape(2, -1)
    return Sampler(u, v)


@cache
def voter(grid: Grid) -> Voter:
    """The tables for HOGs on this grid."""
    height, width = grid.samples
    y, x = np.divmod(np.arange((height - 2) * width - 2), width)
    y, x = y // grid.cell, x // grid.cell
    first_bin = np.where(x < grid.columns, (y * grid.columns + x) * grid.bins, grid.size)
    table, unit = votes(grid.bins).reshape(-1), 1 / (VOTE_UNIT * grid.cell**2)
    return Voter(table, first_bin.astype(np.uint32), width, grid.bins, grid.size, unit)


@compiled
def _sample(
    start: int, stop: int, pixels: np.ndarray, planes: np.ndarray, patches: np.ndarray,
    sampler: Sampler, out: np.ndarray,
) -> None:  # fmt: skip
    scratch = sampling_scratch(sampler)
    for row in range(start, stop):
        sample_patch(pixels, planes, patches[row], sampler, scratch, out[row])


@compiled
def _hog(
    start: int, stop: int, pixels: np.ndarray, planes: np.ndarray, patches: np.ndarray,
    sampler: Sampler, voter: Voter, out: np.ndarray,
) -> None:  # fmt: skip
    grey, scratch = np.empty(len(sampler.u), np.uint8), sampling_scratch(sampler)
    keys, sums = voting_scratch(voter)
    for row in range(start, stop):
        histograms = out[row]
        sample_patch(pixels, planes, patches[row], sampler, scratch, grey)
        total = vote(grey, voter, keys, sums, histograms)
        if len(histograms) > voter.size:
            gain, histograms[voter.size] = normalisation(total, voter.size)
            for slot in range(voter.size):
                histograms[slot] = np.sqrt(histograms[slot]) * gain


@jitable
def normalisation(total: np.float32, size: int) -> tuple[np.float32, np.float32]:
    """From the sum of ``size`` histogram values: the gain for their roots, and the log energy."""
    energy = total / np.float32(size) + np.float32(NOISE)
    return np.float32(1) / np.sqrt(energy), np.float32(math.log(np.float64(energy)))


@jitable
def sampling_scratch(sampler: Sampler) -> tuple[np.ndarray, np.ndarray]:
    """The working memory of `sample_patch`."""
    return np.empty(len(sampler.u), np.uint32), np.empty((4, len(sampler.u)), np.uint16)


@jitable
def sample_patch(
    pixels: np.ndarray, planes: np.ndarray, patch: Any, sampler: Sampler,
    scratch: tuple[np.ndarray, np.ndarray], out: np.ndarray,
) -> None:  # fmt: skip
    """Fill ``out`` with one `PATCH`'s grey levels."""
    # Only fetching is scalar work. Placing before it and blending after it are vector loops.
    u16, u32, u64, size, plane = np.uint16, np.uint32, np.uint64, len(out), planes[patch.source]
    offsets, words = scratch
    across, down, uppers, lowers = words[0], words[1], words[2], words[3]
    x0, xu, xv, y0, yu, yv = patch.x0, patch.xu, patch.xv, patch.y0, patch.yu, patch.yv
    right, bottom, pitch = plane.width - 1, plane.height - 1, plane.pitch
    for at in range(size):
        left, across[at] = _split(x0 + xu * sampler.u[at] + xv * sampler.v[at], right)
        top, down[at] = _split(y0 + yu * sampler.u[at] + yv * sampler.v[at], bottom)
        offsets[at] = top * pitch + left

    upper = pixels[plane.offset :]
    lower = upper[pitch * (bottom > 0) :]
    for at in range(size):
        first = u64(offsets[at])
        uppers[at] = u16(upper[first]) | u16(upper[first + u64(1)]) << 8
        lowers[at] = u16(lower[first]) | u16(lower[first + u64(1)]) << 8

    flip = np.uint8(255 if patch.invert else 0)
    for at in range(size):
        fx, fy = across[at], down[at]
        over = u16((uppers[at] & 255) * u16(256 - fx) + (uppers[at] >> 8) * fx)
        under = u16((lowers[at] & 255) * u16(256 - fx) + (lowers[at] >> 8) * fx)
        total = np.add(np.multiply(u32(over), u16(256 - fy)), np.multiply(u32(under), fy))
        out[at] = np.right_shift(np.add(total, u32(32768)), u32(16)) ^ flip


@jitable
def _split(position: int, last: int) -> tuple[int, int]:
    """A pixel, and the next one's share of 256. The last pixel is taken as all of the next."""
    position = min(max(position >> (FIXED_BITS - _FRACTION_BITS), 0), last << _FRACTION_BITS)
    pixel = min(position >> _FRACTION_BITS, max(last - 1, 0))
    return pixel, position - (pixel << _FRACTION_BITS)


@jitable
def voting_scratch(voter: Voter) -> tuple[np.ndarray, np.ndarray]:
    """The working memory of `vote`."""
    return np.empty(len(voter.first_bin), np.uint32), np.empty(voter.size + voter.bins, np.uint64)


@jitable
def vote(
    grey: np.ndarray, voter: Voter, keys: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> np.float32:
    """Put a patch's histograms in ``out``, and return their sum."""
    # A word of `sums` has the votes for a bin in its lower half, and for the next in its upper.
    u32 = np.uint32
    u64 = np.uint64
    width = voter.width
    bins = voter.bins
    unit = np.float32(voter.unit)
    above, below, left, right = grey[1:], grey[2 * width + 1 :], grey[width:], grey[width + 2 :]
    for index in range(len(keys)):
        gx = np.int32(np.int32(right[index]) - np.int32(left[index]))
        gy = np.int32(np.int32(below[index]) - np.int32(above[index]))
        keys[index] = gy * 511 + gx + 255 * 512
    for slot in range(len(sums)):
        sums[slot] = 0
    table, first_bin = voter.table, voter.first_bin
    for index in range(len(keys)):
        votes = u64(table[keys[index]])
        at = u32(first_bin[index] + (votes & u64(15)))
        sums[at] += ((votes >> u64(4)) & u64(0x3FFF)) | (votes >> u64(18)) << u64(32)
    total = u64(0)
    for slot in range(voter.size):
        total += sums[slot]
    for slot in range(1, voter.size):
        out[u64(slot)] = _votes_for(sums[u64(slot)], sums[u64(slot - 1)]) * unit
    for cell in range(voter.size // bins):
        first = u64(cell * bins)
        out[first] = _votes_for(sums[first], sums[first + u64(bins - 1)]) * unit
    return _votes_for(total, total) * unit


@jitable
def _votes_for(own: np.uint64, before: np.uint64) -> np.float32:
    return np.float32(np.int32(own + (before >> np.uint64(32))))
