// Hysteresis and numbering. A region's root is its first run, so a scan over the roots that are
// kept numbers the regions in raster order.
#include "forest.cuh"
#include "regions.cuh"

// One block a tile, one thread a chunk. Sets `kept`, zero at first, at the root of each run that
// has a strong pixel. Threads that meet at a root all store the same value, and look first, so
// that a large region's stores do not queue up at one address.
KERNEL keep_strong(const Plane* __restrict__ planes, i64 plane_count,
                   const Masks* __restrict__ masks, const int* __restrict__ first_run,
                   int* parent, volatile u8* kept) {
    const Site site = thread_site(block_tile(planes, plane_count));
    if (!site.inside) return;
    const Masks here = masks[site.chunk];
    for_each_piece(here, first_run[site.chunk], [&](int run, u32 piece) {
        if (!(piece & here.strong)) return;
        const int root = find_root(parent, run);
        if (!kept[root]) kept[root] = 1;
    });
}

// One block a tile, one thread a chunk, for the runs that start in it. Gives each run its region,
// and has each root start its region's record from the first pixel.
KERNEL number_regions(const Plane* __restrict__ planes, i64 plane_count,
                      const Masks* __restrict__ masks, const int* __restrict__ first_run,
                      int* parent, const u8* __restrict__ kept,
                      const int* __restrict__ numbers, int* __restrict__ owner,
                      Region* __restrict__ regions) {
    const Tile tile = block_tile(planes, plane_count);
    const Site site = thread_site(tile);
    if (!site.inside) return;
    const Masks here = masks[site.chunk];
    for_each_piece(here, first_run[site.chunk], [&](int run, u32 piece) {
        if (!(piece & here.starts)) return;
        const int root = find_root(parent, run);
        const int region = kept[root] ? numbers[root] : NO_REGION;
        owner[run] = region;
        if (run != root || region == NO_REGION) return;
        const int polarity = piece & here.dark ? DARK : BRIGHT;
        regions[region] = Region{tile.plane, polarity, site.x + __ffs(piece) - 1, site.y};
    });
}
