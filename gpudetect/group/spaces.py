"""Which gaps end a word. A window sees a few letters, but a space is wide only for its own line."""

from __future__ import annotations

from typing import Any

from gpudetect.backend.protocol import Primitives
from gpudetect.relations import mean_by, previous, stretches
from gpudetect.table import Array, Table

_NEIGHBOURS = 4
_LEAST_ODDS, _MOST_ODDS = -4.0, 8.0
_INK, _PAPER = 0.3, 0.7


def blanks(xp: Any, darkest: Array) -> Array:
    """(N, 8) from the shades of windows' pixel columns, for runs of 2, 3, 5 and 8 without ink.

    Each length has two columns: whether a run lies at the middle, and the share of places with one.
    """
    blank, parts = xp.clip((darkest - _INK) / (_PAPER - _INK), 0, 1), []
    for step in (1, 1, 2, 3):
        blank = xp.minimum(blank[:, step:], blank[:, :-step])
        margin = blank.shape[1] // 2 - 3
        parts += [blank[:, margin:-margin].max(axis=1), blank.mean(axis=1)]
    return xp.stack(parts, axis=1)


def candidates(ops: Primitives, columns: Table) -> tuple[Array, Array]:
    """Which columns of text might be spaces, and the (N, D) features of all.

    These are the scores of each column's neighbours, and its gaps beside those of its whole run.
    """
    xp, cell, row = ops.xp, columns["cell"], ops.xp.arange(columns.capacity)
    steps = xp.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    near = xp.clip(row[:, None] + steps, 0, columns.count - 1)
    beside = cell[near] == cell[:, None] + steps
    gaps, text = (
        xp.where(beside, xp.clip(columns[name], -_MOST_ODDS, _MOST_ODDS)[near], absent)
        for name, absent in (("gaps", -_MOST_ODDS), ("odds", _LEAST_ODDS))
    )
    before, own, after = gaps[:, _NEIGHBOURS - 1 : _NEIGHBOURS + 2].T
    peak = ((own >= before) & (own > after)).astype(xp.float32)

    run, runs = stretches(ops, columns, columns["run"] != previous(ops, columns["run"]), "runs")
    done = (row - runs["first"][run]).astype(xp.float32)
    values = xp.stack([done, peak, peak * own, own, own * own / _MOST_ODDS], axis=1)
    values = xp.concatenate([values, columns["blanks"]], axis=1)
    means = mean_by(ops, values, run, columns.count, runs.capacity)[run]
    ends = xp.stack([done, 2 * means[:, 0] - done], axis=1)
    ends = xp.log(xp.maximum(ends, 0) + 1)
    parts = gaps, text[:, ::2], ends, means[:, 1:], columns["blanks"]
    return ((peak > 0) | (own > 0)) & (own > _LEAST_ODDS), xp.concatenate(parts, axis=1)
