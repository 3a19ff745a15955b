"""Non-maximum suppression of text found twice: on two levels, channels or polarities."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.jit import compiled
from gpudetect.pipeline import geometry
from gpudetect.pipeline.graphs import overlapping_pairs, search_boxes, store_search_box

MAX_OVERLAP = 0.4
_SMALL_PRINT = 0.35
_WEIGHT_IF_SURE = 2 / 3
_WEIGHT_IF_ENCLOSING = 0.6
_ROUNDS = 3


def suppress_overlaps(lines: np.ndarray, sure_above: float) -> np.ndarray:
    """Which `LINE` records have at most `MAX_OVERLAP` of their area under better ones.

    The better line has more evidence times score, or else comes first. One that lies inside a line
    hides it too, at a lower weight. One that is itself suppressed hides nothing, so the question
    is asked three times: first of all rivals, then of those that the last answer kept.

    A line's box has room for other text, as between its descenders. So more of it is needed to
    hide a line that scores over ``sure_above``, and it does not hide one that is also far smaller.
    """
    boxes, kept = search_boxes(len(lines)), np.ones(len(lines), bool)
    _bounds(lines, boxes)
    _suppress(lines, overlapping_pairs(boxes), sure_above, kept)
    return kept


@compiled
def _bounds(lines: np.ndarray, boxes: np.ndarray) -> None:
    for row in range(len(lines)):
        store_search_box(boxes[row], geometry.bounds(geometry.load(lines[row].rect)), np.int64(0))


@compiled
def _suppress(lines: np.ndarray, pairs: np.ndarray, sure_above: float, kept: np.ndarray) -> None:
    hidden = np.empty(len(lines), np.float64)
    for _ in range(_ROUNDS):
        for row in range(len(lines)):
            hidden[row] = 0
        for pair in range(len(pairs)):
            winner, loser = pairs[pair, 0], pairs[pair, 1]
            if (
                lines[winner].evidence * lines[winner].score
                < lines[loser].evidence * lines[loser].score
            ):
                winner, loser = loser, winner
            if not kept[winner]:
                continue
            over, under = geometry.load(lines[winner].rect), geometry.load(lines[loser].rect)
            share = geometry.share_inside(under, over)
            if lines[loser].score > sure_above:
                share *= 0.0 if under.height < _SMALL_PRINT * over.height else _WEIGHT_IF_SURE
            hidden[loser] += max(share, _WEIGHT_IF_ENCLOSING * geometry.share_inside(over, under))
        for row in range(len(lines)):
            kept[row] = hidden[row] <= MAX_OVERLAP
