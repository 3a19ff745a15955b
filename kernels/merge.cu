// Merging of small FLAT regions into the class that bounds them, once their runs are joined.
#include "forest.cuh"
#include "runs.cuh"

// Kept at a region's root run, and zero at first. `bounds` is the OR of the neighbours' classes:
// since MIDDLE is DARK | BRIGHT, it ends as DARK or BRIGHT only where they all agree.
struct Survey {
    u32 area, bounds;
};

// The pixels of a chunk that have a 4-neighbour whose class has `flag`, or are on the plane's edge.
DEVICE u32 beside(const u8* classes, const Tile& tile, const Site& site, u32 flag) {
    if (site.y == 0 || site.y == tile.height - 1) return ~0u;
    const u8* first = classes + site.chunk * CHUNK;
    const int last = min(CHUNK, tile.width - site.x) - 1;
    const u32 level = flag_bits(load_chunk(classes, site.chunk), flag);
    const bool left = site.x == 0 || (first[-1] & flag);
    const bool right = site.x + last == tile.width - 1 || (first[CHUNK] & flag);
    return level << 1 | level >> 1 | u32(left) | u32(right) << last |
           flag_bits(load_chunk(classes, site.chunk - site.stride), flag) |
           flag_bits(load_chunk(classes, site.chunk + site.stride), flag);
}

// One block a tile, one thread a chunk. A region that is too large is marked MIDDLE and from then
// on left alone, so the background does not queue up at one address.
KERNEL survey_flat(const Plane* __restrict__ planes, i64 plane_count,
                   const Masks* __restrict__ masks, const int* __restrict__ first_run,
                   int* parent, const u8* __restrict__ classes, i64 max_area,
                   Survey* surveys) {
    const Tile tile = block_tile(planes, plane_count);
    const Site site = thread_site(tile);
    if (!site.inside) return;
    const Masks here = masks[site.chunk];
    if (!here.dark) return;
    const u32 by_dark = beside(classes, tile, site, DARK);
    const u32 by_bright = beside(classes, tile, site, BRIGHT);
    for_each_piece(here, first_run[site.chunk], [&](int run, u32 piece) {
        Survey* survey = surveys + find_root(parent, run);
        if (peek(&survey->bounds) == MIDDLE) return;
        const u32 area = __popc(piece);
        u32 bounds = (piece & by_dark ? DARK : 0) | (piece & by_bright ? BRIGHT : 0);
        if (i64(atomicAdd(&survey->area, area)) + area > max_area) bounds = MIDDLE;
        if (bounds) atomicOr(&survey->bounds, bounds);
    });
}

// One block a tile, one thread a chunk, which it writes only if something in it changes.
KERNEL fill_flat(const Plane* __restrict__ planes, i64 plane_count, const Masks* __restrict__ masks,
                 const int* __restrict__ first_run, int* parent,
                 const Survey* __restrict__ surveys, u8* classes) {
    const Site site = thread_site(block_tile(planes, plane_count));
    if (!site.inside) return;
    u32 to_dark = 0, to_bright = 0;
    for_each_piece(masks[site.chunk], first_run[site.chunk], [&](int run, u32 piece) {
        const u32 bounds = surveys[find_root(parent, run)].bounds;
        if (bounds == DARK) to_dark |= piece;
        if (bounds == BRIGHT) to_bright |= piece;
    });
    if (!(to_dark | to_bright)) return;
    const uint4 dark = bits_as_bytes(to_dark), bright = bits_as_bytes(to_bright);
    uint4 bytes = load_chunk(classes, site.chunk);
    bytes.x |= dark.x * DARK | bright.x * BRIGHT;
    bytes.y |= dark.y * DARK | bright.y * BRIGHT;
    bytes.z |= dark.z * DARK | bright.z * BRIGHT;
    bytes.w |= dark.w * DARK | bright.w * BRIGHT;
    reinterpret_cast<uint4*>(classes)[site.chunk] = bytes;
}
