"""Disjoint sets as a forest, in which a node's parent is never larger than the node."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpudetect.backend.jit import jitable


@jitable
def unite(parent: np.ndarray, a: Any, b: Any) -> None:
    """Merge two nodes' sets under the smaller of their roots, halving the paths on the way."""
    a, b = np.uint32(a), np.uint32(b)
    while parent[a] != a:
        parent[a] = parent[np.uint32(parent[a])]
        a = np.uint32(parent[a])
    while parent[b] != b:
        parent[b] = parent[np.uint32(parent[b])]
        b = np.uint32(parent[b])
    parent[max(a, b)] = min(a, b)
