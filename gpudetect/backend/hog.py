"""What both backends must agree on to give the same histograms of oriented gradients (HOG)."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

BINS = 8
CELL = 4
"""The directions, and the side of a cell in samples, of all the HOGs of ``scene``."""
VOTE_UNIT = 16
"""A gradient of one grey level casts this many votes."""
NOISE = 0.25
"""Added to a patch's mean gradient before dividing by it, so that flat patches stay weak."""
MASK_LEVEL = 16
"""The grey level of a region's pixels, on black, in a HOG of its mask."""

SLICE = 3
"""The columns of cells in a slice, which is what a slice encoder sees at once."""

COLUMNS_A_HEIGHT = 4
"""A strip, which is a straightened line of text, has this many columns of cells a text height."""
STRIP_ROWS = 7
"""A strip's rows of cells. The text fills the middle `COLUMNS_A_HEIGHT` of them."""
TILE_COLUMNS = 4
"""Strips have any length, so they are sampled in tiles of this many columns."""
COLUMN_ROOTS = STRIP_ROWS * BINS
COLUMN_SHADES = 2 * CELL
COLUMN_PROFILE = STRIP_ROWS * CELL
COLUMN_FEATURES = COLUMN_ROOTS + 1 + COLUMN_SHADES + COLUMN_PROFILE
"""What is kept of a strip's column, in this order: the square roots of its histograms; their sum
before the roots; the darkest and then the mean grey level of each of its pixel columns, within the
text's height; and the darkest of each of its pixel rows."""


class Grid(NamedTuple):
    """The cells of a HOG, and the signed directions of each cell's histogram."""

    rows: int
    columns: int
    cell: int = CELL
    bins: int = BINS

    @property
    def size(self) -> int:
        """The number of values in all the histograms."""
        return self.rows * self.columns * self.bins

    @property
    def samples(self) -> tuple[int, int]:
        """The patch's height and width. Central differences use up a border of one sample."""
        return self.rows * self.cell + 2, self.columns * self.cell + 2


STRIP_TILE = Grid(STRIP_ROWS, TILE_COLUMNS)


def window_features(half: int) -> int:
    """The length of the descriptor of a strip's column and ``half`` columns on each side."""
    return (2 * half + 1) * (COLUMN_ROOTS + COLUMN_SHADES) + 1 + 2 * COLUMN_PROFILE


@cache
def votes(bins: int) -> np.ndarray:
    """(511, 511) uint32: the votes of each gradient, at ``[gy + 255, gx + 255]``.

    A gradient's magnitude is shared between the two nearest directions. An entry packs the lower
    bin (bits 0 to 3), the vote for it (4 to 17), and the vote for the next bin (18 to 31).
    """
    steps = np.arange(-255.0, 256)
    # In bands, since fresh memory for whole temporaries takes longer than the sums.
    return np.concatenate([_votes(steps, gy[:, None], bins) for gy in np.array_split(steps, 24)])


def _votes(gx: np.ndarray, gy: np.ndarray, bins: int) -> np.ndarray:
    position = np.arctan2(gy, gx) * (bins / (2 * np.pi)) + bins
    lower = position.astype(np.uint32)
    magnitude = np.sqrt(gx * gx + gy * gy) * VOTE_UNIT
    upper_vote = np.rint(magnitude * (position - lower)).astype(np.uint32)
    lower_vote = np.rint(magnitude).astype(np.uint32) - upper_vote
    return np.asarray(lower % bins | lower_vote << 4 | upper_vote << 18)
