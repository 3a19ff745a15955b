// The table of regions, and the way from a pixel to its region.
#pragma once
#include "runs.cuh"

// REGION of gpudetect/backend/protocol.py.
struct Region {
    int plane, polarity, x0, y0, x1, y1, area, runs, joins, strong;
    i64 contrast, sum_x, sum_y, sum_xx, sum_xy, sum_yy;
};

// The owner of a run that is in no region.
constexpr int NO_REGION = -1;

// The labels of one plane.
struct Labels {
    const Masks* masks;
    const int* first_run;
    const int* owner;
    Plane plane;

    __device__ int region_at(i64 x, i64 y) const {
        if (x < 0 || y < 0 || x >= plane.width || y >= plane.height) return NO_REGION;
        const u64 at = plane.offset + y * plane.pitch + x;
        const Masks here = masks[at / CHUNK];
        const int bit = int(at % CHUNK), run = run_at(here, first_run[at / CHUNK], bit);
        const bool in_run = (here.dark | here.bright) >> bit & 1;
        return in_run ? owner[run] : NO_REGION;
    }
};
