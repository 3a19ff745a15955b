"""Descriptors that slide along a line of text: a strip's columns, their windows, and slices."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.cpu.patches import (
    Sampler,
    Voter,
    cuts_for,
    normalisation,
    sample_patch,
    sampler,
    sampling_scratch,
    vote,
    voter,
    voting_scratch,
)
from gpudetect.backend.hog import (
    BINS,
    CELL,
    COLUMN_FEATURES,
    COLUMN_PROFILE,
    COLUMN_ROOTS,
    COLUMN_SHADES,
    COLUMNS_A_HEIGHT,
    SLICE,
    STRIP_ROWS,
    STRIP_TILE,
    TILE_COLUMNS,
    Grid,
    window_features,
)
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.planes import Planes
from gpudetect.backend.threads import spread

_TILE_WIDTH = STRIP_TILE.samples[1]
_TEXT_ROWS = COLUMNS_A_HEIGHT * CELL
_TEXT_TOP = 1 + (STRIP_ROWS - COLUMNS_A_HEIGHT) * CELL // 2
_SHADES = COLUMN_ROOTS + 1
_PROFILE = _SHADES + COLUMN_SHADES


def strip_columns(pixels: np.ndarray, planes: Planes, tiles: np.ndarray) -> np.ndarray:
    """See `Primitives.strip_columns`."""
    out = np.empty((len(tiles) * TILE_COLUMNS, COLUMN_FEATURES), np.float32)
    cuts = cuts_for(tiles, STRIP_TILE.samples)
    tables = (sampler(STRIP_TILE.samples), voter(STRIP_TILE))
    spread(_strip_columns, cuts, pixels, planes.info, tiles, *tables, out)
    return out


def windows(columns: np.ndarray, centres: np.ndarray, half: int) -> tuple[np.ndarray, np.ndarray]:
    """See `Primitives.windows`."""
    out = np.empty((len(centres), window_features(half)), np.float32)
    darkest = np.empty((len(centres), (2 * half + 1) * CELL), np.float32)
    _windows(columns, centres, half, out, darkest)
    return out, darkest


def slices(hog: np.ndarray, grid: Grid) -> np.ndarray:
    """See `Primitives.slices`."""
    places = grid.columns - SLICE + 1
    out = np.empty((len(hog) * places, SLICE * grid.rows * BINS), np.float32)
    _slices(hog, grid.rows, grid.columns, out)
    return out


@compiled
def _strip_columns(
    start: int, stop: int, pixels: np.ndarray, planes: np.ndarray, tiles: np.ndarray,
    sampler: Sampler, voter: Voter, out: np.ndarray,
) -> None:  # fmt: skip
    grey, scratch = np.empty(len(sampler.u), np.uint8), sampling_scratch(sampler)
    histograms, (keys, sums) = np.empty(voter.size, np.float32), voting_scratch(voter)
    for tile in range(start, stop):
        sample_patch(pixels, planes, tiles[tile], sampler, scratch, grey)
        vote(grey, voter, keys, sums, histograms)
        for place in range(TILE_COLUMNS):
            column, total = out[tile * TILE_COLUMNS + place], np.float32(0)
            for row in range(STRIP_ROWS):
                for direction in range(BINS):
                    value = histograms[(row * TILE_COLUMNS + place) * BINS + direction]
                    column[row * BINS + direction] = np.sqrt(value)
                    total += value
            column[COLUMN_ROOTS], left = total, 1 + place * CELL
            for x in range(CELL):
                darkest, summed = 255, 0
                for y in range(_TEXT_TOP, _TEXT_TOP + _TEXT_ROWS):
                    level = grey[y * _TILE_WIDTH + left + x]
                    darkest, summed = min(darkest, level), summed + level
                column[_SHADES + x], column[_SHADES + CELL + x] = darkest, summed / _TEXT_ROWS
            for y in range(COLUMN_PROFILE):
                darkest = 255
                for x in range(CELL):
                    darkest = min(darkest, grey[(y + 1) * _TILE_WIDTH + left + x])
                column[_PROFILE + y] = darkest


@compiled
def _windows(
    columns: np.ndarray, centres: np.ndarray, half: int, out: np.ndarray, darkest: np.ndarray
) -> None:
    u64, width = np.uint64, 2 * half + 1
    for window in range(len(centres)):
        first, features = centres[window] - half, out[window]
        total, low, high = np.float32(0), np.float32(255), np.float32(0)
        for column in range(first, first + width):
            total += columns[u64(column), COLUMN_ROOTS]
            for x in range(CELL):  # No pixel column's mean is below its darkest.
                low = _smaller(low, columns[u64(column), _SHADES + x])
                high = -_smaller(-high, -columns[u64(column), _SHADES + CELL + x])
        gain, features[width * COLUMN_ROOTS] = normalisation(total, width * COLUMN_ROOTS)

        shades = features[width * COLUMN_ROOTS + 1 :]
        least = shades[width * COLUMN_SHADES :]
        mean = least[COLUMN_PROFILE:]
        for y in range(COLUMN_PROFILE):
            least[y], mean[y] = 255, 0
        for place in range(width):
            values = columns[first + place]
            for index in range(COLUMN_ROOTS):
                features[u64(place * COLUMN_ROOTS + index)] = values[index] * gain
            for index in range(COLUMN_SHADES):
                shades[u64(place * COLUMN_SHADES + index)] = values[_SHADES + index]
            if 0 < place < width - 1:
                for y in range(COLUMN_PROFILE):
                    least[y] = _smaller(least[y], values[_PROFILE + y])
                    mean[y] += values[_PROFILE + y]
        for y in range(COLUMN_PROFILE):
            mean[y] /= np.float32(width - 2)
        span = high - low + np.float32(8)
        for index in range(len(shades)):
            shade = _smaller((shades[index] - low) / span, np.float32(1.3))
            shades[index] = -_smaller(-shade, np.float32(0.3))
        for place in range(width):
            for x in range(CELL):
                darkest[window, u64(place * CELL + x)] = shades[u64(place * COLUMN_SHADES + x)]


@jitable
def _smaller(a: np.float32, b: np.float32) -> np.float32:
    """``min``, without the care for NaN that keeps a loop from being vectorised."""
    return a if a < b else b  # noqa: FURB136


@compiled
def _slices(hog: np.ndarray, rows: int, columns: int, out: np.ndarray) -> None:
    u64, places = np.uint64, columns - SLICE + 1
    for index in range(len(out)):
        source, first = index // places, index % places
        for column in range(SLICE):
            for row in range(rows):
                cell, target = (row * columns + first + column) * BINS, (column * rows + row) * BINS
                for direction in range(BINS):
                    out[index, u64(target + direction)] = hog[u64(source), u64(cell + direction)]
