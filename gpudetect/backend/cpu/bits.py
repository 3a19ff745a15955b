"""Rows of a class map, taken 8 pixels to a word or 64 to a bit mask, with the leftmost lowest.

With these, labelling does its scalar work by runs, not by pixels, and mispredicts few branches.
"""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cpu.rows import OFFSET, WIDTH
from gpudetect.backend.jit import jitable
from gpudetect.backend.protocol import CONTRAST_SHIFT, STRONG

WANTED, LIGHT, STARTS = range(3)
_EACH_BYTE = np.uint64(0x0101010101010101)
_GATHER = np.uint64(0x0102040810204080)
"""Multiplying by this brings the lowest bit of each byte into the top byte."""
_CONTRASTS = _EACH_BYTE * np.uint64(255 >> CONTRAST_SHIFT)
_STRONG_BIT = STRONG.bit_length() - 1


@jitable
def mask(row: np.ndarray, words: np.ndarray, flat: int, out: np.ndarray) -> int:
    """Mark a row's wanted pixels, the BRIGHT among them, and the first of each run.

    Returns the number of masks, which have room for one pixel past the end.
    """
    u64, line, width = np.uint64, words[row[OFFSET] >> 3 :], row[WIDTH]
    last, last_bright = u64(0), u64(0)
    for span in range(width // 64 + 1):
        low, high, inside = u64(0), u64(0), min(width - 64 * span, 64)
        for byte in range(0, inside, 8):
            word = line[u64(8 * span + (byte >> 3))]
            low |= ((word & _EACH_BYTE) * _GATHER >> u64(56)) << u64(byte)
            high |= ((word >> u64(1) & _EACH_BYTE) * _GATHER >> u64(56)) << u64(byte)
        wanted = ~(low | high) if flat else low ^ high
        if inside < 64:
            wanted &= (u64(1) << u64(inside)) - u64(1)
        bright = wanted & high
        carried_on = (wanted << u64(1) | last) & ~(bright ^ (bright << u64(1) | last_bright))
        out[WANTED, span], out[LIGHT, span] = wanted, bright
        out[STARTS, span] = wanted & ~carried_on
        last, last_bright = wanted >> u64(63), bright >> u64(63)
    return width // 64 + 1


@jitable
def accumulate(
    line: np.ndarray, above: np.ndarray, joinable: bool, length: int, sums: np.ndarray
) -> None:
    """Running sums of contrast, strong pixels and joins, for `before`.

    Each 8 pixels get two words of sums among themselves, a byte a pixel, and two for all before.
    """
    u64, joins = np.uint64, _EACH_BYTE * np.uint64(joinable)
    contrast, counts = u64(0), u64(0)
    for at in range(length):
        word, differs = line[at], line[at] ^ above[at]
        same = ~(differs | differs >> u64(1)) & joins
        levels = (word >> u64(CONTRAST_SHIFT) & _CONTRASTS) * _EACH_BYTE
        marks = (word >> u64(_STRONG_BIT) & _EACH_BYTE | same << u64(4)) * _EACH_BYTE
        sums[at, 0], sums[at, 1] = levels << u64(8), marks << u64(8)
        sums[at, 2], sums[at, 3] = contrast, counts
        contrast += levels >> u64(56)
        counts += (marks >> u64(56) & u64(15)) | (marks >> u64(60)) << u64(32)
    sums[length, 0], sums[length, 1], sums[length, 2], sums[length, 3] = 0, 0, contrast, counts


@jitable
def before(sums: np.ndarray, x: np.uint32) -> tuple[np.uint64, np.uint64, np.uint64]:
    """The contrast, strong pixels and joins to the left of a pixel, in their lowest 32 bits."""
    u64 = np.uint64
    at, shift = u64(x >> 3), u64(8 * (x & 7))
    marks, counts = sums[at, 1] >> shift, sums[at, 3]
    contrast = sums[at, 2] + (sums[at, 0] >> shift & u64(255))
    return contrast, counts + (marks & u64(15)), (counts >> u64(32)) + (marks >> u64(4) & u64(15))


@jitable
def ones(bits: np.uint64) -> int:
    """The number of set bits, in the form that LLVM turns into one instruction."""
    u64 = np.uint64
    bits = bits - ((bits >> u64(1)) & u64(0x5555555555555555))
    bits = (bits & u64(0x3333333333333333)) + ((bits >> u64(2)) & u64(0x3333333333333333))
    bits = (bits + (bits >> u64(4))) & u64(0x0F0F0F0F0F0F0F0F)
    return np.int64(bits * _EACH_BYTE >> u64(56))  # type: ignore[return-value]


@jitable
def first_bit(bits: np.uint64) -> int:
    """The place of the lowest set bit."""
    return ones(~bits & (bits - np.uint64(1)))
