"""Scanning, against plain loops."""

import numpy as np
import pytest

from gpudetect.model.classifiers import Linear, MLP
from gpudetect.scanning import scanned
from gpudetect.table import Table
from tests.pictures import CPU

ROWS, COLUMNS, BINS = 2, 7, 8


def network(rng):
    size = 3 * ROWS * BINS
    shapes = (size,), (size,), (size + 1, 9), (10, 5), (6, 1)
    return MLP(*(rng.normal(0, 0.5, shape).astype(np.float32) for shape in shapes))


def findings_in(scanner, grid):
    for start in range(COLUMNS - 2):
        x = np.concatenate([grid[:, column].ravel() for column in range(start, start + 3)])
        x = (x - scanner.mean) * scanner.scale
        for layer in (scanner.first, scanner.second):
            x = np.maximum(np.append(x, 1) @ layer, 0)
        yield x


def context_of(grids):
    return np.column_stack([grids.reshape(len(grids), -1), np.ones(len(grids))]).astype(np.float32)


def test_findings_are_pooled_over_every_slice(backend):
    rng = np.random.default_rng(0)
    scanner, grids = network(rng), rng.random((20, ROWS, COLUMNS, BINS))

    def job(ops):
        found = scanned(ops, scanner, ops.upload(context_of(grids)), ROWS)
        return {"out": Table({"found": found}, ops.upload(np.array([len(grids)], np.int32)))}

    each = np.array([list(findings_in(scanner, grid)) for grid in grids])
    expected = np.hstack([each.mean(axis=1), each.max(axis=1)])
    np.testing.assert_allclose(backend.run(job)["out"]["found"], expected, atol=1e-4)


def test_a_stroke_gives_the_same_findings_wherever_it_stands():
    rng = np.random.default_rng(1)
    grids = np.zeros((3, ROWS, COLUMNS, BINS))
    grids[[0, 1, 2], :, [2, 3, 4]] = rng.random((ROWS, BINS))
    grids = np.concatenate([grids, 0 * grids[:1]])
    first, *moved, blank = scanned(CPU, network(rng), context_of(grids), ROWS)
    np.testing.assert_allclose(moved, [first, first], atol=1e-5)
    assert np.abs(first - blank).max() > 0.1


def test_another_kind_of_scanner_is_refused():
    linear = Linear(np.zeros(3 * ROWS * BINS, np.float32), np.zeros(1, np.float32))
    with pytest.raises(ValueError, match="scanner must be a perceptron"):
        scanned(CPU, linear, context_of(np.zeros((1, ROWS, COLUMNS, BINS))), ROWS)
