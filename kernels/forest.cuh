// Union-find without locks. A node's parent is never larger than the node and only ever falls, so
// every walk ends and a tree's root is its smallest node, whatever the order of the threads.
//
// Parents change by atomicMin alone. A stale read gives an earlier parent, which belongs to the
// same set, so nothing here depends on when a write becomes visible.
#pragma once
#include "common.cuh"

// Halves the path as it goes, which keeps the trees of tall regions shallow.
DEVICE int find_root(int* parent, int node) {
    for (;;) {
        const int above = peek(parent + node);
        if (above == node) return node;
        const int further = peek(parent + above);
        if (further == above) return above;
        atomicMin(parent + node, further);
        node = further;
    }
}

DEVICE void unite(int* parent, int a, int b) {
    for (;;) {
        a = find_root(parent, a);
        b = find_root(parent, b);
        if (a == b) return;
        const int low = min(a, b), high = max(a, b);
        const int previous = atomicMin(parent + high, low);
        if (previous == high) return;
        // Another thread gave `high` a parent first. Only one link survives, so join both ends.
        a = previous;
        b = low;
    }
}
