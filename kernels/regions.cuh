// The table of regions, and the way from a pixel to its region.
#pragma once
#include "runs.cuh"

// REGION_COLUMNS of gpudetect/backend/protocol.py. Each is a row of one (columns, capacity) array.
enum class Column {
    plane, polarity, first_x, x0, y0, x1, y1, area,
    sum_x, sum_y, sum_xx, sum_xy, sum_yy, runs, joins, strong, contrast,
};

template <class Cell>
struct RegionRow {
    Cell* first;
    i64 capacity;

    __device__ Cell& operator[](Column column) const { return first[int(column) * capacity]; }
};

// The owner of a run that is in no region.
constexpr int NO_REGION = -1;

// The labels of one plane.
struct Labels {
    const Masks* masks;
    const int* first_run;
    const int* owner;
    i64 run_capacity;
    Plane plane;

    __device__ int region_at(i64 x, i64 y) const {
        if (x < 0 || y < 0 || x >= plane.width || y >= plane.height) return NO_REGION;
        const u64 at = plane.offset + y * plane.pitch + x;
        const Masks here = masks[at / CHUNK];
        const int bit = int(at % CHUNK), run = run_at(here, first_run[at / CHUNK], bit);
        const bool in_run = ((here.dark | here.bright) >> bit & 1) && run < run_capacity;
        return in_run ? owner[run] : NO_REGION;
    }
};
