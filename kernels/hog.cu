// Histograms of oriented gradients: sampling, voting and normalisation in one pass.
#include "patches.cuh"

constexpr int SLICE = 3;

// One block a patch. Nothing but its descriptor is written to global memory, contiguously.
KERNEL hog(const Plane* __restrict__ planes, const u8* __restrict__ pixels,
           const Patch* __restrict__ patches, i64 rows, i64 columns, i64 cell, i64 bins,
           const u32* __restrict__ table, i64 normalise, float* __restrict__ out) {
    __shared__ Histograms space;
    const Grid grid = {int(rows), int(columns), int(cell), int(bins)};
    vote_on_plane(space, planes, pixels, patches, grid, table);

    const float unit = grid.unit(), energy = energy_of(float(space.total) * unit, grid.size());
    const float gain = 1.0f / sqrtf(energy);
    out += blockIdx.x * (grid.size() + normalise);
    for (int item = threadIdx.x; item < grid.size(); item += BLOCK) {
        const float value = float(space.votes[item]) * unit;
        out[item] = normalise ? sqrtf(value) * gain : value;
    }
    if (normalise && threadIdx.x == 0) out[grid.size()] = exact_log(energy);
}

// One block a normalised HOG, one thread a value of its slices at a time.
KERNEL cut_slices(const float* __restrict__ hogs, i64 rows, i64 columns, float* __restrict__ out) {
    const int tall = int(rows) * BINS, size = (int(columns) - SLICE + 1) * SLICE * tall;
    hogs += blockIdx.x * (tall * columns + 1);
    for (int item = threadIdx.x; item < size; item += BLOCK) {
        const int stack = item / tall, column = stack / SLICE + stack % SLICE;
        const int row = item % tall / BINS;
        out[i64(blockIdx.x) * size + item] = hogs[(row * columns + column) * BINS + item % BINS];
    }
}
