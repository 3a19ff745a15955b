// Exclusive prefix sums of an array of bytes, in two launches with the same grid.
//
// The rows are cut into one span a block. The first kernel totals each span. In the second, a block
// adds up the totals before its own and scans its span in passes of PASS rows, so no block waits
// for another.
#include "common.cuh"

constexpr int ROWS_PER_THREAD = 4;
static_assert(ROWS_PER_THREAD == 4, "a thread's rows are an int4");
constexpr int PASS = BLOCK * ROWS_PER_THREAD;

struct Span {
    i64 start, stop;
};

DEVICE Span block_span(i64 rows) {
    const i64 passes = (rows + PASS - 1) / PASS;
    const i64 length = (passes + gridDim.x - 1) / gridDim.x * PASS;
    return {min(blockIdx.x * length, rows), min((blockIdx.x + 1) * length, rows)};
}

// The values of four rows, which are 0 from `stop` on. `values` is aligned to four bytes.
DEVICE int4 four_amounts(const u8* values, i64 row, i64 stop) {
    if (row + 4 <= stop) {
        const u32 word = *reinterpret_cast<const u32*>(values + row);
        return make_int4(word & 255, byte_of(word, 1), byte_of(word, 2), word >> 24);
    }
    const auto at = [=](int i) { return row + i < stop ? int(values[row + i]) : 0; };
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

KERNEL total_spans(const u8* __restrict__ values, i64 size, i64* __restrict__ totals) {
    const Span span = block_span(size);
    i64 own = 0;
    for (i64 row = span.start + threadIdx.x * ROWS_PER_THREAD; row < span.stop; row += PASS) {
        own += sum_of(four_amounts(values, row, span.stop));
    }
    const i64 total = block_sum(own).total;
    if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

// `starts` is aligned to 16 bytes. It means nothing unless `grand_total` fits in 31 bits.
KERNEL scan_spans(const u8* __restrict__ values, i64 size, const i64* __restrict__ totals,
                  int* __restrict__ starts, i64* __restrict__ grand_total) {
    const Span span = block_span(size);
    i64 earlier = 0;
    for (u32 block = threadIdx.x; block < blockIdx.x; block += BLOCK) earlier += totals[block];
    i64 carried = block_sum(earlier).total;

    for (i64 pass = span.start; pass < span.stop; pass += PASS) {
        const i64 row = pass + threadIdx.x * ROWS_PER_THREAD;
        const int4 amounts = four_amounts(values, row, span.stop);
        const Sum sum = block_sum(sum_of(amounts));
        const i64 first = carried + sum.before, second = first + amounts.x;
        const i64 third = second + amounts.y, fourth = third + amounts.z;
        const int4 own = make_int4(int(first), int(second), int(third), int(fourth));
        if (row + 4 <= span.stop) {
            *reinterpret_cast<int4*>(starts + row) = own;
        } else {
            if (row < span.stop) starts[row] = own.x;
            if (row + 1 < span.stop) starts[row + 1] = own.y;
            if (row + 2 < span.stop) starts[row + 2] = own.z;
        }
        carried += sum.total;
    }
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) *grand_total = carried;
}
