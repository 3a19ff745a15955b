"""The pixels of the letters, as small bitmaps that travel with a result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from gpudetect.relations import take
from gpudetect.table import Table

if TYPE_CHECKING:
    from gpudetect.describe.regions import Regions

TILE = 16


def tiles(regions: Regions) -> Table:
    """Cut each region's mask into square tiles of its own plane's pixels.

    The columns are ``letter``, ``bits``, and ``place``: x, y and scale in the frame.
    """
    xp, letters = regions.xp, regions.table
    across = (letters["x1"] - letters["x0"] + TILE - 1) // TILE
    down = (letters["y1"] - letters["y0"] + TILE - 1) // TILE
    made = regions.ops.repeat(across * down, letters.count, "tiles")
    letter, across = made["row"], xp.maximum(across, 1)[made["row"]]
    owners = take(letters.only("id", "x0", "y0", "scale"), letter, made.count)
    x = owners["x0"] + made["step"] % across * TILE
    y = owners["y0"] + made["step"] // across * TILE
    mask = regions.of(owners).upright(x, y, xp.ones_like(x), xp.ones_like(x), TILE)
    bits = xp.packbits(mask).reshape(len(mask), TILE * TILE // 8)
    place = xp.stack([x, y, xp.ones_like(x)], axis=1) * owners["scale"][:, None]
    return Table({"letter": letter, "place": place, "bits": bits}, made.count)


@dataclass(frozen=True, eq=False)
class Ink:
    """The tiles of one image, on the host."""

    owner: np.ndarray
    """(T,) the id of the detection that each tile belongs to."""
    place: np.ndarray
    bits: np.ndarray

    @classmethod
    def empty(cls) -> Ink:
        """No ink."""
        return cls(np.zeros(0, np.int64), np.zeros((0, 3), np.int64), np.zeros((0, 0), np.uint8))

    def owned_by(self, parents: np.ndarray) -> Ink:
        """The same tiles, handed up to their owners' parents."""
        return replace(self, owner=parents[self.owner])

    def paint(self, ids: np.ndarray, height: int, width: int) -> np.ndarray:
        """(height, width) bool: the ink of these detections."""
        mask = np.zeros((height, width), bool)
        wanted = np.isin(self.owner, ids)
        for scale in np.unique(self.place[wanted, 2]):
            rows = wanted & (self.place[:, 2] == scale)
            bitmaps = np.unpackbits(self.bits[rows], axis=1).reshape(-1, TILE, TILE)
            tile, down, across = np.nonzero(bitmaps)
            x = self.place[rows, 0][tile] + across * scale
            y = self.place[rows, 1][tile] + down * scale
            block = np.arange(scale)
            mask[y[:, None, None] + block[:, None], x[:, None, None] + block] = True
        return mask
