"""Each chain straightened into a strip of HOG columns, over which a window slides."""

from __future__ import annotations

from gpudetect import geometry
from gpudetect.describe.context import BINS, CELL, normalised
from gpudetect.describe.hog import histograms
from gpudetect.geometry import HEIGHT, LENGTH
from gpudetect.relations import keep, take
from gpudetect.segment import Pyramid
from gpudetect.table import Array, Table

COLUMNS_A_HEIGHT = 4
ROWS = 7
HALF_WINDOW = 6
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
        grid = histograms(pyramid, owners, rect, (ROWS, _TILE), CELL, BINS)
        cells = grid.transpose(0, 2, 1, 3).reshape(len(grid) * _TILE, ROWS * BINS)
        self._energy, self.roots = cells.mean(axis=1), xp.sqrt(cells)

        cell = xp.arange(len(cells))
        tile, inner = cell // _TILE, cell % _TILE
        index = tiles["step"][tile] * _TILE + inner
        whole = (index >= HALF_WINDOW) & (index < counts[chain][tile] * _TILE - HALF_WINDOW)
        u = (start[tile] + inner.astype(xp.float32) + 0.5) / COLUMNS_A_HEIGHT
        every = Table({"chain": chain[tile], "cell": cell, "u": u}, tiles.count * _TILE)
        self.columns = keep(ops, every, whole, "strip columns")

    def windows(self, columns: Table) -> Array:
        """(N, 729) float32: the window round each of some columns, normalised as `context` is."""
        xp = self.ops.xp
        cells = xp.maximum(columns["cell"], HALF_WINDOW)[:, None] + xp.arange(
            -HALF_WINDOW, HALF_WINDOW + 1
        )
        roots = self.roots[cells].reshape(len(cells), (2 * HALF_WINDOW + 1) * ROWS * BINS)
        return normalised(xp, roots, self._energy[cells].mean(axis=1))
