"""From a batch's tables on the host to each image's `Detections`, in reading order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpudetect import geometry
from gpudetect.detections import Detections, Level
from gpudetect.geometry import COS, HEIGHT, LENGTH, SIN, X, Y
from gpudetect.ink import Ink
from gpudetect.table import Table

_STEEPEST_LEVEL_TEXT = np.sin(np.radians(70))
_SURELY_SIDEWAYS = 0.25
_SHORTEST_TURNED = 2.0
"""In heights. A shorter line shows too little to be taken for sideways."""


class View(NamedTuple):
    """Where the pixels that were searched lie in their image."""

    width: int
    height: int
    left: int = 0
    top: int = 0


class _Sorted(NamedTuple):
    """One level of a whole batch, in reading order."""

    rect: np.ndarray
    """Pointing the way that the text is read."""
    stacked: np.ndarray
    """Whether the text is a column of upright characters."""
    score: np.ndarray
    frame: np.ndarray
    parent: np.ndarray
    position: np.ndarray
    """Where each row of the unsorted table went."""


def assemble(tables: dict[str, Table], views: Sequence[View]) -> list[dict[Level, Detections]]:
    """The lines, words and characters of each frame."""
    lines = _sorted_lines(tables["lines"])
    words = _sorted_children(tables["words"], "line", lines)
    letters = _sorted_children(tables["letters"], "word", words)
    owner = letters.position[tables["ink"]["letter"]]
    tiles = np.argsort(owner, kind="stable")

    frames = np.arange(len(views) + 1)
    shifts = np.array([(view.left, view.top) for view in views], np.float32)
    limits = np.array([(view.width, view.height) for view in views], np.float32)
    levels: dict[Level, _Sorted] = {"char": letters, "word": words, "line": lines}
    starts = [np.searchsorted(level.frame, frames) for level in levels.values()] + [0 * frames]
    quads = [
        np.clip(quads_of(of.rect, of.stacked) + shifts[of.frame, None], 0, limits[of.frame, None])
        for of in levels.values()
    ]
    tile_starts = np.searchsorted(owner[tiles], starts[0])

    results = []
    for frame, view in enumerate(views):
        own = tiles[tile_starts[frame] : tile_starts[frame + 1]]
        place = tables["ink"]["place"][own] + (view.left, view.top, 0)
        ink = Ink(owner[own] - starts[0][frame], place, tables["ink"]["bits"][own])
        found = {}
        for depth, (name, level) in enumerate(levels.items()):
            rows = slice(starts[depth][frame], starts[depth][frame + 1])
            parents = level.parent[rows] - starts[depth + 1][frame]
            boxes = quads[depth][rows], level.score[rows], np.arange(len(parents)), parents
            found[name] = Detections(*boxes, view.width, view.height, name, ink)
            ink = ink.owned_by(parents)
        results.append(found)
    return results


def quads_of(rect: np.ndarray, stacked: np.ndarray | None = None) -> np.ndarray:
    """(N, 4, 2) corners, clockwise from the text's own top left."""
    quads = geometry.corners(np, rect)
    if stacked is not None:
        quads[stacked] = np.roll(quads[stacked], 1, axis=1)
    return np.asarray(quads)


def _readable(lines: Table) -> tuple[np.ndarray, np.ndarray]:
    """The lines' rectangles pointing the way that they are read, and which are stacked.

    Text runs to the right. Steep text is a column, unless its letters show it to lie sideways.
    """
    rect = lines["rect"].copy()
    along, across = lines.columns.get("bearing", np.full((len(rect), 2), (0.0, 1.0))).T
    steep = np.abs(rect[:, SIN]) > _STEEPEST_LEVEL_TEXT
    long = rect[:, LENGTH] > _SHORTEST_TURNED * rect[:, HEIGHT]
    stacked = steep & ~(long & (across < _SURELY_SIDEWAYS))
    way = np.select([stacked, steep], [rect[:, SIN], along], rect[:, COS])
    rect[way < 0, COS:] *= -1
    return rect, stacked


def _sorted_lines(table: Table) -> _Sorted:
    """Top to bottom, and left to right among lines at about the same height."""
    (rect, stacked), frame = _readable(table), table["frame"]
    order = np.lexsort((rect[:, Y], frame))
    y, height = rect[order, Y], rect[order, HEIGHT]
    new_row = np.ones(len(order), bool)
    new_row[1:] = np.diff(y) > np.minimum(height[1:], height[:-1]) / 2
    order = order[np.lexsort((rect[order, X], np.cumsum(new_row), frame[order]))]
    no_parent = np.full(len(order), -1)
    facts = stacked[order], table["score"][order], frame[order]
    return _Sorted(rect[order], *facts, no_parent, np.argsort(order))


def _sorted_children(table: Table, link: str, parents: _Sorted) -> _Sorted:
    """By parent, and along it. Words and characters have their line's score."""
    rect, parent = table["rect"].copy(), parents.position[table[link]]
    rect[(rect[:, COS:] * parents.rect[parent, COS:]).sum(axis=1) < 0, COS:] *= -1
    order = np.lexsort((geometry.offsets(rect, parents.rect[parent])[0], parent))
    parent = parent[order]
    facts = parents.stacked[parent], parents.score[parent], parents.frame[parent]
    return _Sorted(rect[order], *facts, parent, np.argsort(order))
