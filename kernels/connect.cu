// The runs of a class map, and the union-find that joins them into 4-connected regions.
#include "forest.cuh"
#include "runs.cuh"

// One block a tile, one thread a chunk. Finds the DARK and BRIGHT runs, or with `flat` the FLAT
// ones. A scan of `start_counts` then numbers them.
KERNEL mark_runs(const Plane* __restrict__ planes, i64 plane_count, const u8* __restrict__ classes,
                 i64 flat, Masks* __restrict__ masks, u8* __restrict__ start_counts) {
    const Tile tile = block_tile(planes, plane_count);
    const Site site = thread_site(tile);
    if (!site.inside) return;
    const uint4 bytes = load_chunk(classes, site.chunk);
    const u32 real = (1u << min(CHUNK, tile.width - site.x)) - 1;
    const u32 low = flag_bits(bytes, DARK), high = flag_bits(bytes, BRIGHT);
    const u32 dark = (flat ? ~low : low) & ~high & real, bright = flat ? 0 : high & ~low & real;

    const int left = site.x ? classes[site.chunk * CHUNK - 1] & MIDDLE : MIDDLE;
    const u32 after_dark = dark << 1 | (left == (flat ? FLAT : DARK));
    const u32 after_bright = bright << 1 | (left == BRIGHT);
    const u32 starts = (dark & ~after_dark) | (bright & ~after_bright);
    masks[site.chunk] = {u16(dark), u16(bright), u16(starts), u16(flag_bits(bytes, STRONG))};
    start_counts[site.chunk] = u8(__popc(starts));
}

// One thread a run, which starts as a tree of its own that is not `kept`.
KERNEL plant_forest(i64 runs, int* __restrict__ parent, u8* __restrict__ kept) {
    const i64 run = thread_index();
    if (run >= runs) return;
    parent[run] = int(run);
    kept[run] = 0;
}

// One block a tile, one thread a chunk. Two runs first touch where one of them starts, so each
// touching pair is united exactly once, however long the runs are.
KERNEL join_runs(const Plane* __restrict__ planes, i64 plane_count, const Masks* __restrict__ masks,
                 const int* __restrict__ first_run, int* parent) {
    const Site site = thread_site(block_tile(planes, plane_count));
    if (!site.inside || site.y == 0) return;
    const Masks here = masks[site.chunk], above = masks[site.chunk - site.stride];
    u32 contacts = joined_bits(here, above) & (here.starts | above.starts);
    for (; contacts; contacts &= contacts - 1) {
        const int bit = __ffs(contacts) - 1, run = run_at(here, first_run[site.chunk], bit);
        unite(parent, run, run_at(above, first_run[site.chunk - site.stride], bit));
    }
}
