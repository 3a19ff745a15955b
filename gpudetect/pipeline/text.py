"""One frame's lines, words and characters, which refer to each other."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.pipeline.geometry import RECT_FIELD
from gpudetect.pipeline.masks import MaskTiles

LINE = np.dtype(
    [
        ("plane", np.int32),
        ("polarity", np.int32),
        RECT_FIELD,
        ("evidence", np.float32),
        ("score", np.float32),
        ("forward", np.float32),
        ("stacked", np.float32),
    ],
    align=True,
)
"""A line, which shows best in the pyramid of ``plane``.

``evidence`` is how much text it holds, which ranks overlapping lines. ``forward`` is positive if
its letters run the way that its rectangle points, and negative if against it. ``stacked`` is near
1 if they stand across it, as in a column of upright characters, and near 0 if they run along it.
"""

CHILD = np.dtype([("parent", np.int64), RECT_FIELD], align=True)
"""A word with the row of its line, or a character with the row of its word."""


class Text(NamedTuple):
    """What a pipeline found in one frame, in no particular order."""

    lines: np.ndarray
    words: np.ndarray
    characters: np.ndarray | None
    """None if they were not asked for."""
    tiles: MaskTiles
    """Owned by the characters or, without them, by the words."""

    @classmethod
    def empty(cls) -> Text:
        """No text."""
        return cls(np.zeros(0, LINE), np.zeros(0, CHILD), np.zeros(0, CHILD), MaskTiles.empty())


def children_of(children: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `CHILD` records of the ``kept`` parents, renumbered, and a mask of which they are."""
    chosen = kept[children["parent"]]
    children = children.compress(chosen)
    children["parent"] = kept.cumsum()[children["parent"]] - 1
    return children, chosen
