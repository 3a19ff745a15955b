// Exclusive prefix sums of a table's column, in two launches with the same grid.
//
// The real rows are cut into one span a block. The first kernel totals each span. In the second, a
// block adds up the totals before its own and scans its span in passes of PASS rows, so no block
// waits for another. Negative values count as 0, and sums stop at ROW_LIMIT, past any capacity.
#include "common.cuh"

constexpr int ROW_LIMIT = 1073741824;
constexpr int ROWS_PER_THREAD = 4;
static_assert(ROWS_PER_THREAD == 4, "a thread's rows are an int4");
constexpr int PASS = BLOCK * ROWS_PER_THREAD;

struct Span {
    i64 start, stop;
};

// Without a count, every row is real.
DEVICE Span block_span(const int* count, i64 size) {
    const i64 rows = count ? live_rows(count, size) : size;
    const i64 passes = (rows + PASS - 1) / PASS;
    const i64 length = (passes + gridDim.x - 1) / gridDim.x * PASS;
    return {min(blockIdx.x * length, rows), min((blockIdx.x + 1) * length, rows)};
}

template <class Value>
DEVICE int amount(Value value) { return int(clamp<i64>(value, 0, ROW_LIMIT)); }

// The amounts of four rows, which are 0 from `stop` on.
template <class Value>
DEVICE int4 four_amounts(const Value* values, i64 row, i64 stop) {
    if constexpr (sizeof(Value) == 1) {
        if (row + 4 <= stop && reinterpret_cast<u64>(values + row) % 4 == 0) {
            const u32 word = *reinterpret_cast<const u32*>(values + row);
            return make_int4(word & 255, byte_of(word, 1), byte_of(word, 2), word >> 24);
        }
    }
    const auto at = [=](int i) { return row + i < stop ? amount(values[row + i]) : 0; };
    return make_int4(at(0), at(1), at(2), at(3));
}

DEVICE i64 sum_of(const int4& four) { return i64(four.x) + four.y + four.z + four.w; }

struct Sum {
    i64 before, total;
};

// The sums of `value` over the earlier threads and over the block. Every thread must call it.
DEVICE Sum block_sum(i64 value) {
    __shared__ i64 warp_totals[BLOCK / WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    i64 running = value;
    for (int distance = 1; distance < WARP; distance *= 2) {
        const i64 earlier = __shfl_up_sync(ALL_LANES, running, distance);
        if (lane >= distance) running += earlier;
    }
    if (lane == WARP - 1) warp_totals[warp] = running;
    __syncthreads();
    Sum sum = {running - value, 0};
    for (int other = 0; other < BLOCK / WARP; ++other) {
        if (other < warp) sum.before += warp_totals[other];
        sum.total += warp_totals[other];
    }
    __syncthreads();
    return sum;
}

template <class Value>
DEVICE void total_span(const Value* values, const int* count, i64 size, i64* totals) {
    const Span span = block_span(count, size);
    i64 own = 0;
    for (i64 row = span.start + threadIdx.x * ROWS_PER_THREAD; row < span.stop; row += PASS) {
        own += sum_of(four_amounts(values, row, span.stop));
    }
    const i64 total = block_sum(own).total;
    if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

// Writes `starts`, which is aligned to 16 bytes, for the real rows only. `outcome` gets the grand
// total twice: cut to `capacity`, which is the count of the table being made, and whole, which is
// the capacity that it needs.
template <class Value>
DEVICE void scan_span(const Value* values, const int* count, i64 size, const i64* totals,
                      i64 capacity, int* starts, int* outcome) {
    const Span span = block_span(count, size);
    i64 earlier = 0;
    for (u32 block = threadIdx.x; block < blockIdx.x; block += BLOCK) earlier += totals[block];
    i64 carried = block_sum(earlier).total;

    for (i64 pass = span.start; pass < span.stop; pass += PASS) {
        const i64 row = pass + threadIdx.x * ROWS_PER_THREAD;
        const int4 amounts = four_amounts(values, row, span.stop);
        const Sum sum = block_sum(sum_of(amounts));
        const i64 first = carried + sum.before, second = first + amounts.x;
        const i64 third = second + amounts.y, fourth = third + amounts.z;
        const int4 own = make_int4(amount(first), amount(second), amount(third), amount(fourth));
        if (row + 4 <= span.stop) {
            *reinterpret_cast<int4*>(starts + row) = own;
        } else {
            if (row < span.stop) starts[row] = own.x;
            if (row + 1 < span.stop) starts[row + 1] = own.y;
            if (row + 2 < span.stop) starts[row + 2] = own.z;
        }
        carried += sum.total;
    }
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {
        outcome[0] = int(min(carried, capacity));
        outcome[1] = amount(carried);
    }
}

KERNEL total_uint8(const u8* values, const int* count, i64 size, i64* totals) {
    total_span(values, count, size, totals);
}

KERNEL total_int64(const i64* values, const int* count, i64 size, i64* totals) {
    total_span(values, count, size, totals);
}

KERNEL scan_uint8(const u8* values, const int* count, i64 size, const i64* totals, i64 capacity,
                  int* starts, int* outcome) {
    scan_span(values, count, size, totals, capacity, starts, outcome);
}

KERNEL scan_int64(const i64* values, const int* count, i64 size, const i64* totals, i64 capacity,
                  int* starts, int* outcome) {
    scan_span(values, count, size, totals, capacity, starts, outcome);
}
