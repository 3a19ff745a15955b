"""The pixels of the characters, as small bitmaps that travel with a result."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.backend.protocol import MASK_TILE


class MaskTiles(NamedTuple):
    """Squares of regions' masks, each `MASK_TILE` pixels of its own plane on a side."""

    owner: np.ndarray
    """(T,) int64: the number of the region, character, word or line that each belongs to."""
    place: np.ndarray
    """(T, 3) int64: its first pixel's x and y in the image, and the side of one of its pixels."""
    bits: np.ndarray
    """(T, 16) uint16: a row each, with the leftmost pixel lowest."""

    @classmethod
    def empty(cls) -> MaskTiles:
        """No pixels."""
        shapes = (0, np.int64), ((0, 3), np.int64), ((0, MASK_TILE), np.uint16)
        return cls(*(np.zeros(*shape) for shape in shapes))

    def owned_by(self, parents: np.ndarray) -> MaskTiles:
        """The same tiles, handed to their owners' parents. Those whose parent is -1 are dropped."""
        owner = parents[self.owner]
        if (kept := owner >= 0).all():
            return self._replace(owner=owner)
        return MaskTiles(owner[kept], self.place.compress(kept, 0), self.bits.compress(kept, 0))

    def paint(self, owners: np.ndarray, height: int, width: int) -> np.ndarray:
        """(height, width) bool: the pixels of these owners."""
        mask = np.zeros((height, width), bool)
        wanted = np.isin(self.owner, owners)
        for scale in np.unique(self.place[wanted, 2]):
            rows = wanted & (self.place[:, 2] == scale)
            bitmaps = np.unpackbits(self.bits[rows].astype("<u2").view(np.uint8), bitorder="little")
            tile, down, across = np.nonzero(bitmaps.reshape(-1, MASK_TILE, MASK_TILE))
            x = self.place[rows, 0][tile] + across * scale
            y = self.place[rows, 1][tile] + down * scale
            block = np.arange(scale)
            mask[y[:, None, None] + block[:, None], x[:, None, None] + block] = True
        return mask
