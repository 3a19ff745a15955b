// The statistics of regions: summed by run in closed form, then by tile, and then in the table.
#include "regions.cuh"

constexpr int SLOT_BITS = 8;
constexpr int SLOTS = 1 << SLOT_BITS;
constexpr int PROBES = 4;
static_assert(SLOTS == BLOCK, "each thread clears and commits one slot");

// Part of a region, in coordinates from the corner of its tile, where 32 bits are enough.
struct Sums {
    int x0, x1, y1, area, x, y, xx, xy, yy, runs, joins, strong, contrast;
};

DEVICE int contrast_sum(const uint4& bytes, u32 piece) {
    const auto sum = [](u32 word, u32 chosen) {
        return int((word >> CONTRAST_SHIFT & chosen * (255 >> CONTRAST_SHIFT)) * EACH_BYTE >> 24);
    };
    const uint4 in = bits_as_bytes(piece);
    return sum(bytes.x, in.x) + sum(bytes.y, in.y) + sum(bytes.z, in.z) + sum(bytes.w, in.w);
}

// The sums of `piece`, of the chunk at (x, y) in its tile.
DEVICE Sums piece_sums(u32 piece, int x, int y, const Masks& masks, u32 joined,
                       const uint4& bytes) {
    const int n = __popc(piece), start = x + __ffs(piece) - 1, stop = start + n;
    const int sum_x = n * (start + stop - 1) / 2;
    const int sum_xx = n * start * (stop - 1) + (n - 1) * n * (2 * n - 1) / 6;
    return {start, stop, y + 1, n, sum_x, n * y, sum_xx, sum_x * y, n * y * y,
            __popc(piece & masks.starts), __popc(piece & joined), __popc(piece & masks.strong),
            contrast_sum(bytes, piece)};
}

DEVICE void add_to_slot(Sums* slot, const Sums& sums) {
    atomicMin(&slot->x0, sums.x0);
    atomicMax(&slot->x1, sums.x1);
    atomicMax(&slot->y1, sums.y1);
    atomicAdd(&slot->area, sums.area);
    atomicAdd(&slot->x, sums.x);
    atomicAdd(&slot->y, sums.y);
    atomicAdd(&slot->xx, sums.xx);
    atomicAdd(&slot->xy, sums.xy);
    atomicAdd(&slot->yy, sums.yy);
    atomicAdd(&slot->runs, sums.runs);
    atomicAdd(&slot->joins, sums.joins);
    atomicAdd(&slot->strong, sums.strong);
    atomicAdd(&slot->contrast, sums.contrast);
}

// Moves the sums' origin from the tile's corner (x, y) to the plane's.
DEVICE void add_to_table(Region* region, const Sums& sums, i64 x, i64 y) {
    atomicMin(&region->x0, int(x) + sums.x0);
    atomicMax(&region->x1, int(x) + sums.x1);
    atomicMax(&region->y1, int(y) + sums.y1);
    atomicAdd(&region->area, sums.area);
    atomicAdd(&region->runs, sums.runs);
    atomicAdd(&region->joins, sums.joins);
    atomicAdd(&region->strong, sums.strong);
    atomic_add(&region->contrast, sums.contrast);
    atomic_add(&region->sum_x, sums.x + x * sums.area);
    atomic_add(&region->sum_y, sums.y + y * sums.area);
    atomic_add(&region->sum_xx, sums.xx + 2 * x * sums.x + x * x * sums.area);
    atomic_add(&region->sum_xy, sums.xy + x * sums.y + y * sums.x + x * y * sums.area);
    atomic_add(&region->sum_yy, sums.yy + 2 * y * sums.y + y * y * sums.area);
}

// The region's slot in a hash table, claimed if need be, or -1 where the table is too crowded.
DEVICE int claim_slot(int* tenants, int region) {
    const u32 home = u32(region) * 0x9e3779b1u >> (32 - SLOT_BITS);
    for (int probe = 0; probe < PROBES; ++probe) {
        const int slot = (home + probe) % SLOTS;
        const int tenant = atomicCAS(tenants + slot, NO_REGION, region);
        if (tenant == NO_REGION || tenant == region) return slot;
    }
    return -1;
}

// One block a tile, one thread a chunk. The tile's regions gather their sums in a hash table in
// shared memory, so global atomics are paid once for each region in a tile. A piece that finds no
// slot goes straight to the table. All sums are integers, so their order does not matter.
KERNEL measure_regions(const Plane* __restrict__ planes, i64 plane_count,
                       const Masks* __restrict__ masks, const int* __restrict__ first_run,
                       const int* __restrict__ owner,
                       const u8* __restrict__ classes, Region* regions) {
    __shared__ int tenants[SLOTS];
    __shared__ Sums slots[SLOTS];
    const Tile tile = block_tile(planes, plane_count);
    const Site site = thread_site(tile);
    tenants[threadIdx.x] = NO_REGION;
    slots[threadIdx.x] = Sums{TILE_WIDTH};
    __syncthreads();

    if (site.inside) {
        const Masks here = masks[site.chunk];
        const u32 joined = site.y ? joined_bits(here, masks[site.chunk - site.stride]) : 0;
        const uint4 bytes = load_chunk(classes, site.chunk);
        for_each_piece(here, first_run[site.chunk], [&](int run, u32 piece) {
            const int region = owner[run];
            if (region == NO_REGION) return;
            const int x = site.x - tile.x, y = site.y - tile.y;
            const Sums sums = piece_sums(piece, x, y, here, joined, bytes);
            const int slot = claim_slot(tenants, region);
            if (slot >= 0) add_to_slot(slots + slot, sums);
            else add_to_table(regions + region, sums, tile.x, tile.y);
        });
    }
    __syncthreads();

    const int tenant = tenants[threadIdx.x];
    if (tenant == NO_REGION) return;
    add_to_table(regions + tenant, slots[threadIdx.x], tile.x, tile.y);
}
