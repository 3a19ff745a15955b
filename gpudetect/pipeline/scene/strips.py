"""Each chain straightened into a strip of HOG columns, and what networks see in each column.

Four networks look at the window round a column. ``text`` says whether it is in a line, ``gaps``
whether it may be between two words, ``edges`` how far its word's four sides are and how it slopes,
and ``orientation`` which way its letters face.
"""

from __future__ import annotations

import numpy as np

from gpudetect.backend.arrays import Array, Features, Network, Rows
from gpudetect.backend.hog import (
    COLUMNS_A_HEIGHT,
    SLICE,
    STRIP_ROWS,
    STRIP_TILE,
    TILE_COLUMNS,
    window_features,
)
from gpudetect.backend.jit import compiled
from gpudetect.model import Model
from gpudetect.model.settings import LearnedGrouping
from gpudetect.pipeline import geometry
from gpudetect.pipeline.classify import probability
from gpudetect.pipeline.describe.patches import hog_patches
from gpudetect.pipeline.geometry import HEIGHT, LENGTH, Box
from gpudetect.pipeline.records import join_records
from gpudetect.pipeline.regions import CUTOUT, Pyramid

HALF_WINDOW = 6
WINDOW_FEATURES = window_features(HALF_WINDOW)
BLANK_FEATURES = 8
_BYTES_A_COLUMN = 4 * (WINDOW_FEATURES + window_features(SLICE // 2))
_INK, _PAPER = 0.3, 0.7
"""The shades up to which a pixel column has ink, and from which it has none."""

COLUMN = np.dtype(
    [
        *[(name, np.int32) for name in ("chain", "position")],
        *[(name, np.float32) for name in ("u", "text", "weight", "gap", "forward", "stacked")],
        ("edges", np.float32, (5,)),
        ("blanks", np.float32, (BLANK_FEATURES,)),
    ],
    align=True,
)
"""A column of a chain's strip that may be text.

``position`` counts along the strip, and ``u`` is the same in heights from the chain's centre.
``text`` is the smoothed logit of that network, and ``weight`` its probability. ``gap``, ``edges``
and (``forward``, ``stacked``) are the other networks' outputs. ``blanks`` is for runs of 2, 3, 5
and 8 pixel columns without ink: whether one is at the window's middle, and the share of places
that have one.
"""


class Strips:
    """The strips of some chains, end to end on the backend.

    Attributes:
        chain: For each column with a whole window round it, the row of its chain.
        position: Its place along its strip, in columns.
        u: The same in heights, from the chain's centre.
    """

    def __init__(self, pyramid: Pyramid, chains: np.ndarray, extension: float) -> None:
        """Sample the strips of `CHAIN` records, ``extension`` heights past both their ends."""
        self._ops, counts = pyramid.ops, tile_counts(chains, extension)
        tiles = np.empty(counts.sum(), CUTOUT)
        columns = TILE_COLUMNS * len(tiles) - 2 * HALF_WINDOW * len(chains)
        self.chain, self.position, self._index = np.empty((3, columns), np.int64)
        self.u = np.empty(columns, np.float32)
        _lay_out(chains, counts, tiles, self.chain, self.position, self._index, self.u)
        patches = hog_patches(pyramid, tiles, STRIP_TILE)
        self._columns = self._ops.strip_columns(pyramid.pixels, pyramid.planes, patches)

    def windows(self, half: int = HALF_WINDOW) -> tuple[Array, Array]:
        """The `Primitives.windows` of every column."""
        return self._ops.windows(self._columns, self._index, half)

    def encoded_slices(self, encoder: Network) -> Array:
        """An encoder's features of the slices in each column's window, pooled.

        Neighbouring windows share their slices, so each is encoded once.
        """
        half = SLICE // 2
        slices, _ = self._ops.windows(
            self._columns, np.arange(half, len(self._columns) - half), half
        )
        return self._ops.pool(
            encoder, slices, self._index - HALF_WINDOW, 2 * (HALF_WINDOW - half) + 1
        )


def tile_counts(chains: np.ndarray, extension: float) -> np.ndarray:
    """How many tiles each chain's strip has, with room for a window at either end."""
    rect = chains["rect"]
    wanted = (rect[:, LENGTH] / rect[:, HEIGHT] + 2 * extension) * COLUMNS_A_HEIGHT
    return np.rint((wanted + 2 * HALF_WINDOW) / TILE_COLUMNS).astype(np.int64)


def text_columns(
    pyramid: Pyramid, model: Model, chains: np.ndarray, settings: LearnedGrouping
) -> np.ndarray:
    """The `COLUMN` records along the chains that score as text, by chain and then by position."""
    ops, encoder = pyramid.ops, model.slice_encoder("text")
    networks = [model.network(name) for name in ("gaps", "edges", "orientation")]

    def of_block(block: slice) -> np.ndarray:
        strips = Strips(pyramid, chains[block], settings.extension)
        windows, darkest = strips.windows()
        inputs = [Features(windows), Features(strips.encoded_slices(encoder))]
        logits, darkest = ops.predict(model.network("text"), inputs), ops.download(darkest)
        smoothed = np.empty(len(logits), np.float32)

        def in_text() -> np.ndarray:
            smooth(strips.chain, logits, smoothed)
            return (smoothed > settings.text).nonzero()[0]

        def measure(rows: Rows) -> list[np.ndarray]:
            return [ops.predict(network, [Features(windows, rows)]) for network in networks]

        rows, (gaps, edges, orientation) = ops.where_selected(in_text, measure)
        columns = np.empty(len(rows), COLUMN)
        places = (strips.chain + block.start, strips.position, strips.u)
        _fill(rows, *places, smoothed, gaps, edges, orientation, columns)
        measure_blanks(darkest, rows, columns)
        return columns

    sizes = tile_counts(chains, settings.extension) * (TILE_COLUMNS * _BYTES_A_COLUMN)
    return join_records(ops.in_blocks(of_block, sizes))


@compiled
def smooth(chain: np.ndarray, logits: np.ndarray, out: np.ndarray) -> None:
    """Filter (N, 1) logits by (1, 2, 1) / 4 along each chain's strip, repeating its ends."""
    last = len(chain) - 1
    for row in range(len(chain)):
        before = row - (row > 0 and chain[row - 1] == chain[row])
        after = row + (row < last and chain[row + 1] == chain[row])
        out[row] = (logits[before, 0] + 2.0 * logits[row, 0] + logits[after, 0]) / 4


@compiled
def measure_blanks(darkest: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Fill the columns' ``blanks``, from those rows of their windows' darkest shades."""
    blank = np.empty(darkest.shape[1], np.float64)
    for index in range(len(rows)):
        places, out = len(blank), columns[index].blanks
        for x in range(places):
            blank[x] = min(max((darkest[rows[index], x] - _INK) / (_PAPER - _INK), 0.0), 1.0)
        for length in range(BLANK_FEATURES // 2):
            step = max(length, 1)  # Two runs this far apart make one of the next length.
            places -= step
            margin, total, middle = places // 2 - 3, 0.0, 0.0
            for x in range(places):
                blank[x] = min(blank[x], blank[np.uint64(x + step)])
                total += blank[x]
            for x in range(margin, places - margin):
                middle = max(middle, blank[x])
            out[2 * length], out[2 * length + 1] = middle, total / places


@compiled
def _lay_out(
    chains: np.ndarray, counts: np.ndarray, tiles: np.ndarray,
    chain: np.ndarray, position: np.ndarray, index: np.ndarray, u: np.ndarray,
) -> None:  # fmt: skip
    tile, column = 0, 0
    for number in range(len(chains)):
        own = chains[number]
        axis = geometry.load(chains[number].rect)
        width = counts[number] * TILE_COLUMNS
        for place in range(HALF_WINDOW, width - HALF_WINDOW):
            chain[column] = number
            position[column] = place
            index[column] = tile * TILE_COLUMNS + place
            u[column] = (place + 0.5 - width / 2) / COLUMNS_A_HEIGHT
            column += 1
        for place in range(0, width, TILE_COLUMNS):
            left = place - width / 2
            box = Box(left, -STRIP_ROWS / 2, left + TILE_COLUMNS, STRIP_ROWS / 2)
            box = geometry.scaled(box, axis.height / COLUMNS_A_HEIGHT)
            tiles[tile].plane, tiles[tile].polarity = own.plane, own.polarity
            geometry.store(tiles[tile].rect, geometry.from_local(axis, box))
            tile += 1


@compiled
def _fill(
    rows: np.ndarray, chain: np.ndarray, position: np.ndarray, u: np.ndarray, text: np.ndarray,
    gaps: np.ndarray, edges: np.ndarray, orientation: np.ndarray, columns: np.ndarray,
) -> None:  # fmt: skip
    for index in range(len(rows)):
        column, row = columns[index], rows[index]
        column.chain, column.position, column.u = chain[row], position[row], u[row]
        column.text, column.weight = text[row], probability(np.float64(text[row]))
        column.gap = gaps[index, 0]
        column.forward = orientation[index, 0]
        column.stacked = orientation[index, 1]
        for side in range(edges.shape[1]):
            column.edges[side] = edges[index, side]
