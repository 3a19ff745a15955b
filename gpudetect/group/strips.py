"""Each chain straightened into a strip of HOG columns, over which a window slides."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

from gpudetect import geometry
from gpudetect.classifiers import Classifier
from gpudetect.describe.context import BINS, CELL, normalised
from gpudetect.describe.hog import bordered, of_patches
from gpudetect.fusion import fusable
from gpudetect.geometry import HEIGHT, LENGTH
from gpudetect.relations import keep, take
from gpudetect.scanning import SLICE, findings, pooled
from gpudetect.segment import Pyramid
from gpudetect.table import Array, Table

COLUMNS_A_HEIGHT = 4
ROWS = 7
HALF_WINDOW = 6
WINDOW_FEATURES = (2 * HALF_WINDOW + 1) * (ROWS * BINS + 2 * CELL) + 1 + 2 * ROWS * CELL
_TILE = 4
"""Strips have any length, so they are sampled in tiles of this many columns."""


class Strips:
    """The columns of all the chains of a batch, end to end.

    `columns` has those with a whole window round them: their ``chain``, their ``cell`` among all
    columns, and their place ``u`` along the chain, in its heights from its centre.
    """

    def __init__(self, pyramid: Pyramid, chains: Table, extension: float) -> None:
        ops, xp = pyramid.ops, pyramid.ops.xp
        self.ops, self.chains = ops, chains
        height = xp.maximum(chains["rect"][:, HEIGHT], 1)
        wanted = (chains["rect"][:, LENGTH] / height + 2 * extension) * COLUMNS_A_HEIGHT
        counts = xp.rint((wanted + 2 * HALF_WINDOW) / _TILE).astype(xp.int64)
        tiles = ops.repeat(counts, chains.count, "strip tiles")
        chain = tiles["row"]
        owners = take(chains.only("plane", "polarity", "rect"), chain, tiles.count)
        start = (tiles["step"] - counts[chain] / 2).astype(xp.float32) * _TILE
        half = xp.full_like(start, ROWS / 2)
        box = xp.stack([start, -half, start + _TILE, half], axis=1)
        rect = geometry.within(xp, owners["rect"], box * height[chain, None] / COLUMNS_A_HEIGHT)
        patches = bordered(pyramid, owners, rect, (ROWS * CELL, _TILE * CELL))
        self._down, self._along = _profiles(xp, patches)
        grid = of_patches(ops, patches, tiles.count, CELL, BINS)
        cells = grid.transpose(0, 2, 1, 3).reshape(len(grid) * _TILE, ROWS * BINS)
        self._energy, self.roots = cells.mean(axis=1), xp.sqrt(cells)

        cell = xp.arange(len(cells))
        tile, inner = cell // _TILE, cell % _TILE
        index = tiles["step"][tile] * _TILE + inner
        whole = (index >= HALF_WINDOW) & (index < counts[chain][tile] * _TILE - HALF_WINDOW)
        u = (start[tile] + inner.astype(xp.float32) + 0.5) / COLUMNS_A_HEIGHT
        every = Table({"chain": chain[tile], "cell": cell, "u": u}, tiles.count * _TILE)
        self.columns = keep(ops, every, whole, "strip columns")

    def windows(self, columns: Table, half: int = HALF_WINDOW) -> Array:
        """(N, D) float32: the histograms and shades of some columns, and ``half`` on each side."""
        return self.ops.by_rows(partial(self._windows, half=half), columns["cell"])

    def scan(self, scanner: Classifier) -> Array:
        """(cells, F) what the scanner finds in the slice round every column."""

        def look(cell: Array, _roots: Array) -> Array:
            return findings(self.ops, scanner, self._windows(cell, SLICE // 2))

        return self.ops.by_rows(look, self.ops.xp.arange(len(self.roots)), self.roots)

    def scanned_windows(self, found: Array, columns: Table) -> Array:
        """`windows`, and then what `scan` found inside each, pooled."""
        xp, half = self.ops.xp, HALF_WINDOW - SLICE // 2

        def described(cell: Array) -> Array:
            inside = pooled(xp, found[self._round(cell, half)])
            return xp.concatenate([self._windows(cell, HALF_WINDOW), inside], axis=1)

        return self.ops.by_rows(described, columns["cell"])

    def _round(self, cell: Array, half: int) -> Array:
        xp = self.ops.xp
        return xp.clip(cell, half, len(self.roots) - half - 1)[:, None] + xp.arange(-half, half + 1)

    @fusable
    def _windows(self, cell: Array, half: int) -> Array:
        xp, width, cells = self.ops.xp, 2 * half + 1, self._round(cell, half)
        roots = self.roots[cells].reshape(len(cells), width * ROWS * BINS)
        # Histograms blur where ink ends, which is what tells a space from a gap between letters.
        down = self._down[cells].reshape(len(cells), width * 2 * CELL)
        along = self._along[cells[:, 1:-1]]
        shades = xp.concatenate([down, along.min(axis=1), along.mean(axis=1)], axis=1)
        low, high = down.min(axis=1, keepdims=True), down.max(axis=1, keepdims=True)
        shades = xp.clip((shades - low) / (high - low + 8), -0.3, 1.3)
        energy = self._energy[cells].mean(axis=1)
        return xp.concatenate([normalised(xp, roots, energy), shades], axis=1)


def darkest_of(windows: Array) -> Array:
    """(N, 52): the darkest shade in each pixel column of `Strips.windows`."""
    cells = 2 * HALF_WINDOW + 1
    down = windows[:, cells * ROWS * BINS + 1 : -2 * ROWS * CELL]
    return down.reshape(len(down), cells, 2, CELL)[:, :, 0].reshape(len(down), cells * CELL)


def _profiles(xp: Any, patches: Array) -> tuple[Array, Array]:
    """For each cell column: the darkest and mean of its pixel columns, and its rows' darkest."""
    cells, margin = len(patches) * _TILE, 1 + (ROWS - COLUMNS_A_HEIGHT) * CELL // 2
    band = patches[:, margin:-margin, 1:-1]
    down = [band.min(axis=1).astype(xp.float32), band.mean(axis=1, dtype=xp.float32)]
    down = xp.concatenate([part.reshape(cells, CELL) for part in down], axis=1)
    along = reduce(xp.minimum, [patches[:, 1:-1, 1 + x : -1 : CELL] for x in range(CELL)])
    return down, along.transpose(0, 2, 1).reshape(cells, ROWS * CELL).astype(xp.float32)
