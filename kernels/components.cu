// The connected components of a graph given as pairs.
#include "forest.cuh"

// One thread a pair. Every node starts as its own parent.
KERNEL join_pairs(const i64* __restrict__ a, const i64* __restrict__ b,
                  const u8* __restrict__ linked, const int* __restrict__ count, i64 rows,
                  i64 nodes, int* parent) {
    const i64 pair = thread_index();
    if (pair >= live_rows(count, rows) || !linked[pair]) return;
    if (min(a[pair], b[pair]) < 0 || max(a[pair], b[pair]) >= nodes) return;
    unite(parent, int(a[pair]), int(b[pair]));
}

// One thread a node.
KERNEL find_roots(int* parent, i64 nodes, i64* __restrict__ roots) {
    const i64 node = thread_index();
    if (node < nodes) roots[node] = find_root(parent, int(node));
}
