// Repetition and compaction of a table's rows, after a scan of their counts.
#include "common.cuh"

// One thread a row of the result, which finds its source by binary search: the work is even however
// uneven the counts are.
KERNEL repeat_rows(const int* __restrict__ starts, const int* __restrict__ count, i64 size,
                   const int* __restrict__ total, i64 capacity, i64* __restrict__ rows,
                   i64* __restrict__ steps) {
    const i64 slot = thread_index();
    if (slot >= capacity) return;
    int row = 0, step = 0;
    if (slot < *total) {
        row = last_at_most(live_rows(count, size), slot, [=](int index) { return starts[index]; });
        step = int(slot) - starts[row];
    }
    rows[slot] = row;
    steps[slot] = step;
}
