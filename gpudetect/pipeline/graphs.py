"""Which boxes overlap, and which nodes their links connect."""

from __future__ import annotations

import math

import numpy as np

from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.union_find import unite
from gpudetect.pipeline.geometry import Box

GROUP = 4
"""The column of a search box that says which others it may pair with."""


def search_boxes(count: int) -> np.ndarray:
    """Room for the (N, 5) int64 boxes that `overlapping_pairs` takes."""
    return np.empty((count, 5), np.int64)


@jitable
def store_search_box(row: np.ndarray, box: Box, group: int | np.int64) -> None:
    """Write a box as the whole pixels that it touches."""
    row[0], row[1] = math.floor(box.left), math.floor(box.top)
    row[2], row[3], row[GROUP] = math.floor(box.right) + 1, math.floor(box.bottom) + 1, group


def overlapping_pairs(boxes: np.ndarray) -> np.ndarray:
    """(P, 2) int64: the rows ``a < b`` of one group whose boxes overlap.

    A box is (x0, y0, x1, y1, group) in int64, not empty, with exclusive ends, and within 2**30 of
    zero. Each group is swept along the axis on which its boxes overlap least.
    """
    starts = np.empty(len(boxes), np.int64)
    axis = _sweep_keys(boxes, starts)
    return _sweep(boxes, starts.argsort(), axis)


@compiled
def connected_components(
    nodes: int, pairs: np.ndarray, linked: np.ndarray
) -> tuple[np.ndarray, int]:
    """Each node's component over the ``linked`` pairs, and how many there are.

    Components are numbered in the order of their first nodes.
    """
    component, count = np.empty(nodes, np.int64), 0
    for node in range(nodes):
        component[node] = node
    for pair in range(len(pairs)):
        if linked[pair]:
            unite(component, pairs[pair, 0], pairs[pair, 1])
    for node in range(nodes):  # A parent comes before its children, so it has its number by then.
        if component[node] == node:
            component[node], count = count, count + 1
        else:
            component[node] = component[component[node]]
    return component, count


@compiled
def _sweep_keys(boxes: np.ndarray, keys: np.ndarray) -> int:
    """Choose the axis, and give each box a key that sorts by group and then along it."""
    axis, least = 0, np.inf
    for candidate in range(2):
        total, low, high = 0, 2**31, -(2**31)
        for row in range(len(boxes)):
            total += boxes[row, candidate + 2] - boxes[row, candidate]
            low, high = min(low, boxes[row, candidate]), max(high, boxes[row, candidate])
        if total / (high - low + 1) < least:
            axis, least = candidate, total / (high - low + 1)
    for row in range(len(boxes)):
        keys[row] = (boxes[row, GROUP] << 32) + boxes[row, axis]
    return axis


@compiled
def _sweep(boxes: np.ndarray, order: np.ndarray, axis: int) -> np.ndarray:
    count, found = len(order), 0
    ordered = np.empty((4, count), np.int64)
    for place in range(count):
        row = order[place]
        ordered[0, place] = (boxes[row, GROUP] << 32) + boxes[row, axis]
        ordered[1, place] = (boxes[row, GROUP] << 32) + boxes[row, axis + 2]
        ordered[2, place], ordered[3, place] = boxes[row, 1 - axis], boxes[row, 3 - axis]
    pairs = np.empty((16 * count, 2), np.int64)
    for place in range(count):
        if found + count > len(pairs):
            pairs, full = np.empty((2 * len(pairs), 2), np.int64), pairs
            for pair in range(found):
                pairs[pair, 0], pairs[pair, 1] = full[pair, 0], full[pair, 1]
        row, stop, low, high = order[place], ordered[1, place], ordered[2, place], ordered[3, place]
        for other in range(np.uint64(place + 1), np.uint64(count)):
            if ordered[0, other] >= stop:
                break
            # Every pair is written, and only a true one is kept, which takes no branch.
            at = np.uint64(found)
            pairs[at, 0], pairs[at, 1] = min(row, order[other]), max(row, order[other])
            found += (ordered[2, other] < high) & (low < ordered[3, other])
    return pairs[:found]
