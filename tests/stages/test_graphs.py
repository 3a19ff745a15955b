"""Overlapping boxes against brute force, and connected components against SciPy."""

import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

from gpudetect.pipeline.geometry import Box
from gpudetect.pipeline.graphs import (
    connected_components,
    overlapping_pairs,
    search_boxes,
    store_search_box,
)


def brute_force(boxes):
    a, b = boxes[:, None], boxes[None]
    overlap = ((a[..., :2] < b[..., 2:4]) & (b[..., :2] < a[..., 2:4])).all(axis=2)
    return np.argwhere(np.triu(overlap & (a[..., 4] == b[..., 4]), 1)).tolist()


@pytest.mark.parametrize("origin", [0, -(2**30) + 1, 2**30 - 1000])
@pytest.mark.parametrize(
    ("count", "field"),
    [(0, (9, 9)), (1, (9, 9)), (200, (400, 20)), (200, (20, 400)), (300, (2, 2))],
    ids=["none", "one", "wide", "tall", "heap"],
)
def test_pairs_are_those_that_brute_force_finds(count, field, origin):
    rng = np.random.default_rng(count)
    start = origin + rng.integers(0, field, (count, 2))
    stop = start + rng.integers(1, 12, (count, 2))
    boxes = np.column_stack([start, stop, rng.integers(0, 3, count)])
    pairs = overlapping_pairs(boxes)
    assert pairs.shape[1] == 2
    assert sorted(pairs.tolist()) == brute_force(boxes)


def test_a_search_box_covers_every_pixel_that_it_touches():
    boxes = search_boxes(1)
    store_search_box(boxes[0], Box(-0.5, 2.0, 3.2, 7.9), 5)
    assert boxes.tolist() == [[-1, 2, 4, 8, 5]]


@pytest.mark.parametrize("links", [0, 50, 300, 2000])
def test_components_are_scipys_in_the_order_of_their_first_nodes(links):
    rng = np.random.default_rng(links)
    pairs, linked = rng.integers(0, 200, (links, 2)), rng.random(links) < 0.6
    graph = coo_array((np.ones(linked.sum()), tuple(pairs[linked].T)), (200, 200))
    expected_count, expected = csgraph.connected_components(graph, directed=False)
    component, count = connected_components(200, pairs, linked)
    assert count == expected_count
    np.testing.assert_array_equal(component[:, None] == component, expected[:, None] == expected)
    assert list(dict.fromkeys(component.tolist())) == list(range(count))


def test_no_nodes_make_no_components():
    component, count = connected_components(0, np.zeros((0, 2), np.int64), np.zeros(0, bool))
    assert (len(component), count) == (0, 0)
