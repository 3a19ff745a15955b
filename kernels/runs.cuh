// Horizontal runs, kept as bit masks. Runs are numbered in raster order over the whole batch, and
// `first_run[chunk]` counts those that start before a chunk, so a population count leads from a
// pixel to its run.
#pragma once
#include "tiles.cuh"

// Bit i describes pixel i of a chunk. When FLAT runs are wanted, `dark` holds them.
struct __align__(8) Masks {
    u16 dark, bright, starts, strong;
};

// The run of a pixel that is in one.
DEVICE int run_at(const Masks& masks, int first_run, int bit) {
    return first_run + __popc(masks.starts & ((2u << bit) - 1)) - 1;
}

// The pixels whose class is that of the pixel above.
DEVICE u32 joined_bits(const Masks& masks, const Masks& above) {
    return (masks.dark & above.dark) | (masks.bright & above.bright);
}

// Calls visit(run, bits) for the part of each run that lies in a chunk.
template <class Visit>
DEVICE void for_each_piece(const Masks& masks, int first_run, Visit visit) {
    u32 left = masks.dark | masks.bright;
    int run = first_run - int(left & ~u32(masks.starts) & 1);
    for (; left; ++run) {
        const u32 lowest = left & (0 - left);
        const u32 stops = (masks.starts | ~left) & ~(2 * lowest - 1);
        const u32 piece = (stops & (0 - stops)) - lowest;
        visit(run, piece);
        left &= ~piece;
    }
}
