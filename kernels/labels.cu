// Reading the labels: as an image, or at points placed on each region.
#include "regions.cuh"

// One block a tile, one thread a pixel at a time, so that a warp's stores are contiguous.
KERNEL paint_labels(const Plane* __restrict__ planes, i64 plane_count,
                    const Masks* __restrict__ masks, const int* __restrict__ first_run,
                    i64 run_capacity, const int* __restrict__ owner, int* __restrict__ image) {
    const Tile tile = block_tile(planes, plane_count);
    const Labels labels = {masks, first_run, owner, run_capacity, planes[tile.plane]};
    for (int item = threadIdx.x; item < TILE_HEIGHT * TILE_WIDTH; item += BLOCK) {
        const int x = tile.x + item % TILE_WIDTH, y = tile.y + item / TILE_WIDTH;
        if (x < tile.pitch && y < tile.height) image[tile.at(x, y)] = labels.region_at(x, y) + 1;
    }
}

struct Point {
    i64 u, v;
};

// One block a row of the result, one thread a point at a time.
KERNEL sample_regions(const Plane* __restrict__ planes, const Masks* __restrict__ masks,
                      const int* __restrict__ first_run, i64 run_capacity,
                      const int* __restrict__ owner, const i64* __restrict__ regions, i64 capacity,
                      const i64* __restrict__ chosen, const Affine* __restrict__ affines,
                      const int* __restrict__ count, const Point* __restrict__ points,
                      i64 point_count, u8* __restrict__ samples) {
    const i64 row = blockIdx.x, region = row < *count ? chosen[row] : NO_REGION;
    u8* out = samples + row * point_count;
    if (region < 0 || region >= capacity) {
        for (int i = threadIdx.x; i < point_count; i += BLOCK) out[i] = 0;
        return;
    }
    const RegionRow<const i64> measured = {regions + region, capacity};
    const Labels labels = {masks, first_run, owner, run_capacity, planes[measured[Column::plane]]};
    const Affine map = affines[row];
    const auto nearest = [](i64 origin, i64 product) {
        return (origin + (product >> FIXED_BITS) + (1 << (FIXED_BITS - 1))) >> FIXED_BITS;
    };
    for (int i = threadIdx.x; i < point_count; i += BLOCK) {
        const Point point = points[i];
        const i64 x = nearest(map.x0, map.xu * point.u + map.xv * point.v);
        const i64 y = nearest(map.y0, map.yu * point.u + map.yv * point.v);
        out[i] = labels.region_at(x, y) == region;
    }
}
