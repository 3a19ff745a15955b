// The product of two row-major float32 matrices, for graphs, in which CuPy cannot call cuBLAS.
#include "common.cuh"

constexpr int PRODUCT_TILE = 64;
constexpr int PRODUCT_DEPTH = 32;
constexpr int PRODUCT_QUADS = PRODUCT_TILE / 4;
static_assert(PRODUCT_QUADS * PRODUCT_QUADS == BLOCK, "a tile has a 4x4 square for each thread");

// One block a 64x64 tile of the result, one thread a 4x4 square of it in registers. Slices of both
// factors pass through shared memory, a warp loading 32 floats of a row. Each sum runs in index
// order in one thread, so a row's result depends on that row alone, and repeats exactly.
KERNEL matrix_product(const float* __restrict__ a, const float* __restrict__ b, i64 rows, i64 depth,
                      i64 columns, float* __restrict__ out) {
    // The extra column puts the two rows that a warp reads in different banks.
    __shared__ float a_slice[PRODUCT_TILE][PRODUCT_DEPTH + 1];
    __shared__ float4 b_slice[PRODUCT_DEPTH][PRODUCT_QUADS];
    const u32 across = u32((columns + PRODUCT_TILE - 1) / PRODUCT_TILE);
    const i64 top = i64(blockIdx.x / across) * PRODUCT_TILE;
    const i64 left = i64(blockIdx.x % across) * PRODUCT_TILE;
    const int own_row = threadIdx.x / PRODUCT_QUADS * 4, quad = threadIdx.x % PRODUCT_QUADS;
    const bool inside = top + own_row < rows && left + 4 * quad < columns;
    float sums[4][4] = {};

    for (i64 start = 0; start < depth; start += PRODUCT_DEPTH) {
#pragma unroll 4
        for (int turn = 0; turn < PRODUCT_TILE * PRODUCT_DEPTH / BLOCK; ++turn) {
            const int item = turn * BLOCK + threadIdx.x;
            const int row = item / PRODUCT_DEPTH, a_step = item % PRODUCT_DEPTH;
            const bool in_a = top + row < rows && start + a_step < depth;
            a_slice[row][a_step] = in_a ? a[(top + row) * depth + start + a_step] : 0;
            const int b_step = item / PRODUCT_TILE, column = item % PRODUCT_TILE;
            const bool in_b = start + b_step < depth && left + column < columns;
            reinterpret_cast<float*>(b_slice[b_step])[column] =
                in_b ? b[(start + b_step) * columns + left + column] : 0;
        }
        __syncthreads();
        if (inside) {
#pragma unroll 4
            for (int step = 0; step < PRODUCT_DEPTH; ++step) {
                const float4 weights = b_slice[step][quad];
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    const float value = a_slice[own_row + i][step];
                    sums[i][0] = __fmaf_rn(value, weights.x, sums[i][0]);
                    sums[i][1] = __fmaf_rn(value, weights.y, sums[i][1]);
                    sums[i][2] = __fmaf_rn(value, weights.z, sums[i][2]);
                    sums[i][3] = __fmaf_rn(value, weights.w, sums[i][3]);
                }
            }
        }
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int j = 0; j < 4; ++j) {
            const i64 row = top + own_row + i, column = left + 4 * quad + j;
            if (row < rows && column < columns) out[row * columns + column] = sums[i][j];
        }
    }
}
