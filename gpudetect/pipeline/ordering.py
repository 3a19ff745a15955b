"""From a frame's `Text` to its quads: in reading order, and in the pixels of the whole image."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpudetect.backend.jit import compiled
from gpudetect.backend.planes import Crop
from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import COS, SIN, X, Y
from gpudetect.pipeline.masks import MaskTiles
from gpudetect.pipeline.text import Text

_STEEPEST_LEVEL_TEXT = math.sin(math.radians(70))
_SURELY_SIDEWAYS = 0.25
_SHORTEST_TURNED = 2.0
"""In heights. A shorter line shows too little to be taken for sideways."""


class Boxes(NamedTuple):
    """The lines, words or characters of one image: see `gpudetect.Detections`."""

    quads: np.ndarray
    scores: np.ndarray
    parents: np.ndarray
    tiles: MaskTiles


def in_reading_order(text: Text, crop: Crop) -> Iterator[Boxes]:
    """The lines, then the words, then any characters. Each level is sorted when it is asked for.

    Lines run top to bottom, and left to right at about one height. Words and characters run along
    their parent, and have their line's score.
    """
    finer = [text.words] if text.characters is None else [text.words, text.characters]
    tiles = [text.tiles]
    if crop.left or crop.top:
        tiles = [text.tiles._replace(place=text.tiles.place + (crop.left, crop.top, 0))]  # noqa: RUF005
    for children in reversed(finer):
        tiles.insert(0, tiles[0].owned_by(children["parent"]))

    rects, stacked = text.lines["rect"].copy(), np.empty(len(text.lines), bool)
    _orient_lines(text.lines, rects, stacked)
    order = np.lexsort((rects[:, X], _rows_of_lines(rects, rects[:, Y].argsort(kind="stable"))))
    scores, parents = text.lines["score"], np.full(len(order), -1)
    for depth, own_tiles in enumerate(tiles):
        position, quads = order.argsort(), np.empty((len(order), 4, 2), np.float32)
        _quads(rects, stacked, order, *crop, quads)
        yield Boxes(quads, scores[order], parents[order], own_tiles.owned_by(position))
        if depth < len(finer):
            parent, own = finer[depth]["parent"].copy(), finer[depth]["rect"].copy()
            along, parents = _orient_children(own, parent, rects), position[parent]
            order = np.lexsort((along, parents))
            rects, stacked, scores = own, stacked[parent], scores[parent]


@compiled
def _orient_lines(lines: np.ndarray, rects: np.ndarray, stacked: np.ndarray) -> None:
    """Point each rectangle the way that its line is read, and say which lines are columns.

    Text runs to the right. Steep text is a column, unless its letters show it to lie sideways.
    """
    for row in range(len(lines)):
        line, rect = lines[row], geometry.load(rects[row])
        steep = abs(rect.sin) > _STEEPEST_LEVEL_TEXT
        sideways = rect.length > _SHORTEST_TURNED * rect.height and line.stacked < _SURELY_SIDEWAYS
        stacked[row] = steep and not sideways
        if (rect.sin if stacked[row] else line.forward if steep else rect.cos) < 0:
            rects[row, COS], rects[row, SIN] = -rect.cos, -rect.sin


@compiled
def _rows_of_lines(rects: np.ndarray, downward: np.ndarray) -> np.ndarray:
    """A number that lines at about the same height share, given their order from the top."""
    rows, number = np.empty(len(rects), np.int64), 0
    for place in range(len(downward)):
        rect = geometry.load(rects[downward[place]])
        above = geometry.load(rects[downward[max(place - 1, 0)]])
        number += rect.y - above.y > min(rect.height, above.height) / 2
        rows[downward[place]] = number
    return rows


@compiled
def _orient_children(rects: np.ndarray, parent: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Point each rectangle its parent's way, and return how far along its parent it is."""
    along = np.empty(len(rects), np.float64)
    for row in range(len(rects)):
        rect, axis = geometry.load(rects[row]), geometry.load(parents[parent[row]])
        along[row] = geometry.offsets(rect, axis)[0]
        if rect.cos * axis.cos + rect.sin * axis.sin < 0:
            rects[row, COS], rects[row, SIN] = -rect.cos, -rect.sin
    return along


@compiled
def _quads(
    rects: np.ndarray, stacked: np.ndarray, order: np.ndarray,
    left: int, top: int, width: int, height: int, quads: np.ndarray,
) -> None:  # fmt: skip
    """The corners of each rectangle, clockwise from the text's own top left, within the image."""
    for place in range(len(order)):
        rect = geometry.load(rects[order[place]])
        for number in range(4):
            x, y = geometry.corner(rect, (number - stacked[order[place]]) % 4)
            quads[place, number, 0] = min(max(x + left, 0.0), float(width))
            quads[place, number, 1] = min(max(y + top, 0.0), float(height))
