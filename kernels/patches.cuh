// One block's patch: sampled into shared memory, and voted into its histograms there.
// See gpudetect/backend/hog.py. Votes are integers, so the order of the atomics does not matter.
#pragma once
#include "tiles.cuh"

constexpr int BINS = 8;
constexpr int CELL = 4;
constexpr int VOTE_UNIT = 16;
constexpr float NOISE = 0.25f;
constexpr int MAX_SAMPLES = 4096;
constexpr int MAX_PATCH_WIDTH = 256;
constexpr int MAX_HOG_VALUES = 1024;

// PATCH of gpudetect/backend/protocol.py.
struct Patch {
    i64 source, invert, x0, xu, xv, y0, yu, yv;
};

struct Grid {
    int rows, columns, cell, bins;

    __device__ int width() const { return columns * cell + 2; }
    __device__ int height() const { return rows * cell + 2; }
    __device__ int size() const { return rows * columns * bins; }
    // What turns a cell's votes into its mean gradient.
    __device__ float unit() const { return 1.0f / float(VOTE_UNIT * cell * cell); }
};

struct Histograms {
    u8 grey[MAX_SAMPLES];
    int votes[MAX_HOG_VALUES];
    int total;
};

// Division by one multiplication, exact below MAX_SAMPLES for a divisor up to MAX_PATCH_WIDTH.
struct Divisor {
    u32 reciprocal;

    __device__ explicit Divisor(int divisor) : reciprocal((1u << 20) / divisor + 1) {}
    __device__ int into(int dividend) const { return int(dividend * reciprocal >> 20); }
};

// The block's patch. It may lie in the host's memory, so it is fetched once, by eight threads.
DEVICE Patch block_patch(const Patch* patches) {
    __shared__ Patch patch;
    if (threadIdx.x < sizeof(Patch) / sizeof(i64)) {
        const i64* words = reinterpret_cast<const i64*>(patches + blockIdx.x);
        reinterpret_cast<i64*>(&patch)[threadIdx.x] = words[threadIdx.x];
    }
    __syncthreads();
    return patch;
}

// The grey level at a fixed-point position, with the plane's edge repeated.
DEVICE int bilinear(const u8* pixels, const Plane& plane, i64 x, i64 y) {
    const i64 right = (plane.width - 1) << FIXED_BITS, bottom = (plane.height - 1) << FIXED_BITS;
    x = clamp<i64>(x, 0, right);
    y = clamp<i64>(y, 0, bottom);
    const int fx = int(x >> (FIXED_BITS - 8)) & 255, fy = int(y >> (FIXED_BITS - 8)) & 255;
    const u8* over = pixels + plane.offset + (y >> FIXED_BITS) * plane.pitch + (x >> FIXED_BITS);
    const u8* under = y < bottom ? over + plane.pitch : over;
    const int next = x < right;
    const int upper = over[0] * (256 - fx) + over[next] * fx;
    const int lower = under[0] * (256 - fx) + under[next] * fx;
    return (upper * (256 - fy) + lower * fy + 32768) >> 16;
}

// Fills `space` for a patch whose grey level at fixed-point (x, y) is level(x, y). A thread takes
// a sample at a time, so that a warp reads one neighbourhood. Every thread must call it.
template <class Level>
DEVICE void vote(Histograms& space, const Patch& patch, const Grid& grid,
                 const u32* __restrict__ table, Level level) {
    const int width = grid.width(), inner = width - 2;
    const Divisor by_width(width), by_inner(inner), by_cell(grid.cell);
    for (int item = threadIdx.x; item < width * grid.height(); item += BLOCK) {
        const int v = by_width.into(item), u = item - v * width;
        const i64 x = patch.x0 + patch.xu * u + patch.xv * v;
        space.grey[item] = u8(level(x, patch.y0 + patch.yu * u + patch.yv * v));
    }
    for (int item = threadIdx.x; item < grid.size(); item += BLOCK) space.votes[item] = 0;
    if (threadIdx.x == 0) space.total = 0;
    __syncthreads();

    int cast = 0;
    for (int item = threadIdx.x; item < inner * (grid.height() - 2); item += BLOCK) {
        const int y = by_inner.into(item), x = item - y * inner;
        const u8* at = space.grey + (y + 1) * width + x + 1;
        const u32 entry = table[(at[width] - at[-width] + 255) * 511 + at[1] - at[-1] + 255];
        const int bin = entry & 15, own = entry >> 4 & 0x3fff, next = entry >> 18;
        int* cell = space.votes + (by_cell.into(y) * grid.columns + by_cell.into(x)) * grid.bins;
        if (own) atomicAdd(cell + bin, own);
        if (next) atomicAdd(cell + (bin + 1 < grid.bins ? bin + 1 : 0), next);
        cast += own + next;
    }
    if (cast) atomicAdd(&space.total, cast);
    __syncthreads();
}

// `vote` for the block's patch of a plane.
DEVICE void vote_on_plane(Histograms& space, const Plane* planes, const u8* pixels,
                          const Patch* patches, const Grid& grid, const u32* table) {
    const Patch patch = block_patch(patches);
    const Plane plane = planes[patch.source];
    const int flip = patch.invert ? 255 : 0;
    vote(space, patch, grid, table, [&](i64 x, i64 y) { return bilinear(pixels, plane, x, y) ^ flip; });
}

// The mean of `size` histogram values that sum to `total`, by which they are normalised.
DEVICE float energy_of(float total, int size) { return total / float(size) + NOISE; }
