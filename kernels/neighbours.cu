// Overlapping boxes, through a hierarchy of hashed grids.
//
// Level k has square cells of side 2^k. A box is filed once: on the lowest level whose cells are as
// large as it is, in the cell of its top left corner. It then looks for partners on its own level
// and on those above, in at most 3x3 cells of each. So a pair is found by its smaller box alone.
#include "common.cuh"

struct Box {
    i64 x0, y0, x1, y1;
};

struct __align__(8) Entry {
    int x0, y0, x1, y1, group, row;
};

struct Cell {
    int group, level, x, y;
};

DEVICE Entry entry_of(const Box* boxes, const i64* groups, i64 row) {
    const Box box = boxes[row];
    return {int(box.x0), int(box.y0), int(box.x1), int(box.y1), int(groups[row]), int(row)};
}

DEVICE Cell cell_of(const Entry& entry) {
    const i64 side = max(i64(entry.x1) - entry.x0, i64(entry.y1) - entry.y0);
    const int level = side > 1 ? min(32 - __clz(int(side - 1)), 31) : 0;
    return {entry.group, level, entry.x0 >> level, entry.y0 >> level};
}

// `buckets` is a power of two.
DEVICE int bucket_of(const Cell& cell, i64 buckets) {
    u32 hash = u32(cell.group) * 32 + cell.level;
    hash = (hash * 0x9e3779b1u ^ u32(cell.y)) * 0x85ebca6bu;
    hash = (hash ^ hash >> 15 ^ u32(cell.x)) * 0xc2b2ae35u;
    return int((hash ^ hash >> 16) & u32(buckets - 1));
}

// One thread a box. Counts the boxes of each bucket and notes the levels in use, both from zero.
KERNEL count_boxes(const Box* __restrict__ boxes, const i64* __restrict__ groups,
                   const int* __restrict__ count, i64 size, i64 buckets, i64* loads, u32* levels,
                   int* __restrict__ arrivals) {
    const i64 row = thread_index();
    if (row >= live_rows(count, size)) return;
    const Cell cell = cell_of(entry_of(boxes, groups, row));
    arrivals[row] = int(atomicAdd(reinterpret_cast<u64*>(loads + bucket_of(cell, buckets)), 1ull));
    if (!(peek(levels) >> cell.level & 1)) atomicOr(levels, 1u << cell.level);
}

// One thread a box. Lists each bucket's rows in the order in which they happened to arrive.
KERNEL file_boxes(const Box* __restrict__ boxes, const i64* __restrict__ groups,
                  const int* __restrict__ count, i64 size, i64 buckets,
                  const int* __restrict__ starts, const int* __restrict__ arrivals,
                  int* __restrict__ filed) {
    const i64 row = thread_index();
    if (row >= live_rows(count, size)) return;
    const int bucket = bucket_of(cell_of(entry_of(boxes, groups, row)), buckets);
    filed[starts[bucket] + arrivals[row]] = int(row);
}

// One thread a box. Its rank among its bucket's rows is its place, the same on every run.
KERNEL order_boxes(const Box* __restrict__ boxes, const i64* __restrict__ groups,
                   const int* __restrict__ count, i64 size, i64 buckets,
                   const int* __restrict__ starts, const int* __restrict__ filed,
                   Entry* __restrict__ entries) {
    const i64 row = thread_index();
    if (row >= live_rows(count, size)) return;
    const Entry entry = entry_of(boxes, groups, row);
    const int bucket = bucket_of(cell_of(entry), buckets);
    int place = starts[bucket];
    for (int i = starts[bucket]; i < starts[bucket + 1]; ++i) place += filed[i] < row;
    entries[place] = entry;
}

// Calls visit(row) for each partner that `own` reports, in an order that hashing does not affect.
template <class Visit>
DEVICE void for_each_partner(const Entry& own, i64 buckets, const int* starts, const Entry* entries,
                             u32 levels, Visit visit) {
    const int own_level = cell_of(own).level;
    for (levels &= ~0u << own_level; levels; levels &= levels - 1) {
        const int level = __ffs(levels) - 1;
        const i64 reach = (1ll << level) - 1;
        for (i64 y = (own.y0 - reach) >> level; y <= (own.y1 - 1ll) >> level; ++y) {
            for (i64 x = (own.x0 - reach) >> level; x <= (own.x1 - 1ll) >> level; ++x) {
                const int bucket = bucket_of({own.group, level, int(x), int(y)}, buckets);
                for (int i = starts[bucket]; i < starts[bucket + 1]; ++i) {
                    const Entry other = entries[i];
                    const Cell cell = cell_of(other);
                    const bool in_cell = cell.group == own.group && cell.level == level &&
                                         cell.x == x && cell.y == y;
                    const bool overlaps = other.x0 < own.x1 && own.x0 < other.x1 &&
                                          other.y0 < own.y1 && own.y0 < other.y1;
                    const bool ours = level > own_level || other.row > own.row;
                    if (in_cell && overlaps && ours) visit(other.row);
                }
            }
        }
    }
}

// One thread a box. A scan of `partners` then gives each box its stretch of the result.
KERNEL count_pairs(const Box* __restrict__ boxes, const i64* __restrict__ groups,
                   const int* __restrict__ count, i64 size, i64 buckets,
                   const int* __restrict__ starts, const Entry* __restrict__ entries,
                   const u32* __restrict__ levels, i64* __restrict__ partners) {
    const i64 row = thread_index();
    if (row >= live_rows(count, size)) return;
    int found = 0;
    const Entry own = entry_of(boxes, groups, row);
    for_each_partner(own, buckets, starts, entries, *levels, [&](int) { ++found; });
    partners[row] = found;
}

// One thread a box, which repeats its search and stores the pairs that fit.
KERNEL list_pairs(const Box* __restrict__ boxes, const i64* __restrict__ groups,
                  const int* __restrict__ count, i64 size, i64 buckets,
                  const int* __restrict__ starts, const Entry* __restrict__ entries,
                  const u32* __restrict__ levels, const int* __restrict__ first_pair, i64 capacity,
                  i64* __restrict__ a, i64* __restrict__ b) {
    const i64 row = thread_index();
    if (row >= live_rows(count, size)) return;
    i64 pair = first_pair[row];
    const Entry own = entry_of(boxes, groups, row);
    for_each_partner(own, buckets, starts, entries, *levels, [&](int other) {
        if (pair >= capacity) return;
        a[pair] = min(own.row, other);
        b[pair] = max(own.row, other);
        ++pair;
    });
}
