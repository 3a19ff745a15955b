// Reductions by group. They are in integers, so the order of the atomics does not matter.
#include "common.cuh"

// One thread a value, so that a warp's loads and its atomics on one group are contiguous. `results`
// starts out filled with the value of an empty group. An atomic that could change nothing is left
// out: an extreme only moves one way, so even a stale read of it proves that.
template <class Combine>
DEVICE void reduce_by_group(const i64* values, const i64* groups, const int* count, i64 rows,
                            i64 columns, i64 size, i64* results, Combine combine) {
    const i64 item = thread_index(), row = item / columns;
    if (row >= live_rows(count, rows)) return;
    const i64 group = groups[row];
    if (group < 0 || group >= size) return;
    combine(results + group * columns + item % columns, values[item]);
}

KERNEL reduce_sum(const i64* values, const i64* groups, const int* count, i64 rows, i64 columns,
                  i64 size, i64* results) {
    reduce_by_group(values, groups, count, rows, columns, size, results,
                    [](i64* result, i64 value) {
                        if (value) atomic_add(result, value);
                    });
}

KERNEL reduce_min(const i64* values, const i64* groups, const int* count, i64 rows, i64 columns,
                  i64 size, i64* results) {
    reduce_by_group(values, groups, count, rows, columns, size, results,
                    [](i64* result, i64 value) {
                        if (value < peek(result)) atomicMin(result, value);
                    });
}

KERNEL reduce_max(const i64* values, const i64* groups, const int* count, i64 rows, i64 columns,
                  i64 size, i64* results) {
    reduce_by_group(values, groups, count, rows, columns, size, results,
                    [](i64* result, i64 value) {
                        if (value > peek(result)) atomicMax(result, value);
                    });
}
