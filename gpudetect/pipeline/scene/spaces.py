"""Which gaps end a word. A window sees a few letters, but a space is wide only for its own line."""

from __future__ import annotations

import math

import numpy as np

from gpudetect.backend.hog import COLUMNS_A_HEIGHT
from gpudetect.backend.jit import compiled, jitable
from gpudetect.pipeline.classify import clipped
from gpudetect.pipeline.scene.strips import BLANK_FEATURES

_NEIGHBOURS = 4
_LEAST_LOGIT, _MOST_LOGIT = -4.0, 8.0
_RUN_FEATURES = 4 + BLANK_FEATURES
SPACE_FEATURES = (2 * _NEIGHBOURS + 1) + (_NEIGHBOURS + 1) + 2 + _RUN_FEATURES + BLANK_FEATURES


@compiled
def split_runs(columns: np.ndarray, bridge: float) -> np.ndarray:
    """Cut `COLUMN` records into runs, where a chain ends or has ``bridge`` heights without text.

    Returns the first row of each run, and then the number of rows.
    """
    starts, count = np.empty(len(columns) + 1, np.int64), 0
    for row in range(len(columns)):
        column, before = columns[row], columns[max(row - 1, 0)]
        skipped = column.position - before.position - 1
        if row == 0 or column.chain != before.chain or skipped > bridge * COLUMNS_A_HEIGHT:
            starts[count], count = row, count + 1
    starts[count] = len(columns)
    return starts[: count + 1]


def possible_spaces(columns: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the columns that might be spaces, and their features for the network ``spaces``.

    The features are the gap and text logits of a column's neighbours, its distances from the ends
    of its run, the gaps and blanks of that whole run, and its own blanks.
    """
    rows = np.empty(len(columns), np.int64)
    features = np.empty((len(columns), SPACE_FEATURES), np.float32)
    count = _describe_spaces(columns, runs, rows, features)
    return rows[:count], features[:count]


@jitable
def _neighbour(columns: np.ndarray, row: int, step: int | np.int64) -> tuple[float, float]:
    """The gap and text logits ``step`` columns along, or low ones if the text breaks off before."""
    own, other = columns[row], columns[min(max(row + step, 0), len(columns) - 1)]
    exists = 0 <= row + step < len(columns)
    if exists and other.chain == own.chain and other.position == own.position + step:
        return clipped(other.gap, _MOST_LOGIT), clipped(other.text, _MOST_LOGIT)
    return -_MOST_LOGIT, _LEAST_LOGIT


@jitable
def _is_peak(columns: np.ndarray, row: int) -> bool:
    own, one = clipped(columns[row].gap, _MOST_LOGIT), np.int64(1)
    return own >= _neighbour(columns, row, -one)[0] and own > _neighbour(columns, row, one)[0]


@compiled
def _describe_spaces(
    columns: np.ndarray, runs: np.ndarray, rows: np.ndarray, features: np.ndarray
) -> int:
    count, sums = 0, np.empty(_RUN_FEATURES, np.float64)
    for run in range(len(runs) - 1):
        start, stop, first_space = runs[run], runs[run + 1], count
        for index in range(_RUN_FEATURES):
            sums[index] = 0
        for row in range(start, stop):
            gap, peak = clipped(columns[row].gap, _MOST_LOGIT), _is_peak(columns, row)
            sums[0] += peak
            sums[1] += peak * gap
            sums[2] += gap
            sums[3] += gap * gap / _MOST_LOGIT
            for index in range(BLANK_FEATURES):
                sums[4 + index] += columns[row].blanks[index]
            if (peak or gap > 0) and gap > _LEAST_LOGIT:
                rows[count], count = row, count + 1

        for space in range(first_space, count):
            row, out = rows[space], features[space]
            for index in range(2 * _NEIGHBOURS + 1):
                out[index], text = _neighbour(columns, row, index - _NEIGHBOURS)
                if index % 2 == 0:
                    out[2 * _NEIGHBOURS + 1 + index // 2] = text
            at = 3 * _NEIGHBOURS + 2
            out[at], out[at + 1] = math.log(row - start + 1), math.log(stop - row)
            for index in range(_RUN_FEATURES):
                out[at + 2 + index] = sums[index] / (stop - start)
            for index in range(BLANK_FEATURES):
                out[at + 2 + _RUN_FEATURES + index] = columns[row].blanks[index]
    return count
