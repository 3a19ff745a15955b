// Reading the labels: as an image, at points on each region, as a HOG, and in tiles of bits.
#include "patches.cuh"
#include "regions.cuh"

constexpr int MASK_LEVEL = 16;
constexpr int MASK_TILE = 16;

// The pixel nearest to a fixed-point position.
DEVICE i64 nearest(i64 position) { return (position + (1 << (FIXED_BITS - 1))) >> FIXED_BITS; }

// One block a tile, one thread a pixel at a time, so that a warp's stores are contiguous.
KERNEL paint_labels(const Plane* __restrict__ planes, i64 plane_count,
                    const Masks* __restrict__ masks, const int* __restrict__ first_run,
                    const int* __restrict__ owner, int* __restrict__ image) {
    const Tile tile = block_tile(planes, plane_count);
    const Labels labels = {masks, first_run, owner, planes[tile.plane]};
    for (int item = threadIdx.x; item < TILE_HEIGHT * TILE_WIDTH; item += BLOCK) {
        const int x = tile.x + item % TILE_WIDTH, y = tile.y + item / TILE_WIDTH;
        if (x < tile.pitch && y < tile.height) image[tile.at(x, y)] = labels.region_at(x, y) + 1;
    }
}

struct Point {
    i64 u, v;
};

// One block a patch, one thread a point at a time.
KERNEL sample_masks(const Plane* __restrict__ planes, const Masks* __restrict__ masks,
                    const int* __restrict__ first_run, const int* __restrict__ owner,
                    const Region* __restrict__ regions, const Patch* __restrict__ patches,
                    const Point* __restrict__ points, i64 point_count, u8* __restrict__ out) {
    const Patch patch = block_patch(patches);
    const Labels labels = {masks, first_run, owner, planes[regions[patch.source].plane]};
    for (int i = threadIdx.x; i < point_count; i += BLOCK) {
        const Point point = points[i];
        const i64 x = patch.x0 + ((patch.xu * point.u + patch.xv * point.v) >> FIXED_BITS);
        const i64 y = patch.y0 + ((patch.yu * point.u + patch.yv * point.v) >> FIXED_BITS);
        out[blockIdx.x * point_count + i] = labels.region_at(nearest(x), nearest(y)) == patch.source;
    }
}

// One block a patch, as in `hog`.
KERNEL mask_hog(const Plane* __restrict__ planes, const Masks* __restrict__ masks,
                const int* __restrict__ first_run, const int* __restrict__ owner,
                const Region* __restrict__ regions, const Patch* __restrict__ patches, i64 rows,
                i64 columns, i64 cell, i64 bins, const u32* __restrict__ table,
                float* __restrict__ out) {
    __shared__ Histograms space;
    const Patch patch = block_patch(patches);
    const Labels labels = {masks, first_run, owner, planes[regions[patch.source].plane]};
    const Grid grid = {int(rows), int(columns), int(cell), int(bins)};
    vote(space, patch, grid, table, [&](i64 x, i64 y) {
        return labels.region_at(nearest(x), nearest(y)) == patch.source ? MASK_LEVEL : 0;
    });
    for (int item = threadIdx.x; item < grid.size(); item += BLOCK) {
        out[i64(blockIdx.x) * grid.size() + item] = sqrtf(float(space.votes[item]) * grid.unit());
    }
}

struct Corner {
    i64 region, x, y;
};

// One thread a row of a tile, whose sixteen lookups do not wait for each other.
KERNEL mask_tiles(const Plane* __restrict__ planes, const Masks* __restrict__ masks,
                  const int* __restrict__ first_run, const int* __restrict__ owner,
                  const Region* __restrict__ regions, const Corner* __restrict__ corners, i64 count,
                  u16* __restrict__ out) {
    if (thread_index() >= count * MASK_TILE) return;
    const Corner corner = corners[thread_index() / MASK_TILE];
    const Labels labels = {masks, first_run, owner, planes[regions[corner.region].plane]};
    const i64 y = corner.y + thread_index() % MASK_TILE;
    u32 bits = 0;
#pragma unroll
    for (int x = 0; x < MASK_TILE; ++x) {
        bits |= u32(labels.region_at(corner.x + x, y) == corner.region) << x;
    }
    out[thread_index()] = u16(bits);
}
