// Histograms of oriented gradients, from a table of integer votes.
#include "common.cuh"

constexpr int MAX_BINS = 16;

// One thread a cell, over the cells of all patches in one sequence. Each thread has its own column
// of shared memory, so voting needs no atomics. The block then writes its cells out contiguously.
KERNEL hog(const u8* __restrict__ patches, const int* __restrict__ count, i64 rows, i64 height,
           i64 width, i64 cell, const u32* __restrict__ votes, i64 bins,
           float* __restrict__ histograms) {
    // The extra column spreads a cell's bins over the banks.
    __shared__ u32 sums[MAX_BINS][BLOCK + 1];
    const int side = int(cell), pitch = int(width);
    const int across = (pitch - 2) / side, cells = (int(height) - 2) / side * across;
    const i64 row = thread_index() / cells;
    for (int bin = 0; bin < bins; ++bin) sums[bin][threadIdx.x] = 0;

    if (row < live_rows(count, rows)) {
        const int own = int(thread_index() - row * cells);
        const int left = own % across * side + 1, top = own / across * side + 1;
        for (int y = top; y < top + side; ++y) {
            const u8* line = patches + (row * height + y) * pitch;
            for (int x = left; x < left + side; ++x) {
                const int gx = line[x + 1] - line[x - 1], gy = line[x + pitch] - line[x - pitch];
                const u32 vote = votes[(gy + 255) * 511 + gx + 255];
                const int bin = vote & 15, next = bin + 1 < bins ? bin + 1 : 0;
                sums[bin][threadIdx.x] += vote >> 4 & 0x3fff;
                sums[next][threadIdx.x] += vote >> 18;
            }
        }
    }
    __syncthreads();

    const i64 first = i64(blockIdx.x) * BLOCK;
    const int values = int(min(i64(BLOCK), rows * cells - first) * bins);
    for (int i = threadIdx.x; i < values; i += BLOCK) {
        histograms[first * bins + i] = float(sums[i % int(bins)][i / int(bins)]);
    }
}
