"""Scanning: one small network looks at every narrow slice of a window, and its findings are pooled.

A perceptron on a whole window must learn each stroke anew for each place where it can stand. The
scanner learns it once, so it needs far fewer photographs. It is fitted to tell text from a single
slice. Its verdict is then left aside, and its last hidden layer serves as features.
"""

from __future__ import annotations

from typing import Any

from gpudetect.backend.protocol import Primitives
from gpudetect.classifiers import Classifier, Perceptron
from gpudetect.describe.context import BINS
from gpudetect.table import Array

SLICE = 3
"""The cell columns in a slice."""


def slices(xp: Any, context: Array, rows: int) -> Array:
    """(N, P, D): every slice of the (N, rows * columns * 8 + 1) rows that `context` gives."""
    columns = (context.shape[1] - 1) // (rows * BINS)
    grid = context[:, :-1].reshape(len(context), rows, columns, BINS).transpose(0, 2, 1, 3)
    grid = grid.reshape(len(context), columns, rows * BINS)
    places = columns - SLICE + 1
    return xp.concatenate([grid[:, start : start + places] for start in range(SLICE)], axis=2)


def scanned(ops: Primitives, scanner: Classifier, context: Array, rows: int) -> Array:
    """(N, 2 F) what the scanner finds in the slices of each `context`, pooled."""

    def scan(block: Array) -> Array:
        cut = slices(ops.xp, block, rows)
        found = findings(ops, scanner, cut.reshape(len(cut) * cut.shape[1], cut.shape[2]))
        return pooled(ops.xp, found.reshape(*cut.shape[:2], found.shape[1]))

    return ops.by_rows(scan, context)


def findings(ops: Primitives, scanner: Classifier, x: Array) -> Array:
    """(N, F) what the scanner finds in (N, D) slices."""
    if not isinstance(scanner, Perceptron):
        raise ValueError("a model's scanner must be a perceptron")
    return scanner.findings(ops, x)


def pooled(xp: Any, findings: Array) -> Array:
    """(N, 2 F): the mean and the greatest of (N, P, F) findings, over the places."""
    return xp.concatenate([findings.mean(axis=1), findings.max(axis=1)], axis=1)
