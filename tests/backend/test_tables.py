"""The primitives on tables, against brute force and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph

from gpudetect.table import Table
from tests.backend.helpers import count_of, fetch, padded, quick, rngs, without_padding

sizes = st.sampled_from([0, 1, 2, 31, 255, 256, 257, 1023, 1025])


def check_repeat(backend, counts):
    def job(ops):
        table = ops.repeat(padded(ops, counts, 9), count_of(ops, counts), "repeated")
        return {"table": table, "row": table["row"], "step": table["step"]}

    found = fetch(backend, job)
    pairs = [(row, step) for row in np.flatnonzero(counts) for step in range(int(counts[row]))]
    expected = np.array(pairs, np.int64).reshape(-1, 2)
    for name, column in zip(("row", "step"), expected.T, strict=True):
        np.testing.assert_array_equal(found["table"][name], column, strict=True)
        without_padding(found[name], len(column))


@quick
@given(rngs, sizes, st.sampled_from([0, 0.05, 0.5, 1]), st.sampled_from([bool, np.int64]))
def test_repeat(backend, rng, size, share, dtype):
    check_repeat(backend, ((rng.random(size) < share) * rng.geometric(0.2, size)).astype(dtype))


def test_compaction_of_over_a_million_rows(backend):
    check_repeat(backend, np.random.default_rng(0).random(1_100_000) < 0.001)


def random_boxes(rng, size, spread, largest):
    corners = rng.integers(-spread, spread, (size, 2))
    sides = (largest ** rng.random((size, 2))).astype(np.int64)
    return np.hstack([corners, np.minimum(corners + sides, 2**30)])


def neighbours(backend, boxes, group):
    def job(ops):
        columns = padded(ops, boxes, (-99, -99, 99, 99)), padded(ops, group, 0)
        table = ops.neighbours(*columns, count_of(ops, boxes), "pairs")
        return {"pairs": table, "b": table["b"]}

    found = fetch(backend, job)
    without_padding(found["b"], len(found["pairs"]["b"]))
    return np.column_stack([found["pairs"]["a"], found["pairs"]["b"]]).tolist()


def check_neighbours(backend, boxes, group):
    before = (boxes[:, None, :2] < boxes[None, :, 2:]).all(axis=2)
    overlap = before & before.T & (group[:, None] == group)
    assert sorted(neighbours(backend, boxes, group)) == np.argwhere(np.triu(overlap, 1)).tolist()


@quick
@given(rngs, sizes, st.sampled_from([(8, 4), (300, 64), (1000, 3000), (2**30, 2**31)]))
def test_neighbours(backend, rng, size, scale):
    check_neighbours(backend, random_boxes(rng, size, *scale), rng.choice([0, 1, 2**24], size))


def test_neighbours_at_the_extremes(backend):
    far = 2**30
    corners = [(-far, -far, 1 - far, 1 - far), (far - 1, far - 1, far, far)]
    touching = [(0, 0, 4, 4), (4, 0, 8, 4), (0, 4, 4, 8), (3, 3, 5, 5)]
    boxes = np.array([(-far, -far, far, far)] * 2 + corners + touching + [(1, 1, 3, 3)] * 70)
    check_neighbours(backend, boxes, np.zeros(len(boxes), np.int64))


def test_neighbours_come_in_the_same_order_on_every_run(backend):
    boxes, group = random_boxes(np.random.default_rng(0), 600, 100, 40), np.zeros(600, np.int64)
    first = neighbours(backend, boxes, group)
    assert len(first) > 1000
    assert neighbours(backend, boxes, group) == first


def check_components(backend, ends, linked, size):
    def job(ops):
        columns = {"a": padded(ops, ends[:, 0], 0), "b": padded(ops, ends[:, 1], size - 1)}
        pairs = Table(columns, count_of(ops, ends))
        return {"roots": ops.components(pairs, padded(ops, linked, True), size)}

    graph = coo_array((np.ones(linked.sum()), tuple(ends[linked].T)), (size, size))
    _, labels = csgraph.connected_components(graph, directed=False)
    smallest = np.unique(labels, return_index=True)[1][labels]
    np.testing.assert_array_equal(fetch(backend, job)["roots"], smallest, strict=True)


@quick
@given(rngs, sizes, sizes.filter(bool))
def test_components(backend, rng, pairs, size):
    ends = np.sort(rng.integers(0, size, (pairs, 2)), axis=1)
    check_components(backend, ends, rng.random(pairs) < 0.7, size)


@pytest.mark.parametrize("shape", ["chain", "star"])
def test_components_where_every_link_counts(backend, shape):
    nodes = np.arange(2999)
    ends = np.column_stack([nodes, nodes + 1 if shape == "chain" else np.full(2999, 2999)])
    check_components(backend, ends, np.ones(2999, bool), 3000)


@pytest.mark.parametrize(
    ("how", "function", "empty"), [("sum", sum, 0), ("min", min, 2**62), ("max", max, -(2**62))]
)
@quick
@given(rngs, sizes, st.integers(1, 5), st.sampled_from([0, 1, 40]))
def test_reduce(backend, how, function, empty, rng, rows, columns, size):
    values, group = rng.integers(-(2**50), 2**50, (rows, columns)), rng.integers(-2, size + 2, rows)

    def job(ops):
        arguments = padded(ops, values), padded(ops, group, 0), count_of(ops, values)
        return {"out": ops.reduce(how, *arguments, size)}

    found = fetch(backend, job)["out"]
    assert (found.shape, found.dtype) == ((size, columns), np.int64)
    for index, column in np.ndindex(found.shape):
        assert found[index, column] == function([empty, *values[group == index, column].tolist()])
