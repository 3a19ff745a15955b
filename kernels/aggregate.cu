// Reductions of real numbers by group, in fixed point: see gpudetect/relations.py.
#include "aggregate.cuh"
#include "views.cuh"

// One thread for each row and each column of `totals`, which start out as those of an empty group.
template <class Combine>
DEVICE void gather_by_group(const View& groups, const int* count, i64 rows, i64 columns, i64 size,
                            i64* totals, Combine combine) {
    const i64 row = thread_index() / columns, column = thread_index() - row * columns;
    if (row >= live_rows(count, rows)) return;
    const i64 group = read_as<i64>(groups, row);
    if (group >= 0 && group < size) combine(totals + group * columns + column, row, column);
}

KERNEL gather_sum(View values, View groups, const int* count, i64 rows, i64 columns, i64 size,
                  i64* totals) {
    gather_by_group(groups, count, rows, columns, size, totals, [&](i64* total, i64 row, i64 k) {
        add_to(total, to_fixed(read_as(values, row, k)));
    });
}

KERNEL gather_min(View values, View groups, const int* count, i64 rows, i64 columns, i64 size,
                  i64* totals) {
    gather_by_group(groups, count, rows, columns, size, totals, [&](i64* total, i64 row, i64 k) {
        const i64 value = to_fixed(read_as(values, row, k));
        if (value < peek(total)) atomicMin(total, value);
    });
}

KERNEL gather_max(View values, View groups, const int* count, i64 rows, i64 columns, i64 size,
                  i64* totals) {
    gather_by_group(groups, count, rows, columns, size, totals, [&](i64* total, i64 row, i64 k) {
        raise_to(total, to_fixed(read_as(values, row, k)));
    });
}

// The last column of the totals counts the rows.
KERNEL gather_mean(View values, View groups, const int* count, i64 rows, i64 columns, i64 size,
                   i64* totals) {
    gather_by_group(groups, count, rows, columns, size, totals, [&](i64* total, i64 row, i64 k) {
        add_to(total, to_fixed(k + 1 < columns ? read_as(values, row, k) : 1.0f));
    });
}

// The totals say how far outward each side reaches.
KERNEL gather_enclosing(View boxes, View groups, const int* count, i64 rows, i64 columns, i64 size,
                        i64* totals) {
    gather_by_group(groups, count, rows, columns, size, totals, [&](i64* total, i64 row, i64 k) {
        const float side = read_as(boxes, row, k);
        raise_to(total, to_fixed(k < 2 ? -side : side));
    });
}

// A total has the best rank in its high half, and the row that has it in its low half.
KERNEL gather_best(View ranks, View groups, const int* count, i64 rows, i64 columns, i64 size,
                   i64* totals) {
    gather_by_group(groups, count, rows, columns, size, totals, [&](i64* total, i64 row, i64) {
        const double rank = fmin(fmax(read_as<double>(ranks, row), 0.0), 1048576.0);
        raise_to(total, i64(rank * 1024) << 32 | row);
    });
}

// One thread a result.
KERNEL finish_aggregate(const i64* totals, i64 items, float* out) {
    if (thread_index() < items) out[thread_index()] = from_fixed(totals[thread_index()]);
}

// One thread a result.
KERNEL finish_mean(const i64* totals, i64 columns, i64 items, float* out) {
    const i64 item = thread_index();
    if (item >= items) return;
    const i64* own = totals + item / columns * (columns + 1);
    out[item] = from_fixed(own[item % columns]) / fmaxf(from_fixed(own[columns]), 1.0f);
}

// One thread a side.
KERNEL finish_enclosing(const i64* totals, i64 items, float* out) {
    const i64 item = thread_index();
    if (item >= items) return;
    const float reach = from_fixed(totals[item]), found = reach < -AGGREGATE_LIMIT ? 0.0f : reach;
    out[item] = item % 4 < 2 ? -found : found;
}
